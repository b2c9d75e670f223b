//! What holds for the whole machine: its settings, its CPUs, its clock and the kernel's symbols.

use super::task::read_text;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;

/// The value of a numeric sysctl under `kernel`, named by its path, such as `yama/ptrace_scope`.
/// Returns `None` if this kernel has no such setting.
pub fn kernel_sysctl(name: &str) -> Option<i64> {
    read_text(format!("/proc/sys/kernel/{name}"))?.trim().parse().ok()
}

/// The CPUs that are listed as online, together with those that we can be run on, in order. In a
/// container the list may be false, and our own affinity says nothing of what a program may choose.
pub fn online_cpus() -> io::Result<Vec<u32>> {
    let list = read_text("/sys/devices/system/cpu/online").unwrap_or_default();
    let before = sched_getaffinity(None)?;
    let mut all = CpuSet::new();
    (0..CpuSet::MAX_CPU).for_each(|cpu| all.set(cpu));
    // A sandbox may forbid the change, and then we cannot be run elsewhere either.
    let _ = sched_setaffinity(None, &all);
    let allowed = sched_getaffinity(None);
    let _ = sched_setaffinity(None, &before);
    let allowed = allowed?;
    let usable = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).map(|cpu| cpu as u32);
    Ok(parse_cpu_list(&list).chain(usable).collect::<BTreeSet<_>>().into_iter().collect())
}

/// Expands a list such as `0-3,8`.
pub fn parse_cpu_list(list: &str) -> impl Iterator<Item = u32> {
    let ranges = list.trim().split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    });
    ranges.flatten()
}

/// Whether the kernel keeps time by the x86 time-stamp counter, which it then trusts on all CPUs.
pub fn clock_source_is_tsc() -> bool {
    let path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    read_text(path).is_some_and(|source| source.trim() == "tsc")
}

/// The text of `/proc/kallsyms`. Its addresses are all zero for a user who may not see them.
pub fn kallsyms() -> io::Result<String> {
    fs::read_to_string("/proc/kallsyms")
}

/// Opens the kernel's memory, which has the format of an ELF core file. Only root may.
pub fn open_kcore() -> io::Result<File> {
    File::open("/proc/kcore")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_list_has_ranges_and_single_cpus() {
        assert_eq!(Vec::from_iter(parse_cpu_list("0-2,8,10-11\n")), [0, 1, 2, 8, 10, 11]);
        assert_eq!(parse_cpu_list("").count(), 0);
    }
}
