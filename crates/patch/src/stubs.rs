//! Assembles the stubs, as `tracewright_channel::hooks` lays them out.

use crate::Survey;
use crate::site::{Site, is_call};
use crate::survey::{branch_target, ends_flow};
use iced_x86::{ConditionCode, Decoder, DecoderOptions, Instruction};
use tracewright_channel::hooks::{Label, RESUME_OFFSET};

const TRAP: u8 = 0xcc;
const JUMP: u8 = 0xe9;

/// From an offset in the stubs on: the address that it stands for, and how far below the program's
/// own the stack pointer is.
pub type Place = (u32, u64, u8);

pub struct Stubs {
    pub bytes: Vec<u8>,
    pub distances: Vec<u32>,
    pub addresses: Vec<u32>,
    pub places: Vec<Place>,
}

impl Stubs {
    pub fn new() -> Self {
        Self { bytes: vec![0; 8], distances: Vec::new(), addresses: Vec::new(), places: Vec::new() }
    }

    pub fn here(&self) -> u32 {
        self.bytes.len() as u32
    }

    fn put(&mut self, stands_for: u64, pushed: u8, bytes: &[u8]) {
        self.places.push((self.here(), stands_for, pushed));
        self.bytes.extend(bytes);
    }

    /// Sets the distance at `at`, in an instruction that ends at `end`.
    fn aim(&mut self, at: u32, end: u32, target: u32) {
        self.bytes[at as usize..][..4].copy_from_slice(&target.wrapping_sub(end).to_le_bytes());
    }

    fn aim_last(&mut self, target: u32) {
        self.aim(self.here() - 4, self.here(), target);
    }

    fn aim_last_at_module(&mut self, target: u64) {
        self.aim_last(target as u32);
        self.distances.push(self.here() - 4);
    }

    /// Gives the offset to jump to. `capture` is an offset too.
    pub fn add(
        &mut self,
        survey: &Survey,
        site: &Site,
        function: u32,
        capture: Option<u32>,
    ) -> u32 {
        let (entry, label) = (site.address, size_of::<Label>());
        self.bytes.resize((self.bytes.len() + label).next_multiple_of(16) - label, TRAP);
        let start = self.here();
        self.bytes
            .extend([function, capture.map_or(0, |at| start - at)].map(u32::to_ne_bytes).concat());
        self.put(entry, 0, &[0x48, 0x8d, 0xa4, 0x24, 0x78, 0xff, 0xff, 0xff]); // lea rsp, [rsp - 136]
        self.put(entry, 136, &[0x50]); // push rax
        self.put(entry, 144, &[0x48, 0x8d, 0x05, 6, 0, 0, 0]); // lea rax, [after the jump]
        self.put(entry, 144, &[0xff, 0x25, 0, 0, 0, 0]); // jmp [hook]
        self.aim_last(0);
        assert_eq!((self.here() - start) as usize, RESUME_OFFSET);
        self.put(entry, 136, &[0x48, 0x8d, 0xa4, 0x24, 136, 0, 0, 0]); // lea rsp, [rsp + 136]
        self.move_instructions(survey, site);
        start + label as u32
    }

    fn move_instructions(&mut self, survey: &Survey, site: &Site) {
        let (mut starts, mut branches) = (Vec::new(), Vec::new());
        for instruction in &site.moved {
            let (here, bytes) =
                (instruction.ip(), &survey.code(instruction.ip())[..instruction.len()]);
            starts.push((here, self.here()));
            match branch_target(instruction) {
                _ if is_call(instruction) => self.put_call(instruction, bytes),
                Some(target) => {
                    self.put_branch(instruction, bytes);
                    branches.push((self.here(), target));
                }
                None => self.put_copy(instruction, 0, bytes),
            }
        }
        for (end, target) in branches {
            // A loop may go back to an `endbr64` that was not moved.
            let is_marker = target + 4 == site.address
                && survey.code(target).starts_with(&[0xf3, 0x0f, 0x1e, 0xfa]);
            let inside = starts.iter().find(|(old, _)| *old == target || is_marker);
            self.aim(end - 4, end, inside.map_or(target as u32, |&(_, new)| new));
            self.distances.extend(inside.is_none().then_some(end - 4));
        }
        if let Some(last) = site.moved.last().filter(|last| !ends_flow(last) && !is_call(last)) {
            self.put(last.next_ip(), 0, &[JUMP, 0, 0, 0, 0]);
            self.aim_last_at_module(last.next_ip());
        }
    }

    fn put_copy(&mut self, instruction: &Instruction, pushed: u8, bytes: &[u8]) {
        let start = self.here();
        self.put(instruction.ip(), pushed, bytes);
        if instruction.is_ip_rel_memory_operand() {
            let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
            let copy = decoder.decode();
            let at = start + decoder.get_constant_offsets(&copy).displacement_offset() as u32;
            self.aim(at, self.here(), instruction.ip_rel_memory_address() as u32);
            self.distances.push(at);
        }
    }

    /// It ends with room for a distance.
    fn put_branch(&mut self, instruction: &Instruction, bytes: &[u8]) {
        let here = instruction.ip();
        if instruction.is_jcc_short_or_near() {
            let condition = instruction.condition_code() as u8 - ConditionCode::o as u8;
            self.put(here, 0, &[0x0f, 0x80 + condition, 0, 0, 0, 0]);
            return;
        } else if !instruction.is_jmp_short_or_near() {
            // `loop` and `jrcxz` have only a short form, so they go to a jump that is otherwise skipped.
            self.put(here, 0, &[&bytes[..bytes.len() - 1], &[2, 0xeb, 5]].concat());
        }
        self.put(here, 0, &[JUMP, 0, 0, 0, 0]);
    }

    /// The callee has to see the original return address, for unwinders and for its own use. A call
    /// that goes nowhere keeps the CPU's stack of return addresses in step.
    fn put_call(&mut self, instruction: &Instruction, bytes: &[u8]) {
        let here = instruction.ip();
        self.put(here, 0, &[0xe8, 8, 0, 0, 0]); // call over the address
        let address = self.here();
        self.addresses.push(address);
        self.bytes.extend(instruction.next_ip().to_le_bytes());
        self.put(here, 8, &[0x48, 0x8d, 0x64, 0x24, 8]); // lea rsp, [rsp + 8]
        self.put(here, 0, &[0xff, 0x35, 0, 0, 0, 0]); // push [address]
        self.aim_last(address);
        if let Some(target) = branch_target(instruction) {
            self.put(here, 8, &[JUMP, 0, 0, 0, 0]);
            self.aim_last_at_module(target);
        } else {
            // An indirect call and an indirect jump differ in the byte after their opcode.
            let mut jump = bytes.to_vec();
            let opcode =
                jump.iter().position(|&byte| byte == 0xff).expect("it is an indirect call");
            jump[opcode + 1] ^= 0x30;
            self.put_copy(instruction, 8, &jump);
        }
    }
}
