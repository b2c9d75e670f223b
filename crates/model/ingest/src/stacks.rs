//! From a sample's raw state to an interned stack that says why it ends.

use crate::address_space::AddressSpace;
use crate::chains;
use crate::detours::WithDetours;
use crate::live_memory::LiveMemory;
use crate::modules::Modules;
use crate::processes::Process;
use crate::python::{NativeStack, PythonStacks};
use crate::registers::{self, SampledRegisters};
use crate::stack_memory::{Copies, WithLive};
use crate::walked_stacks::WalkedStacks;
use crate::{ModuleFile, Sample, UserState};
use std::rc::Rc;
use tracewright_abi::{Arch, LoadBias, RuntimeAddress};
use tracewright_channel::rules::{Key, KnownFrame, Rule};
use tracewright_recording::{Frame, FrameId, StackEnd, StackId, Writer};
use tracewright_unwind::{End, Frame as RawFrame, Memory, Registers, StackCopy, Unwinder};

/// How far above its copy an address can be and still be taken for the same stack.
const MAX_FRAME_SIZE: u64 = 1 << 30;

/// The previous user stack, outermost first. The next one mostly starts the same way, and that
/// part needs no lookups.
#[derive(Default)]
struct Previous {
    space: Rc<AddressSpace>,
    end: Option<StackEnd>,
    frames: Vec<(RawFrame, FrameId, StackId)>,
    /// The index of the first that is in generated code, which may have been replaced since.
    first_generated: usize,
}

/// Where in its thread a stack was taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Taken {
    /// Wherever the thread was stopped. The kernel may have cut the copy short.
    Anywhere,
    /// In a call of the agent's, with the registers from after that.
    InCall,
    /// At an instruction that the user has chosen.
    AtProbe,
}

/// An unwound stack that can still be edited, before it is interned.
pub struct StackEditor<'a> {
    frames: &'a mut Vec<RawFrame>,
    arch: Arch,
    space: &'a AddressSpace,
    unwinder: &'a mut Unwinder,
}

impl StackEditor<'_> {
    /// The frames' addresses, innermost first.
    pub fn addresses(&self) -> impl Iterator<Item = RuntimeAddress> {
        self.frames.iter().map(|frame| frame.address)
    }

    /// Adds a frame, with `depth` frames inside it.
    pub fn insert(&mut self, depth: usize, address: RuntimeAddress, is_return_address: bool) {
        self.frames.insert(depth, RawFrame::new(address, is_return_address));
    }

    /// As [`Unwinder::frame_address`].
    pub fn frame_address(&mut self, call_site: [u64; 3]) -> Option<u64> {
        self.unwinder.frame_address(self.arch, call_site, self.space)
    }

    /// The file that has code at the address, and its load bias.
    pub fn file_at(&self, address: RuntimeAddress) -> Option<(&ModuleFile, LoadBias)> {
        let region = self.space.region_at(address)?;
        Some((region.file.as_deref()?, region.bias))
    }
}

pub struct StackBuilder {
    arch: Arch,
    unwinder: Unwinder,
    frames: Vec<RawFrame>,
    previous: Previous,
    walked: WalkedStacks,
    pub python: PythonStacks,
}

impl StackBuilder {
    pub fn new(arch: Arch) -> Self {
        Self {
            arch,
            unwinder: Unwinder::new(),
            frames: Vec::new(),
            previous: Previous::default(),
            walked: WalkedStacks::default(),
            python: PythonStacks::default(),
        }
    }

    pub fn build(
        &mut self,
        sample: &mut Sample,
        process: &mut Process,
        modules: &mut Modules,
        writer: &mut Writer,
    ) -> StackId {
        if sample.is_precise && sample.kernel_chain.is_empty() {
            registers::undo_call(self.arch, &mut sample.user);
        }
        process.has_run |= sample.kernel_chain.is_empty();
        let end = self.walk(&sample.user, Taken::Anywhere, process, modules);
        let mut stack = self.intern(end, &sample.user, Taken::Anywhere, process, modules, writer);
        if let Some(&(_, innermost, _)) = self.previous.frames.last() {
            modules.count_sample(innermost);
        }
        for raw in chains::of_kernel(self.arch, &sample.kernel_chain).rev() {
            let RawFrame { address, is_return_address, guessed, .. } = raw;
            let frame =
                Frame { guessed, ..Frame::new(modules.kernel, address.0, is_return_address) };
            let frame = modules.frame(writer, frame);
            stack = writer.intern_stack(stack, frame);
        }
        stack
    }

