//! The stacks that the kernel takes at switches and at system calls. It walks one if it has the rules, and otherwise sends
//! a copy, from which it is taught them.

use crate::walk_check::{self, WalkCheck};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use tracewright_ingest::{Converter, UserState};
use tracewright_recording::{StackEnd, StackId, Writer};
use tracewright_uprobe::WalkRules;

/// At this many, the stacks that have been copied are forgotten.
const MAX_COUNTED: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct SwitchStack {
    pub id: StackId,
    /// It is false for a copy that was cut, and for a walk by stale rules.
    is_whole: bool,
}

pub struct KernelStacks {
    walker: Option<Rc<WalkRules>>,
    /// How often each stack of each process has come as a copy.
    copies: FxHashMap<(u32, StackId), u32>,
    /// The processes whose stacks are always copied, since their rules have gone stale.
    replacing_code: FxHashSet<u32>,
    /// It is `None` unless each walk comes with its copy.
    check: Option<WalkCheck>,
}

impl KernelStacks {
    pub fn new(walker: Option<Rc<WalkRules>>) -> Self {
        let check = walk_check::is_wanted().then(WalkCheck::default);
        Self { walker, copies: FxHashMap::default(), replacing_code: FxHashSet::default(), check }
    }

    /// `earlier` is the stack that has come for the same switch already, if any has.
    pub fn intern(
        &mut self,
        pid: u32,
        user: &UserState,
        earlier: Option<SwitchStack>,
        converter: &mut Converter,
    ) -> SwitchStack {
        let stack = if let UserState::Walked(_) = user.native() {
            let walked = converter.walked_stack(pid, user);
            if walked.is_none() {
                self.stop_walking(pid);
            }
            let id = walked.unwrap_or(StackId::empty(StackEnd::NotRecorded));
            SwitchStack { id, is_whole: walked.is_some() }
        } else {
            let id = converter.stack(pid, user, false, |_| {});
            self.teach(pid, user, id, converter);
            let is_cut = matches!(user.native(), UserState::Copy { hit_limit: true, .. })
                || (self.check.is_some() && converter.stack_end(pid, user) != StackEnd::Complete);
            SwitchStack { id, is_whole: !is_cut }
        };
        if let Some((check, earlier)) = self.check.as_mut().zip(earlier)
            && earlier.is_whole
            && stack.is_whole
        {
            check.compare(earlier.id, stack.id);
        }
        stack
    }

    /// Teaching costs more than unwinding, so a stack that comes once is not worth it. One that keeps
    /// coming has lost a rule or can have none, and is tried ever more seldom.
    fn teach(&mut self, pid: u32, user: &UserState, stack: StackId, converter: &mut Converter) {
        let walker = self.walker.as_ref().filter(|_| !self.replacing_code.contains(&pid));
        let Some(walker) = walker else { return };
        if self.copies.len() >= MAX_COUNTED {
            self.copies.clear();
        }
        let copies = self.copies.entry((pid, stack)).or_default();
        *copies = copies.wrapping_add(1);
        if *copies > 1 && copies.is_power_of_two() {
            let rules = converter.rules(pid, user, false).unwrap_or_default();
            rules.into_iter().for_each(|(key, rule)| walker.teach(pid, key, rule));
        }
    }

    /// The process has put other code in the place of some that has rules, which has cost a stack.
    fn stop_walking(&mut self, pid: u32) {
        if self.replacing_code.insert(pid) {
            self.copies.clear();
            self.walker.iter().for_each(|walker| walker.forget());
        }
    }

    pub fn finish(&self, writer: &mut Writer) {
        let outcome = self.check.as_ref().and_then(|it| it.outcome("walked stacks of switches"));
        outcome.into_iter().for_each(|warning| writer.warn(warning));
    }
}
