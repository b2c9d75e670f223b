//! Whether a module has a tokio that can be followed, and if not, why.

use super::{POLL, Tokio, path_of};
use std::ops::RangeInclusive;
use tracewright_binary::{Binary, DebugSearch};

/// The versions 1.x whose tasks are known to be laid out as the agent expects.
const MINORS: RangeInclusive<u32> = 40..=55;
/// Other executors, by the folders that the messages of their panics name.
const EXECUTORS: [&str; 5] =
    ["async-std", "async-executor", "glommio", "monoio", "futures-executor"];

/// Why a module's tasks cannot be followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TokioAbsence {
    /// It has no tokio that runs tasks.
    None,
    /// It has this executor instead.
    OtherExecutor(&'static str),
    /// It has tokio, but no symbols.
    Stripped,
    /// It has this version of tokio.
    UnknownVersion(String),
    /// Its vtables are not as they should be.
    UnknownLayout,
}

impl TokioAbsence {
    /// What is the matter, to follow the module's name, and the cure.
    pub fn explain(&self) -> (String, String) {
        let known = format!("build it with tokio 1.{} to 1.{}", MINORS.start(), MINORS.end());
        let only_tokio =
            "--tasks follows tokio's tasks; --off-cpu follows the threads of any program";
        match self {
            Self::None => ("has no tokio".into(), only_tokio.into()),
            Self::OtherExecutor(name) => (format!("has {name}, and no tokio"), only_tokio.into()),
            Self::Stripped => (
                "is stripped, so its tokio cannot be hooked".into(),
                "build it with `strip = false`, or install its debug file".into(),
            ),
            Self::UnknownVersion(version) => {
                (format!("has tokio {version}, which is unknown"), known)
            }
            Self::UnknownLayout => ("has a tokio whose tasks have an unknown layout".into(), known),
        }
    }
}

/// The versions of a crate whose sources the module's panics name. A vendored crate's folder has none.
fn versions_of(name: &str, folder: &str, binary: &Binary) -> Vec<String> {
    let rests = binary.constants_after(&format!("/{name}-"), 48);
    let version = |rest: &[u8]| {
        let text = String::from_utf8_lossy(rest);
        let (version, _) = text.split_once(folder)?;
        let is_version =
            version.starts_with(|it: char| it.is_ascii_digit()) && !version.contains('/');
        is_version.then(|| version.to_owned())
    };
    rests.iter().filter_map(|rest| version(rest)).collect()
}

fn is_known(version: &str) -> bool {
    let minor = version.strip_prefix("1.").and_then(|rest| rest.split('.').next()?.parse().ok());
    minor.is_some_and(|minor| MINORS.contains(&minor))
}

impl Tokio {
    /// Says why [`Self::find`] would be in vain, if that shows without reading any code.
    pub fn check(binary: &Binary, search: &DebugSearch) -> Result<(), TokioAbsence> {
        if !binary.is_from_rust() && !binary.has_constant("/rustc/") {
            return Err(TokioAbsence::None);
        }
        let versions = versions_of("tokio", "/src/runtime/", binary);
        if let Some(version) = versions.iter().find(|version| !is_known(version)) {
            return Err(TokioAbsence::UnknownVersion(version.clone()));
        }
        let symbols = binary.symbols_with("5tokio", search);
        if symbols.iter().any(|(_, name)| path_of(name) == POLL) {
            Ok(())
        } else if symbols.is_empty() && binary.has_constant("/src/runtime/task/state.rs") {
            Err(TokioAbsence::Stripped)
        } else {
            let other =
                EXECUTORS.into_iter().find(|it| !versions_of(it, "/src/", binary).is_empty());
            Err(other.map_or(TokioAbsence::None, TokioAbsence::OtherExecutor))
        }
    }
}
