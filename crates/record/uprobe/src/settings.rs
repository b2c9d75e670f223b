//! Which of the kernel's features the uprobes may use.

/// The defaults use the best that the kernel has. Tests ask for less, to cover older kernels'
/// paths.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The size of the ring buffer for hits. It is rounded up to a power of two, and to a page.
    /// It is halved for as long as the kernel lacks the memory.
    pub ring_bytes: u32,
    /// Whether to attach many uprobes with one BPF link. Otherwise each site in each process takes
    /// a perf event.
    pub multi_links: bool,
    /// Whether probes may page memory in. Otherwise memory that is not resident reads as a fault.
    pub paging_in: bool,
}

impl Default for Settings {
    fn default() -> Self {
        // The kernel maps a ring twice over. With 32 bits it has some 240 MiB for all such mappings, and
        // gives a closed ring's share back only after a while.
        let ring_bytes = if cfg!(target_pointer_width = "32") { 8 << 20 } else { 64 << 20 };
        Self { ring_bytes, multi_links: true, paging_in: true }
    }
}
