//! Checks that a process's sandbox lets the agent run in it.

use super::refusal::AttachRefusal;
use tracewright_kernel::procfs::{self, Seccomp, SeccompMode, Status, Task};

/// Refuses a process that its seccomp filter or its shadow stack might kill during the injection.
pub fn check_sandbox(pid: u32) -> Result<(), AttachRefusal> {
    let seccomp = |task: Task| Status::of(task).unwrap_or_default().seccomp;
    let ours = seccomp(Task::OwnProcess);
    // A container's own filter is known not to kill: we run under it, or it is the init's too.
    let harmless_filters = ours.filters.max(procfs::container_seccomp_filters(pid));
    let may_kill = |&tid: &u32| is_stricter(seccomp(tid.into()), ours.mode, harmless_filters);
    if procfs::threads(pid).iter().any(may_kill) {
        return Err(AttachRefusal::Unsupported(
            "its seccomp filter might kill it for the agent's system calls".into(),
        ));
    } else if Status::of(pid).is_some_and(|status| status.has_shadow_stack) {
        return Err(AttachRefusal::Unsupported("it has a shadow stack".into()));
    }
    Ok(())
}

/// Whether a thread's sandbox may forbid more than ours and its container's do.
fn is_stricter(theirs: Seccomp, our_mode: SeccompMode, harmless_filters: u32) -> bool {
    match theirs.mode {
        SeccompMode::Disabled => false,
        SeccompMode::Strict => true,
        // Older kernels do not count filters, so only the modes can be compared.
        SeccompMode::Filter if theirs.filters == 0 => our_mode != SeccompMode::Filter,
        SeccompMode::Filter => theirs.filters > harmless_filters,
    }
}
#[cfg(test)]
mod tests {
    use super::*;
    use SeccompMode::*;

    #[test]
    fn only_a_sandbox_beyond_ours_is_feared() {
        let check = |mode, filters, ours| is_stricter(Seccomp { mode, filters }, ours, 1);
        assert!(!check(Disabled, 0, Disabled));
        assert!(check(Strict, 0, Filter));
        assert!(!check(Filter, 1, Disabled));
        assert!(check(Filter, 2, Filter));
        assert!(check(Filter, 0, Disabled));
        assert!(!check(Filter, 0, Filter));
    }
}
