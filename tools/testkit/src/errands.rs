//! Builds `tests/programs/tasks`, the tokio program, which Cargo keeps from one run to the next.

use crate::{program, run_ok, tools_dir};
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

/// One way to build it.
#[derive(Clone, Copy, Debug)]
pub struct Errands {
    /// Its folder among the tools.
    pub name: &'static str,
    /// Cargo's profile.
    pub profile: &'static str,
    /// Its features, separated by commas.
    pub features: &'static str,
    /// The version of tokio, if it is not the lock file's.
    pub tokio: Option<&'static str>,
    /// The compiler's flags.
    pub flags: &'static str,
}

impl Errands {
    /// As most programs are released, with a web server.
    pub const RELEASE: Self =
        Self { name: "release", profile: "release", features: "axum", tokio: None, flags: "" };

    /// Returns the executable.
    pub fn build(self) -> PathBuf {
        let folder = tools_dir().join("errands").join(self.name);
        fs::create_dir_all(&folder).unwrap();
        let lock = File::create(folder.join("lock")).unwrap();
        lock.lock().unwrap();
        for name in ["Cargo.toml", "Cargo.lock", "main.rs"] {
            let source = fs::read(program("tasks").join(name)).unwrap();
            if fs::read(folder.join(name)).ok().as_ref() != Some(&source) {
                fs::write(folder.join(name), source).unwrap();
            }
        }
        let cargo = |arguments: &[&str]| {
            let mut cargo = Command::new("cargo");
            cargo.current_dir(&folder).env("RUSTFLAGS", self.flags);
            run_ok(cargo.env("CARGO_TARGET_DIR", "target").args(arguments))
        };
        if let Some(version) = self.tokio {
            // Only the optional dependencies hold tokio to a later version.
            let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
            let lines = manifest.lines().filter(|line| !line.contains("optional = true"));
            let pinned = lines
                .collect::<Vec<_>>()
                .join("\n")
                .replace("\"1.40\"", &format!("\"~{version}\""));
            fs::write(folder.join("Cargo.toml"), pinned).unwrap();
        }
        cargo(&["build", "--quiet", "--profile", self.profile, "--features", self.features]);
        let subfolder = if self.profile == "dev" { "debug" } else { self.profile };
        folder.join("target").join(subfolder).join("errands")
    }
}
