//! `/proc/PID/status`: a thread's ids, tracer, signals, users, sandbox and resident memory.

use super::Task;

/// The fields of proc_pid_status(5) that we use. One that the kernel lacks has its default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// The id of the process that the thread belongs to.
    pub pid: u32,
    /// The id of the parent process, or 0 if it has none in our pid namespace.
    pub parent: u32,
    /// The id of the thread that traces it with ptrace, or `None` if none does.
    pub tracer: Option<u32>,
    /// Whether it is a zombie, or dead.
    pub has_exited: bool,
    /// The first 64 of the signals that are queued for the thread itself. The lowest bit is signal 1.
    pub pending_signals: u64,
    /// The users that it runs as.
    pub users: UserIds,
    /// The thread's id in each pid namespace, from that of `/proc` inwards to its own.
    pub namespace_ids: Vec<u32>,
    /// What limits its system calls.
    pub seccomp: Seccomp,
    /// Whether it runs with an x86 shadow stack.
    pub has_shadow_stack: bool,
    /// The bytes of its process's private, anonymous memory that are resident.
    pub resident_anonymous: u64,
    /// The resident bytes of its mapped files, without shared memory.
    pub resident_files: u64,
}

/// A thread's user ids, as credentials(7) describes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UserIds {
    /// The user who owns the thread.
    pub real: u32,
    /// The user whose permissions it has.
    pub effective: u32,
    /// A user to whom it may switch back.
    pub saved: u32,
    /// The user whose permissions it has for files.
    pub filesystem: u32,
}

impl UserIds {
    /// Whether all four ids are that user's.
    pub fn are_all(self, user: u32) -> bool {
        [self.real, self.effective, self.saved, self.filesystem] == [user; 4]
    }
}

/// A thread's seccomp sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seccomp {
    /// Which kind of sandbox it has, if any.
    pub mode: SeccompMode,
    /// How many filters are attached. It is always 0 before Linux 5.9.
    pub filters: u32,
}

/// The modes of seccomp(2).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SeccompMode {
    /// Every system call is allowed.
    #[default]
    Disabled,
    /// Any call but `read`, `write`, `exit` and `sigreturn` kills the thread.
    Strict,
    /// BPF filters judge each call.
    Filter,
}

impl Status {
    /// Returns `None` if there is no such task.
    pub fn of(task: impl Into<Task>) -> Option<Self> {
        Self::parse(&task.into().read_text("status")?)
    }

    /// Returns `None` unless the text names a process.
    fn parse(text: &str) -> Option<Self> {
        let mut pid = None;
        let mut status = Self::default();
        for (name, value) in text.lines().filter_map(|line| line.split_once(':')) {
            let numbers = || value.split_ascii_whitespace().map_while(|it| it.parse::<u32>().ok());
            let number = || numbers().next().unwrap_or(0);
            match name {
                "Tgid" => pid = numbers().next(),
                "PPid" => status.parent = number(),
                "TracerPid" => status.tracer = Some(number()).filter(|&tid| tid != 0),
                "State" => status.has_exited = value.trim_start().starts_with(['Z', 'X']),
                "SigPnd" => {
                    status.pending_signals = u128::from_str_radix(value.trim(), 16).ok()? as u64
                }
                "Uid" => {
                    let mut ids = numbers();
                    status.users = UserIds {
                        real: ids.next()?,
                        effective: ids.next()?,
                        saved: ids.next()?,
                        filesystem: ids.next()?,
                    };
                }
                "NSpid" => status.namespace_ids = numbers().collect(),
                "Seccomp" => {
                    status.seccomp.mode = match number() {
                        0 => SeccompMode::Disabled,
                        1 => SeccompMode::Strict,
                        _ => SeccompMode::Filter,
                    }
                }
                "Seccomp_filters" => status.seccomp.filters = number(),
                "RssAnon" => status.resident_anonymous = u64::from(number()) << 10,
                "RssFile" => status.resident_files = u64::from(number()) << 10,
                "x86_Thread_features" => status.has_shadow_stack = value.contains("shstk"),
                _ => {}
            }
        }
        Some(Self { pid: pid?, ..status })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_is_read() {
        let text = "Name:\tTgid: 1\nState:\tZ (zombie)\nTgid:\t40\nPid:\t41\nPPid:\t7\n\
                    TracerPid:\t9\nSigPnd:\t0000000100000000\nUid:\t1\t2\t3\t4\nNSpid:\t41\t5\nSeccomp:\t2\n\
                    Seccomp_filters:\t3\nx86_Thread_features:\tshstk wrss\nRssAnon:\t 2 kB\nRssFile:\t 3 kB\n";
        let expected = Status {
            pid: 40,
            parent: 7,
            tracer: Some(9),
            has_exited: true,
            pending_signals: 1 << 32,
            users: UserIds { real: 1, effective: 2, saved: 3, filesystem: 4 },
            namespace_ids: vec![41, 5],
            seccomp: Seccomp { mode: SeccompMode::Filter, filters: 3 },
            has_shadow_stack: true,
            resident_anonymous: 2048,
            resident_files: 3072,
        };
        assert_eq!(Status::parse(text), Some(expected));
    }

    #[test]
    fn only_the_pid_is_required() {
        let text = "State:\tS (sleeping)\nTgid:\t40\nTracerPid:\t0\n\
                    x86_Thread_features_locked:\tshstk\n";
        assert_eq!(Status::parse(text), Some(Status { pid: 40, ..Status::default() }));
        assert_eq!(Status::parse("Name:\tx\n"), None);
    }

    #[test]
    fn a_thread_whose_name_is_not_utf8_has_a_status() {
        let read = std::thread::spawn(|| {
            rustix::thread::set_name(c"\xff) \xfe").unwrap();
            let tid = rustix::thread::gettid().as_raw_pid() as u32;
            (Status::of(tid), crate::procfs::is_running(tid))
        });
        let (status, is_running) = read.join().unwrap();
        assert_eq!(status.unwrap().pid, std::process::id());
        assert!(is_running);
    }
}
