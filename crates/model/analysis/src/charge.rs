//! The one place where records become charges. Whatever adds up stacks reads only charges.

use crate::critical::PathState;
use rustc_hash::FxHashSet;
use tracewright_recording::{
    Allocation, Body, CounterId, Info, LockId, LockKind, Pool, Record, Recording, StackEnd,
    StackId, State, Thread, Wait,
};
use tracewright_schema::{EventKind, EventType};

/// What a charge is for. A metric adds up one or more kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChargeKind {
    /// The CPU time that a sample stands for.
    Sample,
    /// Time asleep.
    Sleep,
    /// Time spent ready to run, without a CPU.
    Preemption,
    /// The sum of a thread's running time that samples missed.
    Unsampled,
    /// Time spent waiting for a lock that another thread held, at the waiter's stack.
    Wait,
    /// Time spent waiting for work, as on a condition variable, or on a futex of unknown purpose.
    IdleWait,
    /// One holder's share of a [`Self::Wait`], at the holder's stack.
    Blame,
    /// One firing of a tracepoint, or one entry of a span.
    Event,
    /// One call of a hooked function.
    Call,
    /// Time inside a system call.
    Syscall,
    /// The bytes of a new block.
    Allocated,
    /// The block itself, as a count.
    Allocation,
    /// The bytes of a block that is live at its process's peak.
    Peak,
    /// Those of one that is live at the selection's end.
    Live,
    /// Those of one that is never freed.
    Leaked,
    /// Those of an own mapping that is there when its process has the most of them.
    Mapped,
    /// Time on the critical path, in that state.
    Critical(PathState),
    /// The occurrences that a sample of this counter stands for.
    Counter(CounterId),
}

impl ChargeKind {
    /// The kinds that any recording may have.
    const FIXED: &[Self] = &[
        Self::Sample,
        Self::Sleep,
        Self::Preemption,
        Self::Unsampled,
        Self::Wait,
        Self::IdleWait,
        Self::Blame,
        Self::Event,
        Self::Call,
        Self::Syscall,
        Self::Allocated,
        Self::Allocation,
        Self::Peak,
        Self::Live,
        Self::Leaked,
        Self::Mapped,
        Self::Critical(PathState::Running),
        Self::Critical(PathState::Sleeping),
        Self::Critical(PathState::Preempted),
        Self::Critical(PathState::Unknown),
    ];

    /// Every kind that the recording may have, in the order of [`Self::index`].
    pub fn all_in(info: &Info) -> Vec<Self> {
        let counters = info.each_counter().map(|(id, _)| Self::Counter(id));
        Self::FIXED.iter().copied().chain(counters).collect()
    }

    /// A small number of its own.
    #[inline(always)]
    pub fn index(self) -> usize {
        match self {
            Self::Sample => 0,
            Self::Sleep => 1,
            Self::Preemption => 2,
            Self::Unsampled => 3,
            Self::Wait => 4,
            Self::IdleWait => 5,
            Self::Blame => 6,
            Self::Event => 7,
            Self::Call => 8,
            Self::Syscall => 9,
            Self::Allocated => 10,
            Self::Allocation => 11,
            Self::Peak => 12,
            Self::Live => 13,
            Self::Leaked => 14,
            Self::Mapped => 15,
            Self::Critical(state) => 16 + state as usize,
            Self::Counter(id) => Self::FIXED.len() + usize::from(id.0),
        }
    }

    /// Whether such charges come from samples.
    pub fn is_sampled(self) -> bool {
        matches!(self, Self::Sample | Self::Counter(_))
    }

    /// Whether such charges are pieces of the critical path, which shows only at a pass's end.
    pub fn is_critical(self) -> bool {
        matches!(self, Self::Critical(_))
    }

    /// Whether such charges are about memory.
    pub fn is_of_memory(self) -> bool {
        matches!(self, Self::Allocated | Self::Allocation) || self.is_level()
    }

    /// Whether such charges say what was there at one moment, which shows only at a pass's end.
    pub fn is_level(self) -> bool {
        matches!(self, Self::Peak | Self::Live | Self::Leaked | Self::Mapped)
    }

