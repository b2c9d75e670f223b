//! What `/proc` and `/sys` say about processes and the machine.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};
use tracewright_abi::{FileOffset, RuntimeAddress};
use tracewright_ingest::{Backing, Identity, Mapping};
use tracewright_sort::SharedSort;

fn text(path: String) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

pub fn kernel_setting(name: &str) -> Option<i64> {
    text(format!("/proc/sys/kernel/{name}"))?.trim().parse().ok()
}

/// The CPUs that are listed as online, and those that we can be run on. In a container the list may be
/// false, and our own affinity says nothing of what the program may choose.
pub fn online_cpus() -> io::Result<Vec<u32>> {
    let list = text("/sys/devices/system/cpu/online".into()).unwrap_or_default();
    let listed = list.trim().split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    });
    let before = sched_getaffinity(None)?;
    let mut all = CpuSet::new();
    (0..CpuSet::MAX_CPU).for_each(|cpu| all.set(cpu));
    // A sandbox may forbid the change, and then we cannot be run elsewhere either.
    let _ = sched_setaffinity(None, &all);
    let allowed = sched_getaffinity(None);
    let _ = sched_setaffinity(None, &before);
    let allowed = allowed?;
    let usable = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).map(|cpu| cpu as u32);
    Ok(listed.flatten().chain(usable).collect::<BTreeSet<_>>().into_iter().collect())
}

