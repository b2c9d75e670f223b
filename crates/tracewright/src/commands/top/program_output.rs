//! Keeps a launched program off the screen, and shows what it wrote afterwards.

use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use std::fs::File;
use std::io::{self, IsTerminal, Seek};
use std::os::fd::{AsFd, OwnedFd};

/// While it is diverted, a child that we start inherits a file in place of the terminal.
pub struct ProgramOutput {
    file: File,
    /// Our standard input, output and error.
    own: [OwnedFd; 3],
}

/// What the program has written.
pub struct Diverted(File);

impl ProgramOutput {
    pub fn divert() -> io::Result<Self> {
        let file = tempfile::tempfile()?;
        let own = [
            io::stdin().as_fd().try_clone_to_owned()?,
            io::stdout().as_fd().try_clone_to_owned()?,
            io::stderr().as_fd().try_clone_to_owned()?,
        ];
        if io::stdin().is_terminal() {
            dup2_stdin(File::open("/dev/null")?)?;
        }
        if io::stderr().is_terminal() {
            dup2_stderr(&file)?;
        }
        dup2_stdout(&file)?;
        Ok(Self { file, own })
    }

    pub fn restore(self) -> Diverted {
        let [input, output, error] = self.own;
        // Both descriptors are open, so these cannot fail.
        let _ = [dup2_stdin(input), dup2_stdout(output), dup2_stderr(error)];
        Diverted(self.file)
    }
}

impl Diverted {
    pub fn replay(mut self) -> io::Result<()> {
        self.0.rewind()?;
        io::copy(&mut self.0, &mut io::stdout()).map(drop)
    }
}
