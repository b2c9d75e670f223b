//! Shell commands, which run beside the script so that no handler waits for one.

use super::{Builtin, integer};
use crate::limits;
use crate::parse::Type::Text;
use crate::run::RuntimeValue;
use std::process::{Child, Command, Stdio};

pub const FUNCTIONS: &[Builtin] = &[integer("system", &[Text], |m, a| {
    // What the script has printed comes before what the command prints.
    if let Err(error) = m.out.flush() {
        m.state.write_error.get_or_insert(error);
    }
    m.state.commands.start(a[0].text()).map(|()| RuntimeValue::default())
})];

#[derive(Default)]
pub struct Commands {
    running: Vec<Child>,
}

impl Commands {
    fn start(&mut self, line: &str) -> Result<(), String> {
        if cfg!(fuzzing) {
            return Err("a fuzzer's scripts run no commands".into());
        }
        self.running.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        if self.running.len() == limits::RUNNING_COMMANDS {
            return Err(format!("{} commands are still running", limits::RUNNING_COMMANDS));
        }
        let child = Command::new("/bin/sh").args(["-c", line]).stdin(Stdio::null()).spawn();
        self.running.push(child.map_err(|error| format!("cannot run the command: {error}"))?);
        Ok(())
    }

    pub fn wait(&mut self) {
        for mut child in self.running.drain(..) {
            // This fails only if the host has reaped it already.
            _ = child.wait();
        }
    }
}
