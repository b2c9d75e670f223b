use tracewright_testkit::{Scratch, workspace_root};

/// Runs shell lines in a new folder, and gives their output. `$SOURCES` holds the test programs,
/// `events FLAGS` builds this crate, and `rust ARGUMENTS` builds a user of it.
#[track_caller]
pub fn sh(script: &str) -> String {
    let root = workspace_root().display();
    let setup = format!(
        r#"export SOURCES="$PROGRAMS/header" CPATH="{root}/crates/tracewright/include"
        events() {{
            rustc --edition 2024 --crate-type rlib --crate-name tracewright_events \
                "{root}/crates/events/src/lib.rs" "$@"
        }}
        rust() {{ rustc --edition 2024 --extern tracewright_events=libtracewright_events.rlib "$@"; }}
        "#
    );
    let finished = Scratch::new().sh(&(setup + script));
    // -Werror does not reach the assembler or the linker.
    assert!(!finished.stderr.to_lowercase().contains("warning:"), "{script}\n{}", finished.stderr);
    finished.stdout
}

pub const STRICT: &str = "-Wall -Wextra -pedantic -Wshadow -Wconversion -Wundef -Werror";
