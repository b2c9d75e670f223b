//! Reports the stacks of calls that may sleep, for a recorder that cannot get them from the kernel.

use super::LockTracker;
use super::real::call_at;
use super::table::Lock;
use tracewright_channel::locks::LockType;
use tracewright_channel::waits::WaitStep;

#[inline(never)]
pub fn call(address: usize, arguments: [usize; 6]) -> usize {
    let Some(tracker) = LockTracker::get() else { return call_at(address, arguments) };
    let function = Lock { address, lock_type: LockType::Futex };
    tracker.report(WaitStep::Call, 0, function, 0);
    let result = call_at(address, arguments);
    tracker.report(WaitStep::Return, 0, function, 0);
    result
}
