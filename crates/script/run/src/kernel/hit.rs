//! A kprobe's hit, as a script's handler sees it.

use super::Site;
use super::values::{self, convention};
use tracewright_binary::{Term, TermContext};
use tracewright_fetch::Snapshot;
use tracewright_recording::Thread;
use tracewright_script::{Hit, Value};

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

fn evaluate(term: &Term, snapshot: &[u8]) -> Result<i64, String> {
    term.evaluate(&Snapshot::of(snapshot)).map(u64::cast_signed).map_err(|it| it.to_string())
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
        self.parent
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
        values::is_defined(&self.site.probe.needs[need], self.is_at_exit)
    }

    fn value(&self, need: usize, _inputs: &[i64]) -> Result<Value, String> {
        if !self.is_defined(need) {
            Err("this needs the kernel's DWARF, which is not read".into())
        } else if values::is_result(&self.site.probe.needs[need]) {
            let narrowed =
                self.site.result.map(|it| values::result().bits(0, 8 * it.size, it.is_signed));
            evaluate(&narrowed.unwrap_or_else(values::result), self.snapshot).map(Value::Integer)
        } else {
            Ok(Value::Text(self.function().into()))
        }
    }

    fn argument(&self, number: u32) -> Result<i64, String> {
        evaluate(&convention().argument(number as usize), self.entry)
    }

    fn register(&self, name: &str) -> Result<i64, String> {
        let term = values::register(name, self.is_at_exit);
        evaluate(&term.ok_or_else(|| format!("there is no register `{name}` here"))?, self.snapshot)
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
