//! Single-steps a real program, unwinds at every instruction, and compares with the true stack.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod modules;
mod tracee;
mod truth;

use modules::{Modules, WithoutCode};
use std::collections::BTreeSet;
use tracee::Tracee;
use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_testkit::Scratch;
use tracewright_unwind::{AddressSpace, End, Frame, Registers, StackCopy, Unwinder};
use truth::{Instruction, Truth};

#[test]
fn gcc_and_mold() {
    Tour::take("gcc -O2 -fuse-ld=mold", Start::Program);
}

#[test]
fn clang_and_lld() {
    Tour::take("clang -O2 -fuse-ld=lld", Start::Program);
}

#[test]
fn lld_with_branch_tracking_stubs() {
    Tour::take("gcc -Os -fuse-ld=lld -fcf-protection -no-pie -Wl,-z,force-ibt", Start::Program)
        .assert_visited(&[".plt.sec"]);
}

#[test]
fn own_code_only_in_debug_frame() {
    let tour = Tour::take("gcc -O2 -g -fno-asynchronous-unwind-tables", Start::Program);
    assert!(tour.section_headers.contains(".debug_frame"));
}

#[test]
fn static_without_eh_frame_hdr() {
    let tour = Tour::take("gcc -O2 -static -Wl,--no-eh-frame-hdr", Start::Loader);
    assert!(!tour.section_headers.contains(".eh_frame_hdr"));
}

#[test]
fn own_code_and_assembly_with_no_tables() {
    let options = "gcc -O2 -fno-asynchronous-unwind-tables -DSIZE=4";
    Tour::through(&format!("{options} -DGMP $PROGRAMS/runtimes/libraries.c -lgmp"), Start::Main);
}

#[test]
fn static_musl() {
    Tour::through("musl-gcc -O2 -static -DSIZE=4 $PROGRAMS/runtimes/libraries.c", Start::Loader);
}

#[derive(PartialEq)]
enum Start {
    Loader,
    Program,
    /// The frames outside `main` are taken from the unwinder.
    Main,
}

#[derive(Default)]
struct Tour {
    modules: Modules,
    visited: BTreeSet<u64>,
    section_headers: String,
    failures: Vec<String>,
    /// Its code may lack tables. A stack may then be cut, and be wrong from a marked guess on.
    allows_doubt: bool,
    steps: usize,
    /// The steps at which the stack was not the true one.
    doubtful_steps: usize,
}

impl Tour {
    fn take(compiler: &str, start: Start) -> Self {
        let scratch = Scratch::new();
        let sources = "$PROGRAMS/oracle/tour.c $PROGRAMS/lock-stub/stub.S";
        let script = format!("{compiler} -pthread -Wl,-z,lazy {sources} -o tour; readelf -SW tour");
        let mut tour = Self { section_headers: scratch.sh(&script).stdout, ..Self::default() };
        let truth = tour.run(&scratch, start);
        assert!(truth.has_visited_trampoline(|address| tour.visited.contains(&address)));
        tour.assert_visited(&["saves_registers", "realigned", "with_alloca", "handler", "finish"]);
        tour.assert_visited(&["unlock_stub", "unlock_wake", "vfork", "pthread_create", ".plt"]);
        tour.assert_visited(&["__vdso_clock_gettime", "__do_global_dtors_aux", "_fini"]);
        if tour.section_headers.contains(".interp") {
            // Only a lazy call passes through the first PLT entry, which leads to the resolver.
            let header = tour.modules.ranges(".plt").next().unwrap().start;
            assert!(tour.visited.contains(&header), "the lazy resolver did not run");
        }
        tour
    }

    /// Steps through a program that `build` makes, some of whose code has no tables.
    fn through(build: &str, start: Start) {
        let scratch = Scratch::new();
        scratch.sh(&format!("{build} -Wl,-z,now -o tour"));
        let mut tour = Self { allows_doubt: true, ..Self::default() };
        tour.run(&scratch, start);
        let Self { steps, doubtful_steps, .. } = tour;
        assert!(
            steps > 1000 && 100 * doubtful_steps <= steps,
            "{doubtful_steps} of {steps} are not right"
        );
    }

    fn run(&mut self, scratch: &Scratch, start: Start) -> Truth {
        let tracee = Tracee::start(&scratch.path("tour"));
        self.modules.refresh(&tracee);
        if start != Start::Loader {
            let function = if start == Start::Main { "main" } else { "_start" };
            tracee.run_to(self.modules.ranges(function).next().unwrap().start);
            self.modules.refresh(&tracee);
        }
        let mut truth = Truth::new(&self.modules);
        let (_, frames) = unwind(
            &mut Unwinder::new(),
            &tracee,
            &tracee.registers(),
            &self.modules,
            &self.modules,
        );
        truth.start_below(if start == Start::Main { &frames[1..] } else { &[] });
        self.step_to_exit(&tracee, &mut truth);

        let count = self.failures.len();
        let shown = &self.failures[..self.failures.len().min(8)];
        assert!(count == 0, "wrong at {count} addresses:\n{}", shown.join("\n"));
        assert!(self.modules.all.iter().all(|module| module.table.damage().is_none()));
        truth
    }

