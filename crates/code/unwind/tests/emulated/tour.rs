//! One run of the program, checked at each step.

use crate::modules::Modules;
use crate::stub::{Stack, Stub, TRAP};
use crate::target::Target;
use crate::truth::Truth;
use std::collections::{BTreeMap, BTreeSet};
use tracewright_abi::Arch;
use tracewright_testkit::Scratch;
use tracewright_unwind::{End, Frame, Registers, Unwinder};

pub struct Tour {
    /// The steps at which the stack was right, but had a frame marked as a guess.
    pub guessed: usize,
    pub saw_signature: bool,
    /// The steps at which the stack was cut or wrong, and said so. Only on ARM is that allowed.
    lost: usize,
    steps: usize,
    target: &'static Target,
    stub: Stub,
    modules: Modules,
    unwinders: [Unwinder; 2],
    visited: BTreeSet<u64>,
    /// A loop comes to the same stacks again and again.
    checked: BTreeSet<Vec<u64>>,
    /// The loader's functions, each of which is stepped through once.
    called: BTreeSet<u64>,
    previous_depth: usize,
    failures: BTreeMap<u64, (usize, String)>,
}

impl Tour {
    pub fn take(target: &'static Target, flags: &str) -> Self {
        let scratch = Scratch::new();
        let triple = target.triple;
        scratch.sh(&format!(
            "{triple}-gcc {flags} -pthread -Wl,-z,lazy $PROGRAMS/oracle/portable.c -o tour"
        ));
        let stub = Stub::start(target, &scratch, "tour");
        let mut tour = Self {
            guessed: 0,
            saw_signature: false,
            lost: 0,
            steps: 0,
            target,
            modules: Modules::at_start(target, &stub),
            stub,
            unwinders: [Unwinder::new(), Unwinder::without_tiny_rules()],
            visited: BTreeSet::new(),
            checked: BTreeSet::new(),
            called: BTreeSet::new(),
            previous_depth: 0,
            failures: BTreeMap::new(),
        };
        tour.stub.run_to(&[tour.modules.range("_start").start]);
        tour.modules.refresh(target, &tour.stub);
        let last = tour.modules.range("start_a_thread");
        tour.step_until(Truth::new(target, &[]), |_, pc| last.contains(&pc));
        tour.assert_right();
        tour.follow_thread();
        tour.assert_right();

        assert!(tour.modules.all.iter().all(|module| module.table.damage().is_none()));
        for name in
            ["tail_call", "with_alloca", "variadic", "handler", "handler_with_info", "thread"]
        {
            tour.assert_visited(name);
        }
        tour
    }

    fn follow_thread(&mut self) {
        // Past the global entry point, which a call may skip.
        let local_entry = if self.target.arch == Arch::Ppc64Le { 8 } else { 0 };
        self.stub.run_to(&[self.modules.range("thread").start + local_entry]);
        let [(end, frames), _] = self.unwind(&self.stub.registers());
        // Below it are `start_thread` and `clone`.
        assert!(end == End::Complete && frames.len() == 3, "{end:?} after\n{}", self.list(&frames));
        self.step_until(Truth::new(self.target, &frames), |truth, _| truth.depth() < 2);
    }

    fn step_until(&mut self, mut truth: Truth, is_done: impl Fn(&Truth, u64) -> bool) {
        let mut now = self.stub.registers();
        let mut limit = 0..20_000;
        while !is_done(&truth, now.pc().0) {
            let expected = truth.stack(&now);
            if self.checked.insert(expected.iter().map(|it| it.address.0).collect()) {
                self.check(&now, &expected);
            }
            assert!(limit.next().is_some(), "the program is stuck at\n{}", self.list(&expected));
            let signal = self.advance(&now, &expected, &truth);
            let mut before = std::mem::replace(&mut now, self.stub.registers());
            truth.follow(&self.stub, &before, &now);
            if signal != TRAP {
                assert_eq!(self.stub.step(Some(signal)), TRAP);
                before = std::mem::replace(&mut now, self.stub.registers());
                truth.enter_handler(&before, &now);
                self.modules.add_trampoline(self.target.arch, &self.stub, truth.link(&now));
            }
            self.saw_signature |= now.get(self.target.link).unwrap() >> 48 != 0;
        }
    }

