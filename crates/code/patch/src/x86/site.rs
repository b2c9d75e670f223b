//! Which of a function's first instructions have to move, and where the jump goes.

use super::ends_flow;
use super::padding::Padding;
use crate::survey::{ANYWHERE, Edge};
use crate::{Functions, Refusal, Survey};
use iced_x86::{FlowControl, Instruction, Mnemonic, Register};

pub const LONG_JUMP: u64 = 5;
pub const SHORT_JUMP: u64 = 2;
/// A loop that returns to the first instructions is moved with them, if it has at most this many
/// bytes.
const MAX_LOOP_SIZE: u64 = 1024;

pub struct Site {
    /// Where the jump goes, which is after any `endbr64`.
    pub address: u64,
    pub moved: Vec<Instruction>,
    /// The padding that holds the long jump, when the function has room only for a short one.
    pub island: Option<u64>,
}

pub fn is_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Call
}

pub struct Finder<'a> {
    pub functions: &'a Functions,
    pub survey: &'a Survey,
    pub padding: Padding,
}

impl Finder<'_> {
    /// Makes room for a long jump, which may reach into the padding that follows a short function.
    pub fn direct(&mut self, function: usize) -> Result<Site, Refusal> {
        let site = self.with_room(function, LONG_JUMP)?;
        // A thread waits in a system call, where its own unwinder may be asked to start.
        if site.moved.iter().any(|instruction| instruction.mnemonic() == Mnemonic::Syscall) {
            return Err(Refusal::Unmovable);
        }
        Ok(self.claim(site, LONG_JUMP))
    }

    /// Makes room for a short jump to a long one in padding. This is for when [`Finder::direct`]
    /// has failed, and every other function has taken its padding.
    pub fn indirect(&mut self, function: usize) -> Result<Site, Refusal> {
        let short =
            self.with_room(function, SHORT_JUMP).ok().map(|site| self.claim(site, SHORT_JUMP));
        let island = short.as_ref().and_then(|site| self.padding.take_island(site.address));
        match short.filter(|_| island.is_some()) {
            Some(site) => Ok(Site { island, ..site }),
            None => self.with_room(function, LONG_JUMP).map(|site| self.claim(site, LONG_JUMP)),
        }
    }

    fn claim(&mut self, site: Site, room: u64) -> Site {
        let end = site.moved.last().map_or(site.address, Instruction::next_ip);
        self.padding.take(end..site.address + room);
        site
    }

    fn with_room(&self, index: usize, room: u64) -> Result<Site, Refusal> {
        let function = &self.functions.all[index];
        let survey = self.survey;
        let limit = self.functions.all.get(index + 1).map_or(ANYWHERE, |next| next.address);
        let mut code = survey.decode(function.address..limit).peekable();
        let marker = code.next_if(|first| first.mnemonic() == Mnemonic::Endbr64);
        let address = marker.map_or(function.address, |marker| marker.next_ip());
        let mut moved = Vec::<Instruction>::new();
        let mut end = address;
        let mut wanted = address + room;
        let mut has_loop = false;
        while end < wanted {
            match moved.last() {
                Some(last) if is_call(last) && has_loop => return Err(Refusal::BranchIntoStart),
                Some(last) if is_call(last) => return Err(Refusal::CallInStart),
                Some(last) if ends_flow(last) && !has_loop => break,
                _ => {}
            }
            let next = code.next().ok_or(Refusal::TooShort)?;
            if !is_movable(&next) {
                return Err(if next.next_ip() >= limit {
                    Refusal::TooShort
                } else {
                    Refusal::Unmovable
                });
            }
            end = next.next_ip();
            moved.push(next);
            for &Edge { target, source } in
                survey.edges_into(function.address..end.max(address + room).min(limit))
            {
                let is_own = (address..limit).contains(&source);
                // One that makes calls has a frame, so no loop goes back to its start. That is a tail call.
                if target == function.address && (!is_own || survey.facts[index].has_call) {
                    continue;
                } else if !is_own
                    || source > address + MAX_LOOP_SIZE
                    || survey.facts[index].has_indirect_jump
                {
                    return Err(Refusal::BranchIntoStart);
                }
                wanted = wanted.max(source + 1);
                has_loop = true;
            }
        }
        let lands_between = |edge: &Edge| moved.iter().all(|it| it.ip() != edge.target);
        if survey.edges_into(address..end).iter().any(lands_between) {
            Err(Refusal::BranchIntoStart)
        } else if end < address + room && !self.padding.holds(&(end..address + room)) {
            Err(Refusal::TooShort)
        } else {
            Ok(Site { address, moved, island: None })
        }
    }
}

pub fn is_movable(instruction: &Instruction) -> bool {
    let uses_stack =
        [instruction.memory_base(), instruction.op0_register()].contains(&Register::RSP);
    !instruction.is_invalid()
        && instruction.flow_control() != FlowControl::XbeginXabortXend
        && instruction.memory_base() != Register::EIP
        && !(is_call(instruction) && (uses_stack || instruction.is_call_far_indirect()))
}
