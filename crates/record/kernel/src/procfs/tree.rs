//! Lists a process's threads, its children, and other processes.

use super::stat::Stat;
use super::task::ids_in;
use super::{Task, is_running};

/// Every thread that `/proc` lists for the process, oldest first, even a main thread that has exited.
pub fn listed_threads(pid: u32) -> Vec<u32> {
    ids_in(Task::Id(pid).path("task")).collect()
}

/// The threads that have not exited, oldest first. There are none once the process has ended.
pub fn threads(pid: u32) -> Vec<u32> {
    ids_in(Task::Id(pid).path("task")).filter(|&tid| tid != pid || is_running(pid)).collect()
}

/// A thread through which the process's memory can be seen: the main one, unless that has exited.
pub fn live_thread(pid: u32) -> u32 {
    if is_running(pid) { pid } else { threads(pid).first().copied().unwrap_or(pid) }
}

/// Whether our own process still has a thread with that id.
pub fn is_own_thread(tid: u32) -> bool {
    Task::OwnProcess.path(&format!("task/{tid}")).exists()
}

/// Whether the thread has children that have not been waited for.
pub fn has_children(tid: u32) -> bool {
    Task::thread(tid).read("children").is_some_and(|list| !list.is_empty())
}

/// Whether the process has children now, or has waited for any.
pub fn has_had_children(pid: u32) -> bool {
    threads(pid).into_iter().any(has_children)
        || Stat::of(pid.into()).is_some_and(|stat| stat.reaped_children_faults > 0)
}

/// Every process in our pid namespace.
pub fn all_processes() -> impl Iterator<Item = u32> {
    ids_in("/proc".into())
}

/// Every process but ours.
fn other_processes() -> impl Iterator<Item = u32> {
    let ours = std::process::id();
    all_processes().filter(move |&pid| pid != ours)
}

/// The other processes that started no earlier than ours did.
pub fn younger_processes() -> Vec<u32> {
    let start_time = |task| Stat::of(task).map(|stat| stat.start_time);
    let ours = start_time(Task::OwnProcess);
    other_processes().filter(|&pid| start_time(pid.into()) >= ours).collect()
}

/// The process and then its live descendants, each after its parent. Our own process and those
/// below it are never among the descendants.
pub fn process_tree(root: u32) -> Vec<u32> {
    let with_parent = |pid| Some(Child { pid, parent: Stat::of_thread(pid)?.parent });
    let all: Vec<_> = other_processes().filter_map(with_parent).collect();
    let mut tree = breadth_first(root, &all);
    tree.retain(|&pid| pid == root || !threads(pid).is_empty());
    tree
}

struct Child {
    pid: u32,
    parent: u32,
}

fn breadth_first(root: u32, all: &[Child]) -> Vec<u32> {
    let mut tree = vec![root];
    let mut next = 0;
    while let Some(&parent) = tree.get(next) {
        // A pid that was reused while the list was made could close a cycle through the root.
        let children = all.iter().filter(|child| child.parent == parent && child.pid != root);
        tree.extend(children.map(|child| child.pid));
        next += 1;
    }
    tree
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_come_first_and_a_cycle_ends() {
        let all =
            [(2, 9), (5, 2), (7, 1), (8, 5), (9, 5)].map(|(pid, parent)| Child { pid, parent });
        assert_eq!(breadth_first(5, &all), [5, 8, 9, 2]);
    }
}
