//! The names of the system calls in which threads wait.

/// Returns from the function if the number is one of these constants of libc's.
macro_rules! find {
    ($number:ident in $($constant:ident)*) => {
        $(if $number == libc::$constant as u32 {
            return Some(stringify!($constant).trim_start_matches("SYS_"));
        })*
    };
}

/// The name of a call on this architecture, or `None` if it is not among those that wait.
pub fn of(number: u32) -> Option<&'static str> {
    find! {
        number in
        SYS_read SYS_write SYS_readv SYS_writev SYS_pread64 SYS_pwrite64 SYS_preadv
        SYS_pwritev SYS_openat SYS_close SYS_ioctl SYS_fcntl SYS_flock SYS_fsync
        SYS_fdatasync SYS_sync SYS_msync SYS_futex SYS_nanosleep SYS_clock_nanosleep
        SYS_ppoll SYS_pselect6 SYS_epoll_pwait SYS_wait4 SYS_waitid SYS_accept SYS_accept4
        SYS_connect SYS_sendto SYS_sendmsg SYS_sendmmsg SYS_recvfrom SYS_recvmsg
        SYS_recvmmsg SYS_sendfile SYS_splice SYS_vmsplice SYS_tee SYS_copy_file_range
        SYS_rt_sigtimedwait SYS_rt_sigsuspend SYS_restart_syscall SYS_clone SYS_clone3
        SYS_execve SYS_io_getevents SYS_io_uring_enter SYS_mq_timedsend SYS_mq_timedreceive
    }
    #[cfg(not(target_arch = "aarch64"))]
    find!(number in SYS_poll SYS_pause SYS_epoll_wait SYS_open SYS_vfork);
    #[cfg(not(target_arch = "powerpc64"))]
    find!(number in SYS_msgrcv SYS_msgsnd SYS_semop SYS_semtimedop);
    #[cfg(any(target_arch = "arm", target_arch = "powerpc64"))]
    find!(number in SYS__newselect SYS_send SYS_recv);
    #[cfg(target_arch = "x86_64")]
    find!(number in SYS_select);
    // The newer calls have one number on every architecture that has them.
    Some(match number {
        407 => "clock_nanosleep_time64",
        413 => "pselect6_time64",
        414 => "ppoll_time64",
        422 => "futex_time64",
        441 => "epoll_pwait2",
        449 => "futex_waitv",
        _ => return None,
    })
}
