//! Replaces LTTng-UST's three libraries, so that programs built with it write to our channel.
//!
//! A program has tracepoints, which call sites test, and providers, whose probes write the fields.
//! The registry ties each tracepoint to a probe. Unlike LTTng, it keeps both until their module is
//! unmapped, so destructors lose no event.

pub mod abi;
mod describe;
pub mod early;
pub mod rcu;
pub mod registry;
pub mod text;
pub mod write;

use crate::elf::c_text;
use abi::{ProbeDesc, Text, Tracepoint};
use registry::Registry;

impl Text {
    fn bytes(self) -> &'static [u8] {
        // SAFETY: it comes from a description, which lasts as long as its module.
        unsafe { c_text(self.0 as usize) }
    }
}

/// # Safety
/// There are `count` pointers at `address`, or it is null.
unsafe fn pointers<T>(address: usize, count: usize) -> &'static [Option<&'static T>] {
    if address == 0 {
        return &[];
    }
    // SAFETY: the caller guarantees it.
    unsafe { core::slice::from_raw_parts(address as *const _, count) }
}

/// Any result but null will do: a provider aborts the program if it gets that.
#[unsafe(no_mangle)]
extern "C" fn lttng_ust_probe_register(provider: &'static ProbeDesc) -> &'static ProbeDesc {
    early::register_pending_modules();
    Registry::with(|registry| registry.add_provider(provider));
    provider
}

#[unsafe(no_mangle)]
extern "C" fn lttng_ust_probe_unregister(provider: *const ProbeDesc) {
    Registry::with(|registry| registry.retire_provider(provider as usize));
}

/// A module that binds to another's bookkeeping never calls this, which is why `early` does not
/// wait for it.
#[unsafe(no_mangle)]
unsafe extern "C" fn lttng_ust_tracepoint_module_register(first: usize, count: i32) -> i32 {
    early::register_pending_modules();
    // SAFETY: it is the module's table of tracepoints.
    let tracepoints = unsafe { pointers::<Tracepoint>(first, count.max(0) as usize) };
    Registry::with(|registry| registry.add_tracepoints(first, tracepoints));
    0
}

#[unsafe(no_mangle)]
extern "C" fn lttng_ust_tracepoint_module_unregister(first: usize) -> i32 {
    Registry::with(|registry| registry.retire_table(first));
    0
}

// For liblttng-ust-fd.so, which keeps LTTng's descriptors from being closed. We have none.

#[unsafe(no_mangle)]
extern "C" fn lttng_ust_safe_close_fd(fd: i32, close: extern "C" fn(i32) -> i32) -> i32 {
    close(fd)
}

#[unsafe(no_mangle)]
extern "C" fn lttng_ust_safe_close_range_fd(
    first: u32,
    last: u32,
    flags: i32,
    close: extern "C" fn(u32, u32, i32) -> i32,
) -> i32 {
    close(first, last, flags)
}

#[unsafe(no_mangle)]
extern "C" fn lttng_ust_safe_fclose_stream(
    stream: usize,
    close: extern "C" fn(usize) -> i32,
) -> i32 {
    close(stream)
}

#[unsafe(no_mangle)]
extern "C" fn lttng_ust_add_fd_to_tracker(fd: i32) -> i32 {
    fd
}

#[unsafe(no_mangle)]
extern "C" fn lttng_ust_strerror() -> Text {
    Text(c"not supported under Tracewright".as_ptr())
}

macro_rules! answer {
    ($value:expr => $($name:ident)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> isize {
            $value
        }
    )+};
}

// Call sites tear themselves down in their destructors only if the first of these is not 0.
answer!(0 =>
    lttng_ust_tp_get_destructors_state lttng_ust_tp_disable_destructors lttng_ust_tp_init
    lttng_ust_tp_exit lttng_ust_init_thread lttng_ust_common_ctor lttng_ust_common_alloc_tls
    lttng_ust_dl_update lttng_ust_context_procname_reset lttng_ust_context_provider_unregister
    lttng_ust_before_fork lttng_ust_after_fork_parent lttng_ust_after_fork_child
    lttng_ust_after_setns lttng_ust_after_unshare lttng_ust_after_setuid lttng_ust_after_setgid
    lttng_ust_after_seteuid lttng_ust_after_setegid lttng_ust_after_setreuid
    lttng_ust_after_setregid lttng_ust_after_setresuid lttng_ust_after_setresgid
    lttng_ust_lock_fd_tracker lttng_ust_unlock_fd_tracker lttng_ust_delete_fd_from_tracker
    lttng_ust_cancelstate_disable_push lttng_ust_cancelstate_disable_pop
    lttng_ust_urcu_before_fork lttng_ust_urcu_after_fork_parent lttng_ust_urcu_after_fork_child
    lttng_ust_context_provider_register lttng_ust_libc_wrapper_malloc_ctor
);

// Plug-in clocks and hand-made probes are refused with ENOSYS.
answer!(-38 =>
    lttng_ust_getcpu_override lttng_ust_enable_trace_clock_override
    lttng_ust_trace_clock_set_read64_cb lttng_ust_trace_clock_get_read64_cb
    lttng_ust_trace_clock_set_freq_cb lttng_ust_trace_clock_get_freq_cb
    lttng_ust_trace_clock_set_uuid_cb lttng_ust_trace_clock_get_uuid_cb
    lttng_ust_trace_clock_set_name_cb lttng_ust_trace_clock_get_name_cb
    lttng_ust_trace_clock_set_description_cb lttng_ust_trace_clock_get_description_cb
    lttng_ust_tracepoint_provider_register lttng_ust_tracepoint_provider_unregister
);
