//! Chooses where the jumps go, and which instructions move.

use super::interior::{Interior, Jump};
use super::site::{Finder, LONG_JUMP, SHORT_JUMP};
use super::stubs::HookCall;
use crate::plan::LOADER_HOOK;
use crate::stubs::Stubs;
use crate::{Functions, HookTarget, Plan, Refusal, Request, Survey};
use std::collections::BTreeMap;
use tracewright_binary::Binary;
use tracewright_channel::hooks::Edit;
use tracewright_sort::SharedSort;

/// Plans a module's hooks. `by_function` lists the indices of each function's requests.
pub fn plan<'a>(
    binary: &Binary,
    functions: &'a Functions,
    survey: &'a Survey,
    requests: &'a [Request],
    mut by_function: BTreeMap<usize, Vec<usize>>,
    plan: &mut Plan,
) -> Stubs<'a> {
    let mut finder = Finder { functions, survey, padding: survey.padding.clone() };
    if let Some(start) = functions.named(LOADER_HOOK).map(|index| functions.all[index].address) {
        (start..start + 16).for_each(|address| finder.padding.take(address..address + 1));
    }
    let mut planner = Planner { finder, requests, stubs: Stubs::new(), plan };
    let is_at_start = |_: &usize, all: &mut Vec<usize>| matches!(all[..], [one] if matches!(requests[one].aim, HookTarget::Calls(_)));
    let starts: Vec<_> =
        by_function.extract_if(.., is_at_start).map(|(function, all)| (function, all[0])).collect();
    planner.hook_starts(&starts);
    by_function.iter().for_each(|(&function, all)| planner.hook_interior(binary, function, all));
    planner.stubs
}

struct Planner<'a, 'b> {
    finder: Finder<'a>,
    requests: &'a [Request<'a>],
    stubs: Stubs<'a>,
    plan: &'b mut Plan,
}

impl<'a> Planner<'a, '_> {
    fn refuse(&mut self, request: usize, refusal: Refusal) {
        self.plan.outcomes[request] = Err(refusal);
    }

    /// Hooks the functions that need a hook only at their start. Each comes with its request's
    /// index.
    fn hook_starts(&mut self, starts: &[(usize, usize)]) {
        // A short function needs the padding right after it, and an island can go elsewhere.
        let direct: Vec<_> =
            starts.iter().map(|&(function, _)| self.finder.direct(function)).collect();
        for (&(function, request), site) in starts.iter().zip(direct) {
            match site.or_else(|_| self.finder.indirect(function)) {
                Ok(site) => {
                    let hook_call = HookCall {
                        address: site.address,
                        request: &self.requests[request],
                        counts_jumps: false,
                    };
                    let jump = Jump { address: site.address, island: site.island };
                    self.add(&site.moved, &[hook_call], &[jump]);
                }
                Err(refusal) => self.refuse(request, refusal),
            }
        }
    }

    fn hook_interior(&mut self, binary: &Binary, function: usize, requests: &[usize]) {
        let Finder { functions, survey, .. } = self.finder;
        let interior = Interior::of(binary, functions, survey, function);
        // One that makes calls has a frame, so no loop goes back to its start. That is a tail call.
        let counts_jumps = survey.facts[function].has_call;
        let mut hook_calls = Vec::new();
        for &index in requests {
            let request = &self.requests[index];
            let Some((address, to_move)) =
                Self::place(&interior, functions, request.aim, counts_jumps)
            else {
                let is_syscall = matches!(request.aim, HookTarget::BeforeSyscall(_));
                self.refuse(
                    index,
                    if is_syscall { Refusal::NoRoom } else { Refusal::NoInstruction },
                );
                continue;
            };
            match interior.may_lack_stack(address) {
                true => self.refuse(index, Refusal::NoStack),
                false => {
                    hook_calls.push((index, to_move, HookCall { address, request, counts_jumps }))
                }
            }
        }
        let wanted: Vec<_> =
            hook_calls.iter().flat_map(|(_, to_move, _)| to_move).copied().collect();
        let layout = interior.lay_out(&wanted, &mut self.finder.padding);
        let mut kept = Vec::new();
        for (index, to_move, hook_call) in hook_calls {
            match hook_call.request.aim {
                _ if !to_move.iter().all(|&it| layout.holds(it)) => {
                    self.refuse(index, Refusal::NoRoom)
                }
                HookTarget::BeforeSyscall(_) => self.stubs.add_before_syscall(&hook_call),
                _ => kept.push(hook_call),
            }
        }
        kept.shared_sort_by_key(|hook_call| {
            (hook_call.address, !matches!(hook_call.request.aim, HookTarget::Calls(_)))
        });
        self.add(&layout.moved, &kept, &layout.jumps);
    }

    /// The instruction before which a hook goes, and those that have to move for it.
    fn place(
        interior: &Interior,
        functions: &Functions,
        aim: HookTarget,
        counts_jumps: bool,
    ) -> Option<(u64, Vec<u64>)> {
        let (address, mut to_move) = match aim {
            HookTarget::BeforeSyscall(address) => {
                return Some((address, interior.leading_to(address)?));
            }
            HookTarget::Point { address, .. } => (address, Vec::new()),
            HookTarget::Calls(function) => {
                let start = functions.all[function].address;
                (start, interior.branches_to(start).filter(|_| !counts_jumps).collect())
            }
        };
        let address = interior.probe_address(address)?;
        to_move.push(address);
        Some((address, to_move))
    }

    fn add(
        &mut self,
        moved: &[iced_x86::Instruction],
        hook_calls: &[HookCall<'a>],
        jumps: &[Jump],
    ) {
        let entry_offsets = self.stubs.add(self.finder.survey, moved, hook_calls);
        jumps.iter().for_each(|jump| {
            self.plan.add_jump(self.finder.survey, jump, entry_offsets[&jump.address])
        });
        self.plan.moved.extend(moved.iter().map(|instruction| instruction.ip()));
    }
}

impl Plan {
    fn add_jump(&mut self, survey: &Survey, &Jump { address, island }: &Jump, stub: u32) {
        let mut edit = |address: u64, length: u64, new| {
            let mut old = [0; 5];
            old[..length as usize].copy_from_slice(&survey.code(address)[..length as usize]);
            let leads_to_stubs = (length == LONG_JUMP).into();
            let length = length as u8;
            self.edits.push(Edit { address: address as u32, length, leads_to_stubs, old, new });
        };
        let from = island.unwrap_or(address);
        let [a, b, c, d] = stub.wrapping_sub((from + LONG_JUMP) as u32).to_le_bytes();
        edit(from, LONG_JUMP, [0xe9, a, b, c, d]);
        if let Some(island) = island {
            let distance = island.wrapping_sub(address + SHORT_JUMP) as u8;
            edit(address, SHORT_JUMP, [0xeb, distance, 0, 0, 0]);
            self.islands.push((island, address));
        }
    }
}
