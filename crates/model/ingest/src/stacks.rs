//! From a sample's raw state to an interned stack that says why it ends.

use crate::address_space::AddressSpace;
use crate::chains;
use crate::detours::WithDetours;
use crate::modules::Modules;
use crate::processes::Process;
use crate::registers::{self, SampledRegisters};
use crate::{ModuleFile, Sample, UserState};
use std::rc::Rc;
use tracewright_abi::{Arch, LoadBias, RuntimeAddress};
use tracewright_channel::rules::{Key, KnownFrame, Rule};
use tracewright_recording::{Frame, FrameId, StackEnd, StackId, Writer};
use tracewright_unwind::{End, Frame as RawFrame, Memory, StackCopy, Unwinder};

/// How far above its copy an address can be and still be taken for the same stack.
const MAX_FRAME_SIZE: u64 = 1 << 30;

/// The previous user stack, outermost first. The next one mostly starts the same way, and that
/// part needs no lookups.
#[derive(Default)]
struct Previous {
    space: Rc<AddressSpace>,
    end: Option<StackEnd>,
    frames: Vec<(RawFrame, FrameId, StackId)>,
}

struct TwoStacks<'a>([StackCopy<'a>; 2]);

impl<'a> TwoStacks<'a> {
    fn new(inner: StackCopy<'a>, outer: Option<&'a (u64, Vec<u8>)>) -> Self {
        let (start, bytes) = outer.map_or((0, &[][..]), |(start, bytes)| (*start, bytes));
        Self([inner, StackCopy { start: RuntimeAddress(start), bytes }])
    }
}

impl Memory for TwoStacks<'_> {
    #[inline]
    fn read(&self, address: RuntimeAddress, into: &mut [u8]) -> bool {
        self.0[0].read(address, into) || self.0[1].read(address, into)
    }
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
        self.frames.insert(depth, RawFrame { address, is_return_address, guessed: false });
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
}

