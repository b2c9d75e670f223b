//! What gdb shows of the first call of each generated function.

use super::TestDir;
use super::model::{Language, Program};
use anyhow::Result;
use std::collections::BTreeMap;

/// The values that gdb printed. A key is the function's number, and `pN` or `return`.
pub type Answers = BTreeMap<(usize, String), String>;

pub fn ask(dir: &TestDir, program: &Program, language: Language) -> Result<Answers> {
    let scope = if language == Language::C { "" } else { "corpus::" };
    let mut gdb = dir.command("gdb");
    gdb.args([
        "-nx",
        "-batch",
        "-ex",
        "set print frame-arguments none",
        "-ex",
        "break main",
        "-ex",
        "run",
    ]);
    for number in 0..program.functions.len() {
        let steps =
            [format!("tbreak {scope}f_{number}"), "continue".into(), format!("echo @{number}\\n")];
        let steps = steps.into_iter().chain(["info args".into(), "finish".into()]);
        gdb.args(steps.flat_map(|step| ["-ex".into(), step]));
    }
    let output = gdb.arg("corpus").output()?;
    let mut answers = Answers::new();
    let mut function = 0;
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        function = line.strip_prefix('@').and_then(|it| it.parse().ok()).unwrap_or(function);
        if let Some((name, value)) = line.split_once(" = ") {
            let name = if name.starts_with("Value returned") { "return" } else { name };
            // A character has its number first.
            answers
                .insert((function, name.into()), value.split(' ').next().unwrap_or(value).into());
        }
    }
    Ok(answers)
}
