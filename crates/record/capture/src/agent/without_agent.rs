//! Brings the kernel's probes to processes that have no agent to ask for them: static programs, and
//! running ones that it cannot enter.

use super::coverage::Coverage;
use super::{AgentCollector, Engine};
use crate::mapped::MappedFiles;
use crate::{Error, procfs};
use tracewright_binary::DebugSearch;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Backing, Finder, Identity, InputRecord, Kind};
use tracewright_recording::Writer;
use tracewright_uprobe::ExecGate;

impl AgentCollector {
    /// For the command, if the kernel has to follow it from its start.
    pub fn gate(&mut self) -> Result<Option<ExecGate>, Error> {
        let Some(planner) = self.decoder.hooks.as_mut().map(|hooks| &mut hooks.planner) else {
            return Ok(None);
        };
        let mut finder = Finder::new(DebugSearch::default(), true);
        let is_static = |path: &std::path::PathBuf| {
            finder
                .find(path, &Identity::Unknown, [].into_iter())
                .is_ok_and(|file| planner.needs_kernel(&file))
        };
        match planner.kernel.engine {
            Engine::Kernel => {
                planner.kernel.open().and_then(|it| it.gate()).map(Some).map_err(Error::Refused)
            }
            // If that is denied, the program is reported once it has run.
            Engine::Auto if self.programs.iter().any(is_static) => {
                Ok(planner.kernel.open().and_then(|it| it.gate()).ok())
            }
            _ => Ok(None),
        }
    }

    pub(super) fn attach_kernel(&mut self, pids: &[u32], writer: &mut Writer) -> Result<(), Error> {
        self.decoder.coverage.iter_mut().for_each(Coverage::expect_no_agent);
        let Some(kernel) = self.decoder.hooks.as_mut().map(|hooks| &mut hooks.planner.kernel)
        else {
            return Ok(());
        };
        let opened = kernel.open().map_err(|it| {
            Error::refused(it.message, format!("{}; or launch it with `-- COMMAND`", it.advice))
        });
        opened?;
        let mut follow = |pid, writer: &mut Writer| match kernel.spare_if_need_be(pid, writer) {
            true => Ok(()),
            false => kernel.open()?.follow(pid),
        };
        follow(pids[0], writer).map_err(Error::Refused)?;
        let mut followed = vec![pids[0]];
        for &child in &pids[1..] {
            match follow(child, writer) {
                Ok(()) => followed.push(child),
                Err(_) if procfs::threads(child).is_empty() => {}
                Err(refusal) => writer.warn(Error::Refused(refusal).leaving_out_child()),
            }
        }
        followed.into_iter().for_each(|pid| self.probe_mapped(pid, writer));
        Ok(())
    }

    fn is_attached(&self) -> bool {
        self.decoder.coverage.as_ref().is_none_or(Coverage::expects_no_agent)
    }

    /// Lets each process that the kernel holds after an exec go on, with its probes.
    pub(super) fn serve_execs(&mut self, writer: &mut Writer) {
        let uprobes = self.decoder.hooks.as_mut().and_then(|hooks| hooks.planner.kernel.running());
        for exec in uprobes.map(|uprobes| uprobes.take_execs()).unwrap_or_default() {
            self.probe_mapped(exec.pid, writer);
        }
    }

    fn probe_mapped(&mut self, pid: u32, writer: &mut Writer) {
        let is_attached = self.is_attached();
        let mut files = MappedFiles::default();
        let (Some(hooks), Some(&tid)) = (&mut self.decoder.hooks, procfs::threads(pid).first())
        else {
            return;
        };
        hooks.planner.kernel.spare_if_need_be(pid, writer);
        for mapping in files.all_of(tid).unwrap_or_default() {
            if let Backing::File(file) = mapping.backing
                && (is_attached || hooks.planner.needs_kernel(&file))
            {
                hooks.planner.attach(pid, file, writer);
                self.decoder.coverage.iter_mut().for_each(|coverage| coverage.note_kernel(pid));
            }
        }
    }

    /// Nothing holds a running process while it loads a library.
    pub(super) fn probe_late(&mut self, record: &InputRecord, writer: &mut Writer) {
        if let (true, Kind::Map(mapping), Some(hooks)) =
            (self.is_attached(), &record.kind, &mut self.decoder.hooks)
            && let Backing::File(file) = &mapping.backing
            && procfs::is_running(record.thread.tid)
            && hooks.planner.attach(record.thread.pid, file.clone(), writer)
        {
            let message = format!(
                "{} was probed some milliseconds after it was loaded, so its first hits may be missing",
                mapping.path.display()
            );
            writer.warn(Diagnostic::new(
                message,
                "launch the program with `-- COMMAND` to see them all",
            ));
        }
    }
}
