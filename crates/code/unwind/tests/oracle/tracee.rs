//! A child process under ptrace.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::{io, mem};

pub struct Tracee {
    child: Child,
    memory: File,
}

impl Tracee {
    /// Stops at the first instruction after `exec`.
    pub fn start(executable: &Path) -> Self {
        let mut command = Command::new(executable);
        // SAFETY: the hook makes one system call, which takes no pointer.
        unsafe {
            command.env_clear().pre_exec(|| {
                match libc::ptrace(libc::PTRACE_TRACEME, 0, 0usize, 0usize) {
                    0 => Ok(()),
                    _ => Err(io::Error::last_os_error()),
                }
            });
        }
        let child = command.spawn().expect("this test needs ptrace");
        assert_eq!(wait(child.id()), Some(libc::SIGTRAP));
        // A failed test must not leave the program behind.
        let options = libc::PTRACE_O_EXITKILL as usize;
        // SAFETY: this request takes no pointer.
        let result = unsafe { libc::ptrace(libc::PTRACE_SETOPTIONS, child.id(), 0usize, options) };
        assert_eq!(result, 0);
        let path = format!("/proc/{}/mem", child.id());
        let memory = File::options().read(true).write(true).open(path).unwrap();
        Self { child, memory }
    }

    pub fn maps(&self) -> String {
        std::fs::read_to_string(format!("/proc/{}/maps", self.child.id())).unwrap()
    }

    pub fn read(&self, address: u64, into: &mut [u8]) {
        self.memory.read_exact_at(into, address).unwrap();
    }

    pub fn registers(&self) -> libc::user_regs_struct {
        // SAFETY: the struct is all integers, and is the one that this request fills.
        unsafe {
            let mut registers: libc::user_regs_struct = mem::zeroed();
            assert_eq!(
                libc::ptrace(libc::PTRACE_GETREGS, self.child.id(), 0usize, &raw mut registers),
                0
            );
            registers
        }
    }

    /// Runs one instruction, or enters the handler of `signal`. Gives the signal of the next stop,
    /// or `None` at exit.
    pub fn step(&self, signal: i32) -> Option<i32> {
        // SAFETY: this request takes no pointer.
        let result = unsafe {
            libc::ptrace(libc::PTRACE_SINGLESTEP, self.child.id(), 0usize, signal as usize)
        };
        assert_eq!(result, 0);
        wait(self.child.id())
    }

    pub fn run_to(&self, address: u64) {
        const INT3: u8 = 0xcc;
        let mut original = [0];
        self.read(address, &mut original);
        self.memory.write_all_at(&[INT3], address).unwrap();
        // SAFETY: this request takes no pointer.
        assert_eq!(unsafe { libc::ptrace(libc::PTRACE_CONT, self.child.id(), 0usize, 0usize) }, 0);
        assert_eq!(wait(self.child.id()), Some(libc::SIGTRAP));
        self.memory.write_all_at(&original, address).unwrap();
        let registers = libc::user_regs_struct { rip: address, ..self.registers() };
        // SAFETY: the request only reads the struct, which is the one that it expects.
        let result = unsafe {
            libc::ptrace(libc::PTRACE_SETREGS, self.child.id(), 0usize, &raw const registers)
        };
        assert_eq!(result, 0);
    }
}

fn wait(pid: u32) -> Option<i32> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    assert!(unsafe { libc::waitpid(pid as i32, &mut status, 0) } > 0);
    if libc::WIFSTOPPED(status) {
        return Some(libc::WSTOPSIG(status));
    }
    assert_eq!(status, 0, "the program failed");
    None
}