    /// A name for such charges, by which the page finds their table. It is the same in any recording.
    pub fn name(self, info: &Info) -> String {
        let fixed = match self {
            Self::Counter(id) => return format!("counter:{}", info.counter_name(id)),
            Self::Critical(state) => return format!("critical:{}", state.name()),
            Self::Sample => "samples",
            Self::Sleep => "sleeps",
            Self::Preemption => "preemptions",
            Self::Unsampled => "unsampled",
            Self::Wait => "waits",
            Self::IdleWait => "idleWaits",
            Self::Blame => "blame",
            Self::Event => "eventStacks",
            Self::Call => "callStacks",
            Self::Syscall => "syscalls",
            Self::Allocated => "allocated",
            Self::Allocation => "allocations",
            Self::Peak => "peak",
            Self::Live => "live",
            Self::Leaked => "leaked",
            Self::Mapped => "mapped",
        };
        fixed.into()
    }

    /// What several such charges are called, as in "12 lock waits".
    pub fn noun(self) -> &'static str {
        match self {
            Self::Sample => "samples",
            Self::Sleep => "sleeps",
            Self::Preemption => "waits for a CPU",
            Self::Unsampled => "sums of unsampled time",
            Self::Wait => "lock waits",
            Self::IdleWait => "idle waits",
            Self::Blame => "holders' shares of waits",
            Self::Event => "stacks of events",
            Self::Call => "stacks of calls",
            Self::Syscall => "stacks of system calls",
            Self::Allocated | Self::Allocation => "allocations",
            Self::Peak | Self::Live | Self::Leaked => "live blocks",
            Self::Mapped => "mappings",
            Self::Critical(_) => "pieces of the critical path",
            Self::Counter(_) => "samples of a counter",
        }
    }

    /// Whether such a charge says when it happened. A selection by time leaves out the others.
    pub fn has_time(self) -> bool {
        self != Self::Unsampled
    }
}

/// A set of [`ChargeKind`]s, which is cheap enough to test for every record.
#[derive(Clone, Copy)]
pub(crate) struct ChargeKinds(u64);

impl ChargeKinds {
    pub const ALL: Self = Self(u64::MAX);

    pub fn of(kinds: &[ChargeKind]) -> Self {
        Self(kinds.iter().fold(0, |bits, &kind| bits | 1 << kind.index()))
    }

    #[inline(always)]
    pub fn has(self, kind: ChargeKind) -> bool {
        self.0 & 1 << kind.index() != 0
    }
}

/// The lock that a charge is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LockKey {
    /// Its definition in the recording.
    pub id: LockId,
    /// What the wait was for. For a futex, that follows from the waiter's stack.
    pub kind: LockKind,
}

/// A value at a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    /// What the value measures.
    pub kind: ChargeKind,
    /// The thread that it happened on, which is what selectors look at.
    pub thread: Thread,
    /// What the stack belongs to. That is `thread`, except for blame, where it is the holder.
    /// `None` if the holder is unknown or stands for several threads.
    pub owner: Option<Thread>,
    /// `None` if the record was made without a stack.
    pub stack: Option<StackId>,
    /// The amount, in the unit of the metrics that add up this kind.
    pub value: u64,
    /// How many occurrences it stands for.
    pub count: u64,
    /// When it began. That is `end` for something instant.
    pub start: u64,
    /// When it ended.
    pub end: u64,
    /// The lock that was waited for. `None` for anything but waits and blame.
    pub lock: Option<LockKey>,
}

impl Charge {
    /// One occurrence that takes no time.
    #[inline(always)]
    pub(crate) fn instant(
        kind: ChargeKind,
        thread: Thread,
        stack: Option<StackId>,
        value: u64,
        time: u64,
    ) -> Self {
        Self {
            kind,
            thread,
            owner: Some(thread),
            stack,
            value,
            count: 1,
            start: time,
            end: time,
            lock: None,
        }
    }
}

/// One holder's share of a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blame {
    /// `None` if the holder is unknown or stands for several threads.
    pub tid: Option<u32>,
    /// Where it held the lock. The stack is empty if that is not known.
    pub stack: StackId,
    /// The part of the wait that it caused, in nanoseconds.
    pub time: u64,
}