    /// The stack of an event, whose registers are those that its caller will resume with.
    pub fn build_from_call(
        &mut self,
        user: &UserState,
        call_site: Option<RuntimeAddress>,
        process: &Process,
        modules: &mut Modules,
        writer: &mut Writer,
    ) -> StackId {
        let end = self.walk(user, Taken::InCall, process, modules);
        // The row after a call that returns is also the row during it.
        self.frames
            .iter_mut()
            .take(1)
            .for_each(|first| first.is_return_address = call_site.is_some());
        let inside = self.frames.iter().position(|frame| Some(frame.address) == call_site);
        self.frames.drain(..inside.unwrap_or(0));
        let taken = if call_site.is_some() { Taken::InCall } else { Taken::AtProbe };
        self.intern(end, user, taken, process, modules, writer)
    }

    pub fn build_edited(
        &mut self,
        user: &UserState,
        follows_call: bool,
        process: &Process,
        modules: &mut Modules,
        writer: &mut Writer,
        edit: impl FnOnce(&mut StackEditor),
    ) -> StackId {
        let taken = if follows_call { Taken::InCall } else { Taken::Anywhere };
        let end = self.walk(user, taken, process, modules);
        self.drop_agents_frames(&process.space, modules);
        let Self { arch, unwinder, frames, .. } = self;
        edit(&mut StackEditor { frames, arch: *arch, space: &process.space, unwinder });
        self.intern(end, user, taken, process, modules, writer)
    }

    /// Returns the stack that a walk has found, or `None` if it has used a rule for code that is no
    /// longer there.
    pub fn build_walked(
        &mut self,
        user: &UserState,
        process: &Process,
        modules: &mut Modules,
        writer: &mut Writer,
    ) -> Option<StackId> {
        let UserState::Walked(frames) = user.native() else { return None };
        let is_native = user.extras().is_none() && process.interpreter.is_none();
        if is_native && let Some(stack) = self.walked.get(process, frames) {
            return Some(stack);
        }
        let end = self.walk(user, Taken::Anywhere, process, modules);
        let stack = self.intern(end, user, Taken::Anywhere, process, modules, writer);
        let mut taught = frames.iter().rev().filter(|frame| frame.id != KnownFrame::HIDDEN);
        let is_current = match user.extras() {
            None => taught.map(|it| it.id).eq(self.previous.frames.iter().map(|(_, id, _)| id.0)),
            Some(_) => taught
                .all(|it| modules.user_frame(writer, &process.space, as_raw(it), false).0 == it.id),
        };
        // Generated code is replaced without any change to the mappings.
        if is_current && is_native && self.previous.first_generated == usize::MAX {
            self.walked.insert(process, frames, stack);
        }
        is_current.then_some(stack)
    }

    /// Returns the rules by which a stack that was copied can be walked, to find the frames that
    /// [`Self::build_from_call`] does. It is `None` if no rules can do that.
    pub fn rules(
        &mut self,
        user: &UserState,
        follows_call: bool,
        process: &Process,
        modules: &mut Modules,
        writer: &mut Writer,
    ) -> Option<Vec<(Key, Rule)>> {
        let UserState::Copy { is_32_bit: false, registers, register_mask, stack, .. } =
            user.native()
        else {
            return None;
        };
        let registers = registers::convert(self.arch, *register_mask, registers)?.registers;
        let copy = Copies::new(StackCopy { start: registers.sp()?, bytes: stack }, &[]);
        let space = WithDetours(&process.space, &process.detours);
        let end = self.unwinder.unwind(registers.clone(), &copy, &space, &mut self.frames);
        (end == End::Complete).then_some(())?;
        let steps = self.unwinder.tiny_walk(&registers, &copy, &space, &self.frames)?;
        self.frames.first_mut()?.is_return_address = follows_call;
        let rules = self.frames.iter().enumerate().map(|(depth, &raw)| {
            let id = match is_agents(raw, &process.space, modules) {
                true => KnownFrame::HIDDEN,
                false => modules.user_frame(writer, &process.space, raw, false).0,
            };
            let frame =
                KnownFrame { address: raw.address.0, id, is_return_address: raw.is_return_address };
            let key = match depth > 0 || follows_call {
                true => Key::new(frame.address, true),
                false => Key::new(registers.pc().0, false),
            };
            (key, Rule { frame, step: steps.get(depth).copied() })
        });
        Some(rules.collect())
    }

