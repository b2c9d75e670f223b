//! Where hooks count calls. It is a segment of its own, made only when functions are hooked.
//!
//! Each pair of a function and a call site has one number in all processes. A thread counts in
//! pages of its own, with no locked instruction, and the recorder reads them even after a SIGKILL.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

pub const PAIRS: usize = PAGE * PAGE;
/// Counters in a page. A thread also takes one page to point to its others.
pub const PAGE: usize = 512;
pub const PAGES: usize = 1 << 15;
const BUCKET_BITS: u32 = 15;

pub type Page = [AtomicU64; PAGE];

/// A hooked function, and where it was called from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pair(u64);

#[derive(Clone, Copy)]
pub enum Caller {
    /// The module's number, and the return address as its file has it.
    Module(u32, u32),
    /// A timed function, by its number, jumped here.
    Tail(u32),
    Unknown,
}

impl Pair {
    pub const MOST_FUNCTIONS: u32 = 1 << 20;
    pub const MAX_MODULES: u32 = Self::TAIL;
    const TAIL: u32 = 0xffe;
    const UNKNOWN: u32 = 0xfff;

    pub fn new(function: u32, caller: Caller) -> Self {
        let (module, place) = match caller {
            Caller::Module(module, address) => (module.min(Self::UNKNOWN), address),
            Caller::Tail(function) => (Self::TAIL, function),
            Caller::Unknown => (Self::UNKNOWN, 0),
        };
        Self(u64::from(function << 12 | module) << 32 | u64::from(place))
    }

    pub fn function(self) -> u32 {
        (self.0 >> 44) as u32
    }

    pub fn caller(self) -> Caller {
        match (self.0 >> 32) as u32 & 0xfff {
            Self::TAIL => Caller::Tail(self.0 as u32),
            Self::UNKNOWN => Caller::Unknown,
            module => Caller::Module(module, self.0 as u32),
        }
    }
}

#[repr(C)]
struct Link {
    pair: AtomicU64,
    next: AtomicU32,
}

#[repr(C)]
pub struct PageOwner {
    /// The pid in the high half and the tid in the low, or 0 while the page is free.
    pub owner: AtomicU64,
    pub stamp: AtomicU64,
    /// Which page of pairs it counts. Anything beyond those is a page of pointers.
    pub number: AtomicU32,
    pub is_foreign: AtomicU32,
}

#[repr(C, align(4096))]
pub struct Counters {
    pub pages: [Page; PAGES],
    /// For threads that could get no page.
    pub shared: [AtomicU64; PAIRS],
    pub tenants: [PageOwner; PAGES],
    /// Number 0 is never used.
    links: [Link; PAIRS],
    buckets: [AtomicU32; 1 << BUCKET_BITS],
    pub last_pair: AtomicU32,
    /// The next page to try. The recorder takes it back to 0 when it has freed some.
    pub next_page: AtomicU64,
    pub pages_used: AtomicU32,
    /// Calls whose pair could get no number.
    pub missed: AtomicU64,
    /// Call sites that could get no thunk, and so have no returns.
    pub untimed: AtomicU64,
    /// Goes up when a thread starts to wait for the script.
    pub turns_asked: AtomicU32,
    /// How many of those have been served. Threads wait on it.
    pub turns_served: AtomicU32,
}

impl Counters {
    /// Two threads may give one pair two numbers, which does no harm.
    pub fn number_of(&self, pair: Pair) -> Option<u32> {
        let hash = pair.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKET_BITS);
        let bucket = &self.buckets[hash as usize];
        let next = |&number: &u32| Some(self.links.get(number as usize)?.next.load(Relaxed));
        let chain = core::iter::successors(Some(bucket.load(Acquire)), next).take(PAIRS);
        let mut chain = chain.take_while(|&number| number != 0);
        chain.find(|&number| self.pair(number) == Some(pair)).or_else(|| {
            let following = |last: u32| (last < PAIRS as u32 - 1).then(|| last + 1);
            let number = self.last_pair.try_update(Relaxed, Relaxed, following).ok()? + 1;
            let link = self.links.get(number as usize)?;
            link.pair.store(pair.0, Relaxed);
            bucket.update(Release, Relaxed, |first| {
                link.next.store(first, Relaxed);
                number
            });
            Some(number)
        })
    }

    pub fn pair(&self, number: u32) -> Option<Pair> {
        Some(Pair(self.links.get(number as usize)?.pair.load(Relaxed)))
    }

    pub fn take_page(&self, owner: u64) -> Option<(&Page, &PageOwner)> {
        loop {
            let index = usize::try_from(self.next_page.fetch_add(1, Relaxed)).ok()?;
            let (page, page_owner) = self.pages.get(index).zip(self.tenants.get(index))?;
            if page_owner.owner.compare_exchange(0, owner, Acquire, Relaxed).is_ok() {
                self.pages_used.fetch_max(index as u32 + 1, Relaxed);
                return Some((page, page_owner));
            }
        }
    }
}
