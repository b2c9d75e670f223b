//! Where hooks count calls. It is a segment of its own, made only when functions are hooked.
//!
//! Each pair of a function and a call site has one number in all processes. A thread counts in
//! pages of its own, with no locked instruction, and the recorder reads them even after a SIGKILL.

use crate::syscalls::ROWS;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// The limit on the numbers of pairs.
pub const PAIRS: usize = PAGE * PAGE;
/// How many counters a page has. A thread also takes one page to point to its others.
pub const PAGE: usize = 512;
/// How many pages there are for all threads together.
pub const PAGES: usize = 1 << 15;
const BUCKET_BITS: u32 = 15;

/// One thread's counts of calls for [`PAGE`] consecutive pairs.
pub type Page = [AtomicU64; PAGE];

/// A hooked function, and where it was called from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pair(u64);

/// Where a hooked function was called from.
#[derive(Clone, Copy)]
pub enum Caller {
    /// A call from a module: the module's number, and the return address as an ELF address.
    Module(u32, u32),
    /// A tail call from the timed function with this number.
    Tail(u32),
    /// A call from code in no known module, such as generated code.
    Unknown,
}

impl Pair {
    /// The limit on the numbers of hooked functions.
    pub const MAX_FUNCTIONS: u32 = 1 << 20;
    /// The limit on the numbers of calling modules. The numbers beyond it stand for other callers.
    pub const MAX_MODULES: u32 = Self::TAIL;
    const TAIL: u32 = 0xffe;
    const UNKNOWN: u32 = 0xfff;

    /// Packs the pair: 20 bits for the function, 12 for the module, and 32 for the place.
    pub fn new(function: u32, caller: Caller) -> Self {
        let (module, place) = match caller {
            Caller::Module(module, address) => (module.min(Self::UNKNOWN), address),
            Caller::Tail(function) => (Self::TAIL, function),
            Caller::Unknown => (Self::UNKNOWN, 0),
        };
        Self(u64::from(function << 12 | module) << 32 | u64::from(place))
    }

    /// Returns the number that the recorder has given the hooked function.
    pub fn function(self) -> u32 {
        (self.0 >> 44) as u32
    }

    /// Returns where the function was called from.
    pub fn caller(self) -> Caller {
        match (self.0 >> 32) as u32 & 0xfff {
            Self::TAIL => Caller::Tail(self.0 as u32),
            Self::UNKNOWN => Caller::Unknown,
            module => Caller::Module(module, self.0 as u32),
        }
    }
}

/// An entry in the hash table of pairs. Its index is the pair's number.
#[repr(C)]
struct Link {
    pair: AtomicU64,
    /// The number of the next pair in the same bucket, or 0.
    next: AtomicU32,
}

/// The thread that counts in a page.
#[repr(C)]
pub struct PageOwner {
    /// The pid in the high half and the tid in the low, or 0 while the page is free.
    pub owner: AtomicU64,
    /// The timestamp at which the thread took the page.
    pub stamp: AtomicU64,
    /// The page counts the pairs from `number * PAGE` on. If this is [`PAGE`] or more, it holds the
    /// addresses of the thread's other pages instead.
    pub number: AtomicU32,
    /// Not zero if the ids in `owner` are those of another pid namespace than the recorder's.
    pub is_foreign: AtomicU32,
}

/// Shared memory in which traced threads count their calls.
#[repr(C, align(4096))]
pub struct Counters {
    /// The pages that threads take for themselves.
    pub pages: [Page; PAGES],
    /// A counter for each pair, which threads share if they could get no page.
    pub shared: [AtomicU64; PAIRS],
    /// The owner of each page.
    pub page_owners: [PageOwner; PAGES],
    /// The pairs, by their numbers. Number 0 is never used.
    links: [Link; PAIRS],
    /// The number of the first pair in each bucket, or 0.
    buckets: [AtomicU32; 1 << BUCKET_BITS],
    /// The words of each [`crate::syscalls::CallPlan`].
    pub syscall_plans: [[AtomicU64; 4]; ROWS],
    /// The highest number that a pair has been given.
    pub last_pair: AtomicU32,
    /// The index of the next page to try. The recorder resets it to 0 when it has freed some.
    pub next_page: AtomicU64,
    /// One more than the highest index of a page that has been taken.
    pub pages_used: AtomicU32,
    /// How many calls were not recorded, because their pair could get no number.
    pub missed: AtomicU64,
    /// How many call sites could get no thunk, so that their returns are not seen.
    pub untimed: AtomicU64,
    /// How many times a thread has begun to wait while the script handles its hit.
    pub script_waits_begun: AtomicU32,
    /// A futex with how many of those waits the recorder has ended.
    pub script_waits_served: AtomicU32,
}

impl Counters {
    /// Finds or adds a pair and returns its number, or `None` if the table is full. Two threads may
    /// give one pair two numbers, which does no harm.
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

    /// Returns the pair with that number, or `None` if the number is out of range.
    pub fn pair(&self, number: u32) -> Option<Pair> {
        Some(Pair(self.links.get(number as usize)?.pair.load(Relaxed)))
    }

    /// Gives a free page to a [`PageOwner::owner`]. Returns `None` if none is left to try.
    pub fn take_page(&self, owner: u64) -> Option<(&Page, &PageOwner)> {
        loop {
            let index = usize::try_from(self.next_page.fetch_add(1, Relaxed)).ok()?;
            let (page, page_owner) = self.pages.get(index).zip(self.page_owners.get(index))?;
            if page_owner.owner.compare_exchange(0, owner, Acquire, Relaxed).is_ok() {
                self.pages_used.fetch_max(index as u32 + 1, Relaxed);
                return Some((page, page_owner));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_keeps_its_function_and_each_kind_of_caller() {
        const FUNCTION: u32 = Pair::MAX_FUNCTIONS - 1;
        const MODULE: u32 = Pair::MAX_MODULES - 1;
        let pairs = [Caller::Module(MODULE, u32::MAX), Caller::Tail(7), Caller::Unknown]
            .map(|caller| Pair::new(FUNCTION, caller));
        assert_eq!(pairs.map(Pair::function), [FUNCTION; 3]);
        assert!(matches!(
            pairs.map(Pair::caller),
            [Caller::Module(MODULE, u32::MAX), Caller::Tail(7), Caller::Unknown]
        ));
    }
}
