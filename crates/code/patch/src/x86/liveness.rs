//! Which registers are read at a function's start and after its calls, which shows how it is called.

use super::{branch_target, ends_flow};
use crate::survey::ANYWHERE;
use crate::{Functions, Survey};
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};

/// How far past a call its result is looked for, in instructions.
const MAX_INSTRUCTIONS: usize = 48;
/// The limit on call sites to look at, among a function's callers and those that they pass its
/// result to.
const MAX_CALL_SITES: usize = 256;

/// What the code after a call does with the register that holds a result.
enum ResultUse {
    Read,
    /// The code returns to its own caller with the register untouched.
    PassedOn,
    Unknown,
}

fn dwarf_number(register: Register) -> Option<usize> {
    use Register::{R8, R9, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
    const FIRST_VECTOR: usize = 17;
    let general = [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9];
    let vector = register.is_vector_register().then(|| FIRST_VECTOR + register.number());
    vector.or_else(|| general.iter().position(|&it| it == register.full_register()))
}

/// Whether it is a conversion into xmm0, which keeps the rest of that register and so seems to read
/// it.
fn is_conversion(instruction: &Instruction) -> bool {
    use Mnemonic::{Cvtsd2ss, Cvtsi2sd, Cvtsi2ss, Cvtss2sd};
    matches!(instruction.mnemonic(), Cvtsi2sd | Cvtsi2ss | Cvtss2sd | Cvtsd2ss)
        && instruction.op0_register() == Register::XMM0
        && ![Register::RAX, Register::ZMM0].contains(&instruction.op1_register().full_register())
}

impl Survey {
    /// The registers that a function reads before it writes them or branches, as a bit set of DWARF
    /// numbers. It is 0 on other machines than x86-64.
    pub fn first_read(&self, functions: &Functions, function: usize) -> u64 {
        let mut read = 0;
        let mut written = 0;
        let mut factory = InstructionInfoFactory::new();
        let straight =
            |it: &Instruction| self.machine.is_none() && it.flow_control() == FlowControl::Next;
        let first =
            self.decode(functions.extent(function)).take(MAX_INSTRUCTIONS).take_while(straight);
        // What is pushed is only being kept for the caller.
        for instruction in first.filter(|it| it.mnemonic() != Mnemonic::Push) {
            let written_before = written;
            for used in factory.info(&instruction).used_registers() {
                let bit = dwarf_number(used.register()).map_or(0, |number| 1 << number);
                match used.access() {
                    OpAccess::Read | OpAccess::ReadWrite => read |= bit & !written_before,
                    _ => written |= bit,
                }
            }
        }
        read
    }

    /// Whether any caller reads the function's result. If none does, the compiler may have dropped
    /// it. This is false on other machines than x86-64, where we do not look.
    pub fn is_result_used(&self, functions: &Functions, function: usize) -> bool {
        let is_read = |register| self.is_read_by_callers(functions, function, register);
        self.machine.is_none() && [Register::RAX, Register::ZMM0].into_iter().any(is_read)
    }

    fn is_read_by_callers(
        &self,
        functions: &Functions,
        function: usize,
        register: Register,
    ) -> bool {
        let mut reached = vec![function];
        let mut next = 0;
        let mut sites_left = MAX_CALL_SITES;
        while let Some(&callee) = reached.get(next) {
            let entry = functions.all[callee].entry;
            let sites = self.return_sites(functions).get(&entry).map_or(&[][..], Vec::as_slice);
            let edges = self.edges_into(entry..entry + 1).iter();
            let mut passers: Vec<_> =
                edges.map(|it| it.source).filter(|&it| it != ANYWHERE).collect();
            // One that is only called through pointers has to keep to the convention.
            if callee == function && sites.is_empty() && passers.is_empty() {
                return true;
            }
            for &site in sites.iter().take(sites_left) {
                match self.result_use_after(site, register) {
                    ResultUse::Read => return true,
                    ResultUse::PassedOn => passers.push(site),
                    ResultUse::Unknown => {}
                }
                sites_left -= 1;
            }
            for passer in passers.into_iter().filter_map(|address| functions.around(address)) {
                reached.extend((!reached.contains(&passer)).then_some(passer));
            }
            next += 1;
        }
        false
    }

    fn result_use_after(&self, mut address: u64, register: Register) -> ResultUse {
        let mut factory = InstructionInfoFactory::new();
        for _ in 0..MAX_INSTRUCTIONS {
            let Some(instruction) = self.decode(address..address + 15).next() else { break };
            let used = factory.info(&instruction).used_registers();
            let mut uses =
                used.iter().filter(|it| it.register().full_register() == register).peekable();
            if uses.peek().is_some() {
                let is_read =
                    uses.any(|it| matches!(it.access(), OpAccess::Read | OpAccess::ReadWrite));
                return if is_read && !is_conversion(&instruction) {
                    ResultUse::Read
                } else {
                    ResultUse::Unknown
                };
            }
            address = match (instruction.flow_control(), branch_target(&instruction)) {
                (FlowControl::Return, _) => return ResultUse::PassedOn,
                (FlowControl::UnconditionalBranch, Some(target)) => target,
                (FlowControl::Next | FlowControl::ConditionalBranch, _)
                    if !ends_flow(&instruction) =>
                {
                    instruction.next_ip()
                }
                _ => break,
            };
        }
        ResultUse::Unknown
    }
}