/// Shares a wait out among its holders. The shares add up to the wait even if no holder is known.
pub fn blame(wait: &Wait) -> impl Iterator<Item = Blame> {
    let no_stack = StackId::empty(StackEnd::NotRecorded);
    let known = wait.blame().map(move |(holder, time)| Blame {
        tid: holder.thread(),
        stack: holder.stack.unwrap_or(no_stack),
        time,
    });
    let unknown = Blame { tid: None, stack: no_stack, time: wait.duration };
    known.chain(wait.blame().next().is_none().then_some(unknown))
}

/// The hooked functions whose calls have a record each, by module and name. The counts of such a
/// function come under an event type of their own.
#[derive(Default)]
pub(crate) struct RecordedFunctions<'a>(FxHashSet<(Option<&'a str>, &'a str)>);

impl<'a> RecordedFunctions<'a> {
    pub fn of(recording: &'a Recording) -> Self {
        let counts = recording.counts().map_or(&[][..], |counts| &counts.events);
        let has_records = |index: usize| counts.get(index).is_some_and(|&(records, _)| records > 0);
        let types = recording.definitions.event_types.iter().enumerate();
        let recorded = types.filter(|&(index, function)| match function.kind {
            EventKind::Call => true,
            EventKind::Entry => has_records(index),
            EventKind::Event | EventKind::Span | EventKind::Syscall => false,
        });
        Self(recorded.map(|(_, it)| (it.module.as_deref(), it.name.as_str())).collect())
    }

    fn has(&self, function: &EventType) -> bool {
        self.0.contains(&(function.module.as_deref(), function.name.as_str()))
    }
}