/// The numbers on a line of its status.
pub fn status_fields(pid: impl Display, name: &str) -> Vec<u32> {
    let status = text(format!("/proc/{pid}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    line.unwrap_or_default().split_whitespace().map_while(|it| it.parse().ok()).collect()
}

pub fn status_field(pid: impl Display, name: &str) -> Option<u32> {
    status_fields(pid, name).first().copied()
}

/// Numbered as in proc_pid_stat(5), from 3 on.
fn stat_field<T: std::str::FromStr>(pid: impl Display, number: usize) -> Option<T> {
    text(format!("/proc/{pid}/stat"))?.rsplit_once(") ")?.1.split(' ').nth(number - 3)?.parse().ok()
}

/// A process's own file adds up all its threads, which takes long if it has thousands.
fn thread_stat_field<T: std::str::FromStr>(tid: u32, number: usize) -> Option<T> {
    stat_field(format_args!("{tid}/task/{tid}"), number)
}

/// The process exists, and has not begun to exit.
pub fn is_running(pid: u32) -> bool {
    const PF_EXITING: u32 = 4;
    thread_stat_field::<u32>(pid, 9).is_some_and(|flags| flags & PF_EXITING == 0)
}

/// By a signal, and not by a debugger.
pub fn is_stopped(pid: u32) -> bool {
    thread_stat_field(pid, 3) == Some('T')
}

/// The process and then its descendants, each after its parent. We are never among them.
pub fn family(pid: u32) -> Vec<u32> {
    let others = numbers_in("/proc".into()).filter(|&other| other != std::process::id());
    let parents: Vec<(u32, u32)> =
        others.filter_map(|it| Some((it, thread_stat_field(it, 4)?))).collect();
    let mut family = vec![pid];
    let mut next = 0;
    while let Some(&member) = family.get(next) {
        let children = parents.iter().filter(|&&(child, parent)| parent == member && child != pid);
        family.extend(children.map(|&(child, _)| child));
        next += 1;
    }
    family.retain(|&member| member == pid || !threads(member).is_empty());
    family
}

/// The value of an entry of its auxiliary vector.
pub fn auxiliary(tid: u32, key: libc::c_ulong) -> Option<usize> {
    let bytes = fs::read(format!("/proc/{tid}/auxv")).ok()?;
    let words: Vec<_> = bytes.as_chunks().0.iter().map(|&it| usize::from_ne_bytes(it)).collect();
    words.as_chunks().0.iter().find(|[found, _]| *found == key as usize).map(|[_, value]| *value)
}

/// In nanoseconds, without its children's.
pub fn cpu_time(pid: u32) -> Option<u64> {
    let ticks = stat_field::<u64>(pid, 14)? + stat_field::<u64>(pid, 15)?;
    Some(ticks * (1_000_000_000 / rustix::param::clock_ticks_per_second()))
}

/// Whether the thread has children that have not been waited for.
#[cfg(target_arch = "x86_64")]
pub fn is_parent(tid: u32) -> bool {
    text(format!("/proc/{tid}/task/{tid}/children")).is_some_and(|it| !it.is_empty())
}

#[cfg(target_arch = "x86_64")]
pub fn has_had_children(pid: u32) -> bool {
    // The page faults of those that were waited for.
    threads(pid).into_iter().any(is_parent) || stat_field::<u64>(pid, 11) > Some(0)
}

/// The processes that started no earlier than this one did.
pub fn younger_processes() -> Vec<u32> {
    let (pids, ours) = (numbers_in("/proc".into()), stat_field::<u64>("self", 22));
    pids.filter(|&pid| pid != std::process::id() && stat_field(pid, 22) >= ours).collect()
}

/// What it has in its own pid namespace, if that is not ours.
pub fn inner_id(tid: u32) -> Option<u32> {
    status_fields(tid, "NSpid").into_iter().skip(status_fields("self", "NSpid").len().max(1)).last()
}

/// Whether it is in another namespace of that kind than we are.
pub fn is_apart(pid: u32, kind: &str) -> bool {
    namespace(pid, kind)
        .is_ok_and(|its| namespace("thread-self", kind).is_ok_and(|ours| its != ours))
}

/// How many seccomp filters the first process of its pid namespace has, if that is not ours.
#[cfg(target_arch = "x86_64")]
pub fn filters_of_container(pid: u32) -> u32 {
    let ancestors = std::iter::successors(Some(pid), |&it| status_field(it, "PPid"));
    let first = ancestors.take_while(|&it| inner_id(it).is_some()).last();
    first.and_then(|it| status_field(it, "Seccomp_filters")).unwrap_or(0)
}

#[cfg(target_arch = "x86_64")]
pub fn has_shadow_stack(pid: u32) -> bool {
    let status = text(format!("/proc/{pid}/status")).unwrap_or_default();
    status.lines().any(|line| line.starts_with("x86_Thread_features:") && line.contains("shstk"))
}

fn numbers_in(directory: String) -> impl Iterator<Item = u32> {
    entries(directory).filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn entries(directory: String) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

/// The threads that have not ended. A main thread that has stays listed until the others have.
pub fn threads(pid: u32) -> Vec<u32> {
    let tids = numbers_in(format!("/proc/{pid}/task"));
    tids.filter(|&tid| tid != pid || is_running(pid)).collect()
}

/// A thread through which the process's memory can be seen. A main thread that has left shows none.
pub fn live_thread(pid: u32) -> u32 {
    if is_running(pid) { pid } else { threads(pid).first().copied().unwrap_or(pid) }
}

pub fn comm(tid: u32) -> Option<String> {
    Some(text(format!("/proc/{tid}/comm"))?.strip_suffix('\n')?.to_owned())
}

/// There are none early in an exec, or once the process has ended.
pub fn arguments(pid: u32) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{pid}/cmdline")).ok().filter(|bytes| !bytes.is_empty())
}

pub fn program(tid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{tid}/exe")).ok()
}

/// Its program is one of Valgrind's tools, such as `memcheck-amd64-linux`, which simulates the real one.
pub fn is_valgrind(pid: u32) -> bool {
    program(live_thread(pid)).is_some_and(|tool| {
        tool.parent().is_some_and(|folder| folder.ends_with("valgrind"))
            && tool.to_string_lossy().ends_with("-linux")
    })
}

/// The executable mappings, the program's own first.
pub fn mappings(tid: u32) -> io::Result<Vec<Mapping>> {
    let maps = fs::read(format!("/proc/{tid}/maps"))?;
    let mut mappings: Vec<_> = maps.split(|&byte| byte == b'\n').filter_map(mapping).collect();
    let program = program(tid);
    mappings.shared_sort_by_key(|mapping| Some(&mapping.path) != program.as_ref());
    Ok(mappings)
}

fn mapping(line: &[u8]) -> Option<Mapping> {
    let mut columns = line.splitn(6, |&byte| byte == b' ');
    let mut next = || str::from_utf8(columns.next()?).ok();
    let (range, access, offset, _device, inode) = (next()?, next()?, next()?, next()?, next()?);
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = range.split_once('-')?;
    access.contains('x').then_some(Mapping {
        start: RuntimeAddress(hex(start)?),
        length: hex(end)? - hex(start)?,
        offset: FileOffset(hex(offset)?),
        path: OsStr::from_bytes(columns.next().unwrap_or_default().trim_ascii_start()).into(),
        identity: Identity::Inode { number: inode.parse().ok()?, generation: 0 },
        backing: Backing::Anonymous,
    })
}

/// The file and the offset behind an address, if that is shared. None if it is not mapped.
pub fn shared_place(pid: u32, address: u64) -> Option<Option<(u64, u64)>> {
    text(format!("/proc/{}/maps", live_thread(pid)))?.lines().find_map(|line| {
        let [range, access, offset, device, inode] = *line.split(' ').take(5).collect::<Vec<_>>()
        else {
            return None;
        };
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
        let (start, end) = range.split_once('-')?;
        let within = address.checked_sub(hex(start)?).filter(|_| Some(address) < hex(end))?;
        let file = hex(&device.replace(':', ""))? << 44 ^ inode.parse::<u64>().ok()?;
        Some(access.ends_with('s').then_some((file, hex(offset)? + within)))
    })
}

/// It neither runs nor waits for a CPU.
pub fn is_asleep(tid: u32) -> bool {
    thread_stat_field::<char>(tid, 3).is_some_and(|state| state != 'R')
}

/// Other ways to a mapped file: for one in another mount namespace, deleted, or in a memfd.
pub fn ways_to_file(tid: u32, mapping: &Mapping) -> impl Iterator<Item = PathBuf> + use<> {
    let mut in_its_root = PathBuf::from(format!("/proc/{tid}/root"));
    in_its_root.as_mut_os_string().push(&mapping.path);
    let (start, end) = (mapping.start.0, mapping.start.0 + mapping.length);
    let (program, exact) =
        (format!("/proc/{tid}/exe"), format!("/proc/{tid}/map_files/{start:x}-{end:x}"));
    // The loader splits a mapping after the kernel has reported it, which changes its name here.
    let path = mapping.path.clone();
    let links = ["map_files", "fd"]
        .into_iter()
        .flat_map(move |folder| entries(format!("/proc/{tid}/{folder}")));
    let links = links.map(|entry| entry.path());
    let links = links.filter(move |link| {
        fs::read_link(link).is_ok_and(|target| {
            target.as_os_str().as_bytes().starts_with(path.as_os_str().as_bytes())
        })
    });
    [in_its_root, exact.into(), program.into()].into_iter().chain(links)
}

/// Only root can open them.
pub fn mapped_files(pid: u32) -> impl Iterator<Item = PathBuf> {
    let all = mappings(pid).unwrap_or_default().into_iter();
    all.map(move |it| {
        format!("/proc/{pid}/map_files/{:x}-{:x}", it.start.0, it.start.0 + it.length).into()
    })
}

/// Whether the process has that System V segment mapped.
pub fn has_segment(pid: u32, key: i32, id: i32) -> bool {
    let maps = text(format!("/proc/{}/maps", live_thread(pid))).unwrap_or_default();
    let id = id.to_string();
    let name = format!(" /SYSV{key:08x}");
    maps.lines().any(|line| line.contains(&name) && line.split(' ').nth(4) == Some(&id))
}

pub fn user(pid: u32) -> Option<u32> {
    Some(fs::metadata(format!("/proc/{pid}")).ok()?.uid())
}

/// As the process was started with it.
pub fn variable(pid: u32, name: &str) -> Option<String> {
    let all = text(format!("/proc/{pid}/environ"))?;
    all.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).map(Into::into)
}

pub fn namespace(pid: impl Display, kind: &str) -> io::Result<u64> {
    Ok(fs::metadata(format!("/proc/{pid}/ns/{kind}"))?.ino())
}

pub fn clock_is_cycle_counter() -> bool {
    let path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    text(path.into()).is_some_and(|source| source.trim() == "tsc")
}
