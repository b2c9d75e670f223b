//! `/proc/PID/stat`: a task's state, parent and times.

use super::Task;

/// The fields of proc_pid_stat(5) that we use.
#[derive(Debug, PartialEq)]
pub(super) struct Stat {
    state: char,
    pub parent: u32,
    flags: u32,
    /// The minor page faults of the children that have been waited for.
    pub reaped_children_faults: u64,
    /// In clock ticks, in user and kernel mode together.
    cpu_time: u64,
    /// In clock ticks since boot.
    pub start_time: u64,
}

impl Stat {
    /// A process's file adds up all its threads, which takes long if it has thousands. Where no
    /// total is needed, use [`Stat::of_thread`].
    pub fn of(task: Task) -> Option<Self> {
        Self::parse(&task.read_text("stat")?)
    }

    pub fn of_thread(tid: u32) -> Option<Self> {
        Self::of(Task::thread(tid))
    }

    fn parse(text: &str) -> Option<Self> {
        const FIRST: usize = 3;
        const LAST: usize = 22;
        // The name before the third field may itself hold spaces and parentheses.
        let mut columns = text.rsplit_once(") ")?.1.split(' ');
        let columns: [_; LAST - FIRST + 1] = std::array::from_fn(|_| columns.next());
        // Fields are numbered as in the manual page.
        let field = |number: usize| columns[number - FIRST];
        let wide = |number| field(number)?.parse::<u64>().ok();
        Some(Self {
            state: field(3)?.parse().ok()?,
            parent: field(4)?.parse().ok()?,
            flags: field(9)?.parse().ok()?,
            reaped_children_faults: wide(11)?,
            cpu_time: wide(14)? + wide(15)?,
            start_time: wide(22)?,
        })
    }
}

/// Whether the thread exists and has not begun to exit. For a pid, that is the main thread.
pub fn is_running(tid: u32) -> bool {
    const PF_EXITING: u32 = 4;
    Stat::of_thread(tid).is_some_and(|stat| stat.flags & PF_EXITING == 0)
}

/// The letter for a thread's state, as in proc_pid_stat(5).
pub fn state(tid: u32) -> Option<char> {
    Some(Stat::of_thread(tid)?.state)
}

/// Whether a signal has stopped the thread. A stop for a debugger does not count.
pub fn is_stopped(tid: u32) -> bool {
    Stat::of_thread(tid).is_some_and(|stat| stat.state == 'T')
}

/// Whether the thread exists, and neither runs nor waits for a CPU.
pub fn is_asleep(tid: u32) -> bool {
    Stat::of_thread(tid).is_some_and(|stat| stat.state != 'R')
}

/// The CPU time of all the process's threads, in nanoseconds. Its children's is not included.
pub fn cpu_time(pid: u32) -> Option<u64> {
    let ticks = Stat::of(pid.into())?.cpu_time;
    Some(ticks * (1_000_000_000 / rustix::param::clock_ticks_per_second()))
}

/// How many nanoseconds ago the process was made, to within a clock tick.
pub fn age(pid: u32) -> Option<u64> {
    let ticks = Stat::of_thread(pid)?.start_time;
    let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    let uptime = uptime.tv_sec as u64 * 1_000_000_000 + uptime.tv_nsec as u64;
    Some(uptime.saturating_sub(ticks * (1_000_000_000 / rustix::param::clock_ticks_per_second())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = "42 (a) R (b) S 7 42 42 0 -1 4194308 90 55 0 0 11 4 0 0 20 0 3 0 9876 100";

    #[test]
    fn a_name_that_looks_like_fields_is_skipped() {
        let expected = Stat {
            state: 'S',
            parent: 7,
            flags: 4194308,
            reaped_children_faults: 55,
            cpu_time: 15,
            start_time: 9876,
        };
        assert_eq!(Stat::parse(LINE), Some(expected));
    }

    #[test]
    fn a_short_line_gives_nothing() {
        assert_eq!(Stat::parse(&LINE[..40]), None);
        assert_eq!(Stat::parse(""), None);
    }
}
