//! Which of the kernel's features the uprobes may use.

/// The defaults use the best that the kernel has. Tests ask for less.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Rounded up to a power of two, and to a page.
    pub ring_bytes: u32,
    /// Without them, each site in each process takes a perf event.
    pub multi_links: bool,
    /// Without it, memory that is not resident reads as a fault.
    pub paging_in: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { ring_bytes: 64 << 20, multi_links: true, paging_in: true }
    }
}
