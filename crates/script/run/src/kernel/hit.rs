//! A kprobe's hit, as a script's handler sees it.

use super::site::Site;
use super::syscall;
use super::values::{Extraction, STACK_BYTES};
use crate::limits::is_from_entry;
use tracewright_binary::{Term, TermContext};
use tracewright_fetch::Snapshot;
use tracewright_recording::Thread;
use tracewright_script::{Hit, Value};
use tracewright_uprobe::kprobes::{pseudo, symbol_at};

#[derive(Clone, Copy)]
pub struct KernelHit<'a> {
    pub time: u64,
    pub thread: Thread,
    pub comm: &'a str,
    pub parent: u32,
    pub site: &'a Site,
    pub is_at_exit: bool,
    pub snapshot: &'a [u8],
    /// The snapshot that has the arguments.
    pub entry: &'a [u8],
    pub kernel_start: u64,
}

fn evaluate(term: &Term, snapshot: &Snapshot) -> Result<i64, String> {
    term.evaluate(snapshot).map(u64::cast_signed).map_err(|it| it.to_string())
}

impl KernelHit<'_> {
    fn snapshot(&self) -> Snapshot<'_> {
        Snapshot::of(self.snapshot)
    }
}

impl Hit for KernelHit<'_> {
    fn time(&self) -> u64 {
        self.time
    }

    fn pid(&self) -> u32 {
        self.thread.pid
    }

    fn parent_pid(&self) -> u32 {
        let read =
            self.site.plan.parent.as_ref().and_then(|term| term.evaluate(&self.snapshot()).ok());
        read.map_or(self.parent, |pid| pid as u32)
    }

    fn tid(&self) -> u32 {
        self.thread.tid
    }

    fn execname(&self) -> &str {
        self.comm
    }

    fn function(&self) -> &str {
        &self.site.place.name
    }

    /// A handler that asks for it is refused.
    fn address(&self) -> u64 {
        0
    }

    fn point(&self) -> &str {
        &self.site.place.point
    }

    fn is_defined(&self, need: usize) -> bool {
        self.site.plan.values[need].is_ok()
    }

    fn value(&self, need: usize, inputs: &[i64]) -> Result<Value, String> {
        let bytes =
            if is_from_entry(&self.site.probe.needs[need]) { self.entry } else { self.snapshot };
        let snapshot = &Snapshot { inputs, ..Snapshot::of(bytes) };
        Ok(match self.site.plan.values[need].as_ref().map_err(String::clone)? {
            Extraction::Number(term) => Value::Integer(evaluate(term, snapshot)?),
            Extraction::Text(text) => Value::Text(text.clone()),
            Extraction::List(terms) => {
                let each = terms
                    .iter()
                    .map(|(name, term)| Ok(format!("{name}={:#x}", evaluate(term, snapshot)?)));
                Value::Text(each.collect::<Result<Vec<_>, String>>()?.join(" "))
            }
            Extraction::SyscallArguments(call) => {
                Value::Text(syscall::show_arguments(call, snapshot))
            }
            Extraction::SyscallResult(call) => {
                Value::Text(syscall::show_result(call, evaluate(&syscall::result(), snapshot)?))
            }
        })
    }

    fn argument(&self, number: u32) -> Result<i64, String> {
        let term = self.site.place.target.argument(number);
        evaluate(
            &term.ok_or_else(|| format!("there is no argument {number} here"))?,
            &Snapshot::of(self.entry),
        )
    }

    fn register(&self, name: &str) -> Result<i64, String> {
        let term = self.site.place.target.register(name, self.is_at_exit);
        evaluate(
            &term.ok_or_else(|| format!("there is no register `{name}` here"))?,
            &self.snapshot(),
        )
    }

    fn kernel_stack(&self) -> Result<Vec<u64>, String> {
        let bytes = self.read_bytes(pseudo::STACK_ADDRESS, STACK_BYTES)?;
        let words = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
        let mut frames: Vec<_> = words.take_while(|&address| address != 0).collect();
        // At a tracepoint, the stack starts with the calls that have led to our program.
        let is_ours = |&address: &u64| {
            let prefixes = ["bpf_trace_run", "__bpf_trace_", "__traceiter_"];
            symbol_at(address)
                .is_some_and(|it| prefixes.iter().any(|prefix| it.name.starts_with(prefix)))
        };
        frames.drain(..frames.iter().take(8).rposition(is_ours).map_or(0, |last| last + 1));
        Ok(frames)
    }

    fn is_kernel_address(&self, address: u64) -> bool {
        address >= self.kernel_start
    }

    fn read_text(&self, address: u64, max_length: usize) -> Result<String, String> {
        let text = self.snapshot().text(address, max_length).map_err(|it| it.to_string())?;
        Ok(String::from_utf8_lossy(&text.bytes).into_owned())
    }

    fn read_integer(&self, address: u64, size: u8) -> Result<u64, String> {
        self.snapshot().load(address, size).map_err(|it| it.to_string())
    }

    fn read_bytes(&self, address: u64, length: usize) -> Result<Vec<u8>, String> {
        Ok(self.snapshot().block(address, length).map_err(|it| it.to_string())?.into_owned())
    }

    fn stack(&self) -> Result<Vec<String>, String> {
        Err("a probe in the kernel has no user stack".into())
    }
}
