//! What `/proc` and `/sys` say about processes and the machine.
//!
//! A process can end at any moment, so most functions return `None`, `false` or nothing for one that
//! has gone. Names and paths need not be UTF-8. A main thread that has exited stays listed as a
//! zombie until the others have, but shows no memory: read that through [`live_thread`].

mod blocked;
mod cgroups;
mod maps;
mod namespace;
mod process;
mod stat;
mod status;
mod system;
mod task;
mod tree;

pub use blocked::{Blocked, SystemCall, switch_count};
pub use cgroups::{Cgroup, CgroupFolder, cgroup_root};
pub use maps::{MapEntry, Maps, has_code_mapped, has_shm_segment, paths_to_mapped_file};
pub use namespace::{
    Namespace, NamespaceKind, container_seccomp_filters, id_in_own_namespace, in_other_namespace,
    nested_pid_namespace,
};
pub use process::{
    Auxv, MemoryAccess, comm, command_line, environment_variable, executable, is_exiting_alone,
    is_valgrind, open_memory, owner,
};
pub use stat::{age, cpu_time, is_asleep, is_running, is_stopped, state};
pub use status::{Seccomp, SeccompMode, Status, UserIds};
pub use system::{
    clock_source_is_tsc, kallsyms, kernel_sysctl, online_cpus, open_kcore, parse_cpu_list,
};
pub use task::{Task, own_fd_path};
pub use tree::{
    all_processes, has_children, has_had_children, is_own_thread, listed_threads, live_thread,
    process_tree, threads, younger_processes,
};