/// Gives `add` each of the record's charges that is of a wanted kind, other than levels. A wait needs `wait_kind`.
#[inline(always)]
pub(crate) fn charge_record(
    Recording { definitions, info, .. }: &Recording,
    recorded: &RecordedFunctions,
    record: &Record,
    wait_kind: Option<LockKind>,
    wanted: ChargeKinds,
    mut add: impl FnMut(Charge),
) {
    let instant =
        |kind, stack, value| Charge::instant(kind, record.thread, stack, value, record.time);
    let lasting = |kind, stack, duration| Charge {
        start: record.time.saturating_sub(duration),
        ..instant(kind, Some(stack), duration)
    };
    let mut offer = |charge: Charge| {
        if wanted.has(charge.kind) {
            add(charge);
        }
    };
    match record.body {
        Body::Sample { stack, counted, .. } => {
            if let Some(time) = record.body.cpu_time() {
                offer(instant(ChargeKind::Sample, Some(stack), time));
            }
            if let Some(counted) = counted {
                offer(instant(ChargeKind::Counter(counted.counter), Some(stack), counted.count));
            }
        }
        Body::Event { event_type, stack, .. }
            if wanted.has(ChargeKind::Event) || wanted.has(ChargeKind::Call) =>
        {
            let is_call = definitions.event_type(event_type).is_call();
            offer(instant(if is_call { ChargeKind::Call } else { ChargeKind::Event }, stack, 1));
        }
        Body::Syscall(call) if let Some(duration) = call.duration() => {
            let start = record.time.saturating_sub(duration);
            offer(Charge { start, ..instant(ChargeKind::Syscall, call.stack, duration) });
        }
        Body::Allocation(Allocation { block, stack, is_carried: false })
            if block.pool == Pool::Heap =>
        {
            offer(instant(ChargeKind::Allocated, Some(stack), info.bytes_of(block)));
            offer(instant(ChargeKind::Allocation, Some(stack), info.blocks_of(block, record.time)));
        }
        Body::Calls { pair, count } => {
            // A function that was also recorded has an event for each call, which is charged above.
            let function = definitions.pairs[pair.0 as usize].function;
            if wanted.has(ChargeKind::Call) && !recorded.has(definitions.event_type(function)) {
                offer(Charge { count, ..instant(ChargeKind::Call, None, count) });
            }
        }
        Body::StateInterval { state, duration, stack, .. } => {
            let kind = match state {
                State::Sleeping => ChargeKind::Sleep,
                State::Preempted => ChargeKind::Preemption,
                State::Unsampled => ChargeKind::Unsampled,
            };
            offer(lasting(kind, stack, duration));
        }
        Body::Wait(wait) => {
            let is_contention = wait_kind.is_some_and(LockKind::is_contention);
            let kind = if is_contention { ChargeKind::Wait } else { ChargeKind::IdleWait };
            let lock = wait_kind.map(|kind| LockKey { id: wait.lock, kind });
            let waiting = Charge { lock, ..lasting(kind, wait.stack, wait.duration) };
            offer(waiting);
            if is_contention && wanted.has(ChargeKind::Blame) {
                for share in blame(&wait) {
                    offer(Charge {
                        kind: ChargeKind::Blame,
                        owner: share.tid.map(|tid| Thread { tid, ..record.thread }),
                        stack: Some(share.stack),
                        value: share.time,
                        ..waiting
                    });
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{MAIN, WORKER, record, wait};
    use tracewright_recording::{Holder, Holders};

    const WAITING: StackId = StackId(100);
    const HOLDING: StackId = StackId(101);

    fn charges(body: Body, wait_kind: Option<LockKind>, wanted: &[ChargeKind]) -> Vec<Charge> {
        let mut charges = Vec::new();
        let wanted = ChargeKinds::of(wanted);
        let record = record(1000, MAIN, body);
        let recording = Recording::default();
        let recorded = RecordedFunctions::of(&recording);
        charge_record(&recording, &recorded, &record, wait_kind, wanted, |it| charges.push(it));
        charges
    }

    #[test]
    fn the_list_of_kinds_can_be_indexed_by_kind() {
        let info = Info { counters: vec![<_>::default(); 2], ..Info::default() };
        for (index, kind) in ChargeKind::all_in(&info).into_iter().enumerate() {
            assert_eq!(kind.index(), index);
        }
    }

    #[test]
    fn a_sleep_spans_the_time_before_its_record_and_is_charged_only_if_wanted() {
        let sleep = Body::StateInterval {
            state: State::Sleeping,
            duration: 300,
            stack: WAITING,
            waker: None,
        };
        let [charge] = charges(sleep, None, ChargeKind::FIXED)[..] else {
            panic!("not one charge")
        };
        assert_eq!((charge.kind, charge.value), (ChargeKind::Sleep, 300));
        assert_eq!(charge.start..charge.end, 700..1000);
        assert_eq!(charges(sleep, None, &[ChargeKind::Sample]), []);
    }

    #[test]
    fn blame_is_on_the_waiters_thread_at_the_holders_stacks() {
        let one = Holder { tid: WORKER.tid, stack: Some(HOLDING) };
        let several = Holder { tid: Holder::SEVERAL, stack: None };
        let mut buffer = Vec::new();
        let holders = Holders::pack(&[(one, 2), (several, 1)], &mut buffer);
        let body = Body::Wait(wait(100, WAITING, holders));
        let blamed = charges(body, Some(LockKind::Mutex), &[ChargeKind::Blame]);
        assert!(blamed.iter().all(|charge| charge.thread == MAIN));
        let shares: Vec<_> = blamed.iter().map(|it| (it.owner, it.stack, it.value)).collect();
        let no_stack = Some(StackId::empty(StackEnd::NotRecorded));
        assert_eq!(shares, [(Some(WORKER), Some(HOLDING), 66), (None, no_stack, 34)]);
    }

    #[test]
    fn a_wait_with_no_known_holder_is_still_blamed_in_full() {
        let shares: Vec<_> = blame(&wait(100, WAITING, Holders::default())).collect();
        let stack = StackId::empty(StackEnd::NotRecorded);
        assert_eq!(shares, [Blame { tid: None, stack, time: 100 }]);
    }

    #[test]
    fn a_wait_that_may_be_idle_blames_nobody() {
        for kind in [LockKind::Condition, LockKind::Futex] {
            let body = Body::Wait(wait(100, WAITING, Holders::default()));
            let found = charges(body, Some(kind), ChargeKind::FIXED);
            assert_eq!(found.iter().map(|it| it.kind).collect::<Vec<_>>(), [ChargeKind::IdleWait]);
        }
    }
}