    /// Why a stack would end, if it were built.
    pub fn end_of(&mut self, user: &UserState, process: &Process, modules: &Modules) -> StackEnd {
        self.walk(user, Taken::AtProbe, process, modules)
    }

    /// Time in the agent is charged to the program's frame that caused it.
    fn drop_agents_frames(&mut self, space: &AddressSpace, modules: &Modules) {
        if modules.agent.is_some() {
            self.frames.retain(|&frame| !is_agents(frame, space, modules));
        }
    }

    fn walk(
        &mut self,
        user: &UserState,
        taken: Taken,
        process: &Process,
        modules: &Modules,
    ) -> StackEnd {
        self.frames.clear();
        let exact = |address| RawFrame::new(address, false);
        let follows_call = taken == Taken::InCall;
        match user.native() {
            UserState::Absent | UserState::Extended(_) => StackEnd::Complete,
            UserState::NotRecorded { pc } => {
                self.frames.extend(pc.map(exact));
                StackEnd::NotRecorded
            }
            UserState::Chain(chain) => {
                let frames = chains::of_user(self.arch, chain);
                // Once a chain leaves the code, it is following something that is no frame pointer.
                let is_code = |frame: &RawFrame| process.space.region_at(frame.address).is_some();
                self.frames.extend(frames.take_while(|frame| !frame.guessed || is_code(frame)));
                StackEnd::FramePointers
            }
            UserState::Branches(addresses) => {
                // Each is the address of a call itself, and not of what follows it.
                self.frames.extend(addresses.iter().map(|&address| exact(RuntimeAddress(address))));
                StackEnd::BranchStack
            }
            UserState::Walked(frames) => {
                self.frames.extend(frames.iter().map(as_raw));
                StackEnd::Complete
            }
            UserState::Copy { is_32_bit, registers, register_mask, stack, hit_limit } => {
                let arch = self.arch.narrow().filter(|_| *is_32_bit).unwrap_or(self.arch);
                let Some(SampledRegisters { registers, may_be_in_exec }) =
                    registers::convert(arch, *register_mask, registers)
                else {
                    return StackEnd::UnsupportedArch;
                };
                let pc = registers.pc();
                let sp = registers.sp().unwrap_or_default();
                let is_mapped = process.space.region_at(pc).is_some();
                if !process.has_run
                    && !follows_call
                    && (!is_mapped || (may_be_in_exec && stack.is_empty()))
                {
                    // Still inside exec: these are the old program's registers, and the new one
                    // has no frames yet.
                    return StackEnd::Complete;
                } else if *is_32_bit != (arch.word_size() == 4) {
                    self.frames.push(exact(pc));
                    return StackEnd::UnsupportedArch;
                }
                let pieces = user.extras().map_or(&[][..], |extras| &extras.memory);
                let copies = Copies::new(StackCopy { start: sp, bytes: stack }, pieces);
                let mut end = self.unwind(registers.clone(), &copies, process);
                let is_gone = !hit_limit && copies.lacks_page_in_use(end);
                if taken == Taken::Anywhere && copies.has_missed.get() && !is_gone {
                    end = self.unwind_late(end, registers, &copies, process, modules);
                }
                match end {
                    End::Unreadable { after_signal_frame: true, .. } => StackEnd::AlternateStack,
                    End::Unreadable { address, .. } => {
                        if address.0.wrapping_sub(sp.0) > MAX_FRAME_SIZE {
                            StackEnd::UnreadableMemory
                        } else if *hit_limit {
                            StackEnd::CopyLimit
                        } else if follows_call {
                            StackEnd::UnreadableMemory
                        } else if may_be_in_exec && stack.is_empty() {
                            StackEnd::ProgramReplaced
                        } else {
                            StackEnd::UntouchedPage
                        }
                    }
                    End::NoTable if self.ends_in_unreadable_module(process, modules) => {
                        StackEnd::UnreadableModule
                    }
                    End::NoTable => StackEnd::NoTable,
                    End::Complete => StackEnd::Complete,
                    End::NoCode => StackEnd::UnmappedCode,
                    End::BadTable => StackEnd::BadTable,
                    End::UnknownRegister => StackEnd::UnknownRegister,
                    End::NoProgress => StackEnd::NoProgress,
                    End::TooDeep => StackEnd::TooDeep,
                    End::UnsupportedArch => StackEnd::UnsupportedArch,
                }
            }
        }
    }