impl StackBuilder {
    pub fn new(arch: Arch) -> Self {
        Self { arch, unwinder: Unwinder::new(), frames: Vec::new(), previous: Previous::default() }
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
        let end = self.walk(&sample.user, sample.outer_stack.as_ref(), false, process, modules);
        let mut stack = self.intern_user_frames(end, &process.space, modules, writer);
        if let Some(&(_, innermost, _)) = self.previous.frames.last() {
            modules.count_sample(innermost);
        }
        for raw in chains::of_kernel(self.arch, &sample.kernel_chain).rev() {
            let RawFrame { address, is_return_address, guessed } = raw;
            let frame =
                Frame { module: modules.kernel, address: address.0, is_return_address, guessed };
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
        let end = self.walk(user, None, true, process, modules);
        // The row after a call that returns is also the row during it.
        self.frames
            .iter_mut()
            .take(1)
            .for_each(|first| first.is_return_address = call_site.is_some());
        let inside = self.frames.iter().position(|frame| Some(frame.address) == call_site);
        self.frames.drain(..inside.unwrap_or(0));
        self.intern_user_frames(end, &process.space, modules, writer)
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
        let end = self.walk(user, None, follows_call, process, modules);
        self.drop_agents_frames(&process.space, modules);
        let Self { arch, unwinder, frames, .. } = self;
        edit(&mut StackEditor { frames, arch: *arch, space: &process.space, unwinder });
        self.intern_user_frames(end, &process.space, modules, writer)
    }

    /// Returns the stack that a walk has found, or `None` if it has used a rule for code that is no
    /// longer there.
    pub fn build_walked(
        &mut self,
        frames: &[KnownFrame],
        process: &Process,
        modules: &mut Modules,
        writer: &mut Writer,
    ) -> Option<StackId> {
        self.frames.clear();
        self.frames.extend(frames.iter().map(as_raw));
        let stack = self.intern_user_frames(StackEnd::Complete, &process.space, modules, writer);
        let taught =
            frames.iter().rev().map(|frame| frame.id).filter(|&id| id != KnownFrame::HIDDEN);
        taught.eq(self.previous.frames.iter().map(|(_, id, _)| id.0)).then_some(stack)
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
        let UserState::Copy { is_32_bit: false, registers, register_mask, stack, .. } = user else {
            return None;
        };
        let registers = registers::convert(self.arch, *register_mask, registers)?.registers;
        let copy = TwoStacks::new(StackCopy { start: registers.sp()?, bytes: stack }, None);
        let space = WithDetours(&process.space, &process.detours);
        let end = self.unwinder.unwind(registers.clone(), &copy, &space, &mut self.frames);
        (end == End::Complete).then_some(())?;
        let steps = self.unwinder.tiny_walk(&registers, &copy, &space, &self.frames)?;
        self.frames.first_mut()?.is_return_address = follows_call;
        let rules = self.frames.iter().enumerate().map(|(depth, &raw)| {
            let id = match is_agents(raw, &process.space, modules) {
                true => KnownFrame::HIDDEN,
                false => intern_frame(raw, &process.space, modules, writer).0,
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
        self.walk(user, None, false, process, modules)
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
        outer_stack: Option<&(u64, Vec<u8>)>,
        follows_call: bool,
        process: &Process,
        modules: &Modules,
    ) -> StackEnd {
        self.frames.clear();
        let exact = |address| RawFrame { address, is_return_address: false, guessed: false };
        match user {
            UserState::Absent => StackEnd::Complete,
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
                let copy = TwoStacks::new(StackCopy { start: sp, bytes: stack }, outer_stack);
                let Process { space, detours, .. } = process;
                let frames = &mut self.frames;
                let end = match detours.is_empty() {
                    true => self.unwinder.unwind(registers, &copy, &**space, frames),
                    false => {
                        self.unwinder.unwind(registers, &copy, &WithDetours(space, detours), frames)
                    }
                };
                match end {
                    End::Unreadable { after_signal_frame: true, .. } => StackEnd::AlternateStack,
                    End::Unreadable { address, .. } => {
                        if address.0.wrapping_sub(sp.0) > MAX_FRAME_SIZE {
                            StackEnd::UnreadableMemory
                        } else if *hit_limit {
                            StackEnd::CopyLimit
                        } else if follows_call || outer_stack.is_some() {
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

    fn ends_in_unreadable_module(&self, process: &Process, modules: &Modules) -> bool {
        let region = self.frames.last().and_then(|last| process.space.region_at(last.address));
        region.is_some_and(|region| modules.is_unreadable(region.module))
    }

    fn intern_user_frames(
        &mut self,
        end: StackEnd,
        space: &Rc<AddressSpace>,
        modules: &mut Modules,
        writer: &mut Writer,
    ) -> StackId {
        self.drop_agents_frames(space, modules);
        let previous = &mut self.previous;
        if previous.end != Some(end) || !Rc::ptr_eq(&previous.space, space) {
            previous.space = space.clone();
            previous.end = Some(end);
            previous.frames.clear();
        }
        let pairs = self.frames.iter().rev().zip(&previous.frames);
        let shared = pairs.take_while(|(new, (old, ..))| *new == old).count();
        previous.frames.truncate(shared);
        let mut stack = previous.frames.last().map_or(StackId::empty(end), |&(.., stack)| stack);
        for &raw in self.frames.iter().rev().skip(shared) {
            let frame = intern_frame(raw, space, modules, writer);
            stack = writer.intern_stack(stack, frame);
            previous.frames.push((raw, frame, stack));
        }
        stack
    }
}

fn as_raw(&KnownFrame { address, is_return_address, .. }: &KnownFrame) -> RawFrame {
    RawFrame { address: RuntimeAddress(address), is_return_address, guessed: false }
}

fn is_agents(frame: RawFrame, space: &AddressSpace, modules: &Modules) -> bool {
    space.region_at(frame.address).is_some_and(|region| Some(region.module) == modules.agent)
}

fn intern_frame(
    raw: RawFrame,
    space: &AddressSpace,
    modules: &mut Modules,
    writer: &mut Writer,
) -> FrameId {
    let RawFrame { address, is_return_address, guessed } = raw;
    let (module, address) = match space.region_at(raw.lookup_address()) {
        Some(region) => (region.module, region.bias.to_elf(address).0),
        None => (modules.unmapped, address.0),
    };
    modules.frame(writer, Frame { module, address, is_return_address, guessed })
}