    fn step_to_exit(&mut self, tracee: &Tracee, truth: &mut Truth) {
        truth.see_modules(&self.modules);
        let mut unwinders = [Unwinder::new(), Unwinder::without_tiny_rules()];
        let mut now = tracee.registers();
        loop {
            if !truth.is_switching {
                let failure = self.check(tracee, &now, &truth.stack(now.rip), &mut unwinders).err();
                let is_new = self.visited.insert(now.rip);
                self.failures.extend(failure.filter(|_| is_new || self.failures.is_empty()));
            }
            let before = now;
            let instruction = Instruction::at(tracee, now.rip);
            match tracee.step(0) {
                None => return,
                Some(libc::SIGTRAP) => {
                    now = tracee.registers();
                    truth.follow(tracee, instruction, &before, now.rip);
                }
                // A signal stops the tracee before the instruction runs.
                Some(libc::SIGCHLD) => {}
                Some(libc::SIGUSR1) => {
                    assert_eq!(tracee.step(libc::SIGUSR1), Some(libc::SIGTRAP));
                    truth.enter_handler(tracee, before.rip);
                    now = tracee.registers();
                }
                Some(signal) => panic!("signal {signal} at {}", self.modules.describe(now.rip)),
            }
            if instruction == Instruction::Syscall && before.rax == libc::SYS_mmap as u64 {
                self.modules.refresh(tracee);
                truth.see_modules(&self.modules);
            }
        }
    }

    fn check(
        &mut self,
        tracee: &Tracee,
        now: &libc::user_regs_struct,
        expected: &[Frame],
        unwinders: &mut [Unwinder],
    ) -> Result<(), String> {
        let modules = &self.modules;
        let report = |end: End, frames: &[Frame]| {
            let list = |frames: &[Frame]| -> String {
                let line = |it: &Frame| format!("  {} {it:?}\n", modules.describe(it.address.0));
                frames.iter().map(line).collect()
            };
            Err(format!("{end:?} after\n{}but the stack is\n{}", list(frames), list(expected)))
        };
        let admits_doubt = |end: End, frames: &[Frame]| {
            let sure = frames.iter().take_while(|frame| !frame.guessed).count();
            (end != End::Complete || sure < frames.len()) && expected.starts_with(&frames[..sure])
        };
        for unwinder in &mut *unwinders {
            let (end, frames) = unwind(unwinder, tracee, now, modules, modules);
            let is_excused = self.allows_doubt && admits_doubt(end, &frames);
            if (end != End::Complete || frames != expected) && !is_excused {
                return report(end, &frames);
            }
            let unmarked = frames.iter().map(|&frame| Frame { guessed: false, ..frame });
            self.steps += 1;
            self.doubtful_steps += usize::from(!unmarked.eq(expected.iter().copied()));
        }

        // Code with no table cannot be unwound without its bytes, but then the result has to say so.
        let (end, frames) = unwind(&mut unwinders[0], tracee, now, modules, &WithoutCode(modules));
        if frames == expected || admits_doubt(end, &frames) {
            return Ok(());
        }
        report(end, &frames)
    }

    fn assert_visited(&self, names: &[&str]) {
        for name in names {
            let mut ranges = self.modules.ranges(name);
            assert!(ranges.any(|it| self.visited.range(it).next().is_some()), "never ran {name}");
        }
    }
}

/// Unwinds a copy of the stack, as the kernel would take it. The frames' stack pointers are left out.
fn unwind(
    unwinder: &mut Unwinder,
    tracee: &Tracee,
    r: &libc::user_regs_struct,
    modules: &Modules,
    space: &impl AddressSpace,
) -> (End, Vec<Frame>) {
    let mut registers = Registers::new(Arch::X86_64, RuntimeAddress(r.rip));
    let low = [r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp];
    let high = [r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15];
    (0..).zip(low.into_iter().chain(high)).for_each(|(number, value)| registers.set(number, value));
    let mut bytes = vec![0; (modules.stack_end - r.rsp) as usize];
    tracee.read(r.rsp, &mut bytes);
    let copy = StackCopy { start: RuntimeAddress(r.rsp), bytes: &bytes };
    let mut frames = Vec::new();
    let end = unwinder.unwind(registers, &copy, space, &mut frames);
    frames.iter_mut().for_each(|frame| frame.sp = 0);
    (end, frames)
}

mod long_tier {
    use super::*;

    #[test]
    fn the_assembly_of_gmp() {
        Tour::through("gcc -O2 -DSIZE=60 -DGMP $PROGRAMS/runtimes/libraries.c -lgmp", Start::Main);
    }

    #[test]
    fn the_assembly_of_openblas() {
        let build = "gcc -O2 -DSIZE=60 -DOPENBLAS $PROGRAMS/runtimes/libraries.c -lopenblas";
        Tour::through(build, Start::Main);
    }

    #[test]
    fn gcc_and_bfd_from_the_first_instruction_of_the_loader() {
        let tour = Tour::take("gcc -O2 -fuse-ld=bfd", Start::Loader);
        tour.assert_visited(&["_init", "frame_dummy", "_dl_allocate_tls_init", "_dl_debug_state"]);
    }
}
