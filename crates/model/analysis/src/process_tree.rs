//! Which process started which, and the CPU time of each with its descendants.

use crate::tasks::Task;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use tracewright_sort::SharedSort;

/// A process's place in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessNode {
    /// Its index among the processes that the tree was made of.
    pub index: usize,
    /// How many of those are above it.
    pub depth: u32,
    /// The CPU time of it and of all below it, in nanoseconds.
    pub total_cpu: u64,
}

/// Lists each process followed by its descendants, with the busiest sibling first. A process whose
/// parent is not among these is a root.
pub fn process_tree(processes: &[Task]) -> Vec<ProcessNode> {
    let children = children(processes);
    let mut nodes = preorder(&children);
    let mut totals: Vec<_> = processes.iter().map(|process| process.cpu.value).collect();
    for node in nodes.iter().rev() {
        for &child in &children.of[node.index] {
            totals[node.index] = totals[node.index].saturating_add(totals[child]);
        }
    }
    let mut children = children;
    for siblings in children.of.iter_mut().chain([&mut children.roots]) {
        siblings.shared_sort_by_key(|&index| (Reverse(totals[index]), processes[index].start));
    }
    nodes = preorder(&children);
    nodes.iter_mut().for_each(|node| node.total_cpu = totals[node.index]);
    nodes
}

/// The indices of the processes below each one, and of those below none.
struct Children {
    of: Vec<Vec<usize>>,
    roots: Vec<usize>,
}

fn children(processes: &[Task]) -> Children {
    let mut by_start: Vec<_> = (0..processes.len()).collect();
    by_start.shared_sort_by_key(|&index| processes[index].start);
    let mut children = Children { of: vec![Vec::new(); processes.len()], roots: Vec::new() };
    // A pid may be used again, so a parent is the latest process that had its pid.
    let mut latest = FxHashMap::default();
    // Each process leads to one above it, so that a damaged recording cannot close a circle.
    let mut above: Vec<_> = (0..processes.len()).collect();
    for together in by_start.chunk_by(|&a, &b| processes[a].start == processes[b].start) {
        latest.extend(together.iter().map(|&index| (processes[index].thread.pid, index)));
        for &index in together {
            let parent = processes[index].parent_pid.and_then(|pid| latest.get(&pid).copied());
            match parent.filter(|&parent| root_of(&mut above, parent) != index) {
                Some(parent) => {
                    above[index] = parent;
                    children.of[parent].push(index);
                }
                None => children.roots.push(index),
            }
        }
    }
    children
}

/// Follows `above` to its end, and shortens the way for the next time.
fn root_of(above: &mut [usize], mut index: usize) -> usize {
    while above[index] != index {
        above[index] = above[above[index]];
        index = above[index];
    }
    index
}

fn preorder(children: &Children) -> Vec<ProcessNode> {
    let node = |depth| move |&index: &usize| ProcessNode { index, depth, total_cpu: 0 };
    let mut waiting: Vec<_> = children.roots.iter().rev().map(node(0)).collect();
    let mut nodes = Vec::new();
    while let Some(next) = waiting.pop() {
        nodes.push(next);
        waiting.extend(children.of[next.index].iter().rev().map(node(next.depth + 1)));
    }
    nodes
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracewright_recording::Thread;

    /// From each process's pid, parent, start and CPU time, gives its index, depth and total.
    fn tree(processes: &[(u32, u32, u64, u64)]) -> Vec<(usize, u32, u64)> {
        let task = |&(pid, parent, start, cpu): &_| {
            let mut task = Task::default();
            task.thread = Thread::main_of(pid);
            task.parent_pid = Some(parent);
            task.start = start;
            task.cpu.value = cpu;
            task
        };
        let nodes = process_tree(&processes.iter().map(task).collect::<Vec<_>>());
        nodes.iter().map(|node| (node.index, node.depth, node.total_cpu)).collect()
    }

    #[test]
    fn a_child_belongs_to_the_process_that_had_its_parents_pid_at_the_time() {
        let processes = [(3, 2, 6, 40), (2, 1, 1, 5), (2, 1, 5, 1), (1, 0, 0, 2), (4, 2, 2, 7)];
        assert_eq!(tree(&processes), [(3, 0, 55), (2, 1, 41), (0, 2, 40), (1, 1, 12), (4, 2, 7)]);
    }

    #[test]
    fn processes_that_are_each_others_parents_are_all_listed() {
        let processes = [(1, 2, 0, 1), (2, 1, 0, 2), (3, 3, 0, 4)];
        assert_eq!(tree(&processes), [(2, 0, 4), (1, 0, 3), (0, 1, 1)]);
    }
}
