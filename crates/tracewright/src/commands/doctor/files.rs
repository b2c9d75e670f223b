//! What a file lacks for whole stacks, for names, and for our own tracepoints.

use super::finding::{Affects, Finding, abbreviated_list};
use super::libraries::Module;
use crate::terminal::text;
use tracewright_binary::DebugSearch;

pub fn findings(module: &Module, search: &DebugSearch) -> Vec<Finding> {
    let binary = &module.binary;
    let name = module.name();
    let mut findings = Vec::new();
    let mut add = |kind, message: String, advice: &str| {
        findings.push(Finding::new(kind, Affects::Tracewright, message, advice));
    };
    let bare = binary.functions_without_unwind_table(search);
    if !bare.is_empty() {
        let count = text::counted(bare.len() as u64, "function");
        add(
            "no-unwind-table",
            format!(
                "{name} has {count} with no unwind table, where stacks may stop or be guessed: {}",
                abbreviated_list(bare)
            ),
            "compile with `-fasynchronous-unwind-tables`; give assembly `.cfi_startproc` and the \
             directives that follow its stack",
        );
    }
    for problem in binary.debug_file_problems(search) {
        add("debug-file", problem.message, &problem.advice);
    }
    for problem in binary.tracepoints().problems {
        add("unreadable", problem.message, &problem.advice);
    }
    if binary.lacks_static_start() {
        add(
            "static",
            format!("{name} is static and has tracepoints, but nothing in it loads the agent"),
            "compile one of its files with -DTRACEWRIGHT_STATIC, or link it dynamically",
        );
    }
    findings
}
