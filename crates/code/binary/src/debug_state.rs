//! Whether a binary has the debug files that it should have.

use crate::elf::c_string;
use crate::error::OrReport;
use crate::{Binary, DebugSearch};
use tracewright_diagnostic::Diagnostic;

const KEEP_SYMBOLS: &str = "install its debug package, or split it with `objcopy \
    --only-keep-debug` and `--add-gnu-debuglink` in place of a plain `strip`";

impl Binary {
    /// Warns of debug files that are stale, or that are missing although the binary names one or is
    /// stripped.
    pub fn debug_file_problems(&self, search: &DebugSearch) -> Vec<Diagnostic> {
        let (has_debug_file, mut problems) = self.look_for_debug_files(search);
        if !has_debug_file && problems.is_empty() {
            problems.extend(self.missing_debug_file(search));
        }
        problems
    }

    /// Has the search's supplier download the debug files that are not on this machine, and returns
    /// the problems that it met.
    pub fn fetch_debug_files(&self, search: &DebugSearch) -> Vec<Diagnostic> {
        self.look_for_debug_files(search).1
    }

    fn look_for_debug_files(&self, search: &DebugSearch) -> (bool, Vec<Diagnostic>) {
        let mut problems = Vec::new();
        let debug_file = search.debug_file(self, &mut problems);
        let is_found = debug_file.is_some() || self.section(".debug_info").is_some();
        if is_found {
            search.supplement(debug_file.as_ref().unwrap_or(self)).or_report(&mut problems);
        }
        (is_found, problems)
    }

    fn missing_debug_file(&self, search: &DebugSearch) -> Option<Diagnostic> {
        let link = self.read_section(".gnu_debuglink").ok().flatten();
        let Some(name) = link.as_deref().and_then(|link| c_string(link, 0)) else {
            let is_stripped = matches!(self.static_symbols(), Ok(None));
            let cause = self.error("it is stripped and has no debug file, so names are missing");
            return is_stripped.then(|| Diagnostic::new(cause.to_string(), KEEP_SYMBOLS));
        };
        let name = String::from_utf8_lossy(name);
        let by_id = self.build_id().and_then(|id| search.by_build_id(id).pop());
        let by_id = by_id.map_or(String::new(), |path| format!(" or at {}", path.display()));
        Some(Diagnostic::new(
            self.error(format_args!("its debug file {name} is missing")).to_string(),
            format!("install its debug package, or put {name} beside it{by_id}"),
        ))
    }
}