    #[inline]
    fn unwind(&mut self, registers: Registers, memory: &impl Memory, process: &Process) -> End {
        let Process { space, detours, .. } = process;
        let frames = &mut self.frames;
        match detours.is_empty() {
            true => self.unwinder.unwind(registers, memory, &**space, frames),
            false => self.unwinder.unwind(registers, memory, &WithDetours(space, detours), frames),
        }
    }

    /// Goes on from a stack that has ended so, with the process's memory as it is now. The further frames
    /// are guesses, and are kept only if they lead to the thread's first.
    fn unwind_late(
        &mut self,
        end: End,
        registers: Registers,
        copies: &Copies,
        process: &Process,
        modules: &Modules,
    ) -> End {
        // What a signal has interrupted is busy, and has changed since.
        let is_cut =
            matches!(end, End::Unreadable { after_signal_frame: false, .. } | End::NoTable);
        let host = modules.host.filter(|_| is_cut);
        let open =
            |host| process.memory.get_or_init(|| LiveMemory::open(process.pid, host)).as_ref();
        let Some(live) = host.and_then(open) else { return end };
        let sure = std::mem::take(&mut self.frames);
        if self.unwind(registers, &WithLive(copies, live), process) != End::Complete {
            self.frames = sure;
            return end;
        }
        let shared = self.frames.iter().zip(&sure).take_while(|(late, sure)| late == sure).count();
        self.frames[shared..].iter_mut().for_each(|frame| frame.guessed = true);
        End::Complete
    }

    fn ends_in_unreadable_module(&self, process: &Process, modules: &Modules) -> bool {
        let region = self.frames.last().and_then(|last| process.space.region_at(last.address));
        region.is_some_and(|region| modules.is_unreadable(region.module))
    }

    /// Interns the frames that have been walked, with any of Python's that `user` has.
    fn intern(
        &mut self,
        end: StackEnd,
        user: &UserState,
        taken: Taken,
        process: &Process,
        modules: &mut Modules,
        writer: &mut Writer,
    ) -> StackId {
        let space = &process.space;
        self.drop_agents_frames(space, modules);
        if process.interpreter.is_some() {
            let registers = match user.native() {
                UserState::Copy { registers, .. } => &registers[..],
                _ => &[],
            };
            let starts_at_probe = taken == Taken::AtProbe;
            let native = NativeStack { frames: &self.frames, end, registers, starts_at_probe };
            if let Some(stack) = self.python.intern(native, user.extras(), process, modules, writer)
            {
                self.previous.frames.clear();
                return stack;
            }
        }
        let previous = &mut self.previous;
        if previous.end != Some(end) || !Rc::ptr_eq(&previous.space, space) {
            previous.space = space.clone();
            previous.end = Some(end);
            previous.frames.clear();
        }
        let pairs = self.frames.iter().rev().zip(&previous.frames);
        let shared = pairs.take_while(|(new, (old, ..))| *new == old).count();
        let shared = shared.min(previous.first_generated);
        previous.first_generated = usize::MAX;
        previous.frames.truncate(shared);
        let mut stack = previous.frames.last().map_or(StackId::empty(end), |&(.., stack)| stack);
        for &raw in self.frames.iter().rev().skip(shared) {
            if modules.has_generated_code()
                && space.region_at(raw.lookup_address()).is_some_and(|it| it.generated.is_some())
            {
                previous.first_generated = previous.first_generated.min(previous.frames.len());
            }
            let frame = modules.user_frame(writer, space, raw, false);
            stack = writer.intern_stack(stack, frame);
            previous.frames.push((raw, frame, stack));
        }
        stack
    }
}

fn as_raw(&KnownFrame { address, is_return_address, .. }: &KnownFrame) -> RawFrame {
    RawFrame::new(RuntimeAddress(address), is_return_address)
}

fn is_agents(frame: RawFrame, space: &AddressSpace, modules: &Modules) -> bool {
    space.region_at(frame.address).is_some_and(|region| Some(region.module) == modules.agent)
}