    /// Takes one step, or more where steps are impossible or a waste. Gives the stop's signal.
    fn advance(&mut self, now: &Registers, stack: &[Frame], truth: &Truth) -> u8 {
        let pc = now.pc().0;
        let is_loaders_own =
            stack.len() > 1 && stack[..2].iter().all(|it| self.modules.is_in_loader(it.address.0));
        if is_loaders_own
            && stack[1].address.0 == truth.link(now)
            && self.previous_depth < stack.len()
            && !self.called.insert(pc)
        {
            self.stub.run_to(&[truth.link(now)]);
        } else if self.target.arch == Arch::Ppc64Le
            && let Some(ends) = self.modules.ends_of_reservation(pc)
        {
            self.stub.run_to(&ends);
        } else {
            self.previous_depth = stack.len();
            return self.stub.step(None);
        }
        TRAP
    }

    fn unwind(&mut self, now: &Registers) -> [(End, Vec<Frame>); 2] {
        let stack = Stack { stub: &self.stub, sp: now.sp().unwrap().0, blocks: Default::default() };
        self.unwinders.each_mut().map(|unwinder| {
            let mut frames = Vec::new();
            (unwinder.unwind(now.clone(), &stack, &self.modules, &mut frames), frames)
        })
    }

    fn check(&mut self, now: &Registers, expected: &[Frame]) {
        self.steps += 1;
        self.visited.insert(now.pc().0);
        let results = self.unwind(now);
        self.guessed += usize::from(results[0].1.iter().any(|it| it.guessed));
        assert_eq!(results[0], results[1], "tiny rules differ at\n{}", self.list(expected));
        let [(end, mut frames), _] = results;
        frames.iter_mut().for_each(|frame| frame.sp = 0);
        let sure = frames.iter().take_while(|it| !it.guessed).count();
        let admits_doubt = sure < frames.len() || end != End::Complete;
        if self.target.arch == Arch::Arm
            && admits_doubt
            && expected.starts_with(&frames[..sure])
            && frames.len() != expected.len()
        {
            self.lost += 1;
        } else {
            let unmarked = frames.iter().map(|&it| Frame { guessed: false, ..it });
            if (end != End::Complete || !unmarked.eq(expected.iter().copied()))
                && !self.failures.contains_key(&now.pc().0)
            {
                let text = format!(
                    "{end:?} after\n{}but the stack is\n{}",
                    self.list(&frames),
                    self.list(expected)
                );
                self.failures.insert(now.pc().0, (self.steps, text));
            }
        }
    }

    fn list(&self, frames: &[Frame]) -> String {
        let line = |it: &Frame| {
            let doubt = if it.guessed { " (guessed)" } else { "" };
            format!("  {}{doubt}\n", self.modules.describe(it.address.0))
        };
        frames.iter().map(line).collect()
    }

    fn assert_right(&self) {
        let mut failures: Vec<_> = self.failures.values().collect();
        failures.sort();
        let shown: String = failures.iter().take(6).map(|(_, text)| text.as_str()).collect();
        assert!(failures.is_empty(), "wrong at {} addresses:\n{shown}", failures.len());
    }

    pub fn assert_visited(&self, name: &str) {
        assert!(self.visited.range(self.modules.range(name)).next().is_some(), "never ran {name}");
    }

    pub fn assert_guessed_at_most(&self, percent: usize) {
        let Self { guessed, lost, steps, .. } = *self;
        assert!(lost * 200 <= steps, "{lost} of {steps} were lost");
        assert!(guessed * 100 <= steps * percent, "{guessed} of {steps} were guessed");
    }
}
