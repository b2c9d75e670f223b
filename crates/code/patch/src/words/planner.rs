//! Replaces each probed instruction with a jump to a stub, which runs it after the hooks.

use super::{Assembler, Machine, Word};
use crate::flow::Flow;
use crate::stubs::Stubs;
use crate::{Functions, HookTarget, Plan, Refusal, Request, Survey};
use std::collections::BTreeMap;
use tracewright_channel::hooks::{Edit, Label};
use tracewright_sort::SharedSort;

/// Plans a module's hooks. `by_function` lists the indices of each function's requests.
pub fn plan<'a>(
    machine: &dyn Machine,
    functions: &Functions,
    survey: &Survey,
    requests: &'a [Request],
    by_function: BTreeMap<usize, Vec<usize>>,
    plan: &mut Plan,
) -> Stubs<'a> {
    let mut stubs = Stubs::new();
    for (function, mut own) in by_function {
        let Some(assembler) = machine.assembler() else {
            own.iter().for_each(|&index| plan.outcomes[index] = Err(Refusal::OnlyKernel));
            continue;
        };
        let extent = functions.extent(function);
        let entry = functions.all[function].entry;
        let code = survey.words(machine, extent.clone());
        let movable = |address: u64| {
            let place = code
                .binary_search_by_key(&address, |word| word.address)
                .map_err(|_| Refusal::NoInstruction)?;
            match () {
                _ if survey.is_in_atomic_sequence(machine, extent.clone(), address) => {
                    Err(Refusal::InAtomicSequence)
                }
                _ if !assembler.can_move(&code, place) => Err(Refusal::Unmovable),
                _ => Ok(code[place]),
            }
        };
        // One that makes calls has a frame, so no loop goes back to its start. That is a tail call.
        let sources = survey.edges_into(entry..entry + 1).iter().map(|edge| edge.source);
        let loops: Vec<_> =
            sources.filter(|it| extent.contains(it) && !survey.facts[function].has_call).collect();
        let mut sites = BTreeMap::<u64, (Word, Vec<&Request>)>::new();
        own.shared_sort_by_key(|&index| !matches!(requests[index].aim, HookTarget::Calls(_)));
        for index in own {
            let (address, loops) = match requests[index].aim {
                HookTarget::Calls(_) => (entry, &loops[..]),
                HookTarget::Point { address, .. } => (address, &[][..]),
                HookTarget::BeforeSyscall(address) => {
                    let branches = survey.edges_into(address..address + 1).iter();
                    let leading = branches.map(|edge| edge.source).chain([address.wrapping_sub(4)]);
                    let words: Result<Vec<_>, _> = leading.map(movable).collect();
                    let is_call = |word: &Word| matches!(machine.flow(*word, &[]), Flow::Call(_));
                    let words = words.ok().filter(|words| !words.iter().any(is_call));
                    plan.outcomes[index] = words.ok_or(Refusal::NoRoom).map(|words| {
                        for word in words {
                            sites.entry(word.address).or_insert((word, Vec::new()));
                        }
                        emit_before_syscall(assembler, &mut stubs, address, &requests[index]);
                    });
                    continue;
                }
            };
            let words: Result<Vec<_>, _> =
                loops.iter().chain([&address]).map(|&it| movable(it)).collect();
            plan.outcomes[index] = words.map(|words| {
                words
                    .into_iter()
                    .for_each(|word| _ = sites.entry(word.address).or_insert((word, Vec::new())));
                sites
                    .entry(address)
                    .and_modify(|(_, hook_calls)| hook_calls.push(&requests[index]));
            });
        }
        let mut loop_target = None;
        for (word, hook_calls) in sites.into_values() {
            let entry_offset =
                emit_site(assembler, &mut stubs, word, &hook_calls, &loops, &mut loop_target);
            let [a, b, c, d] = word.bits.to_le_bytes();
            let [e, f, g, h] =
                assembler.jump(entry_offset.wrapping_sub(word.address as u32)).to_le_bytes();
            plan.edits.push(Edit {
                address: word.address as u32,
                length: 4,
                leads_to_stubs: 1,
                old: [a, b, c, d, 0],
                new: [e, f, g, h, 0],
            });
            plan.moved.push(word.address);
        }
    }
    stubs
}

/// Emits a hook that goes on to a system call. It has to come before the code that leads there.
fn emit_before_syscall(
    assembler: &dyn Assembler,
    stubs: &mut Stubs,
    address: u64,
    request: &Request,
) {
    let hook = stubs.emit_label(request);
    stubs.before_syscalls.insert(address, stubs.here());
    assembler.emit_hook(stubs, address, hook, None);
    let here = stubs.here();
    stubs.distances.push(here);
    stubs.emit_words(address, 0, &[assembler.jump((address as u32).wrapping_sub(here))]);
}

/// Emits the stub for one instruction, and returns the offset to jump to. `loop_target` is the
/// function's entry, and the offset past its hook.
fn emit_site<'a>(
    assembler: &dyn Assembler,
    stubs: &mut Stubs<'a>,
    word: Word,
    hook_calls: &[&Request<'a>],
    loops: &[u64],
    loop_target: &mut Option<(u64, u32)>,
) -> u32 {
    const LABEL: u32 = size_of::<Label>() as u32;
    hook_calls.iter().for_each(|request| stubs.emit_capture(request.capture));
    let entry_offset = stubs.here() + if hook_calls.is_empty() { 0 } else { LABEL };
    for (index, request) in hook_calls.iter().enumerate() {
        if index > 0 {
            stubs.emit_words(word.address, 0, &[assembler.jump(4 + LABEL)]);
        }
        let hook = stubs.emit_label(request);
        assembler.emit_hook(
            stubs,
            word.address,
            hook,
            (index + 1 == hook_calls.len()).then_some(word),
        );
        if let HookTarget::Calls(_) = request.aim {
            *loop_target = Some((word.address, stubs.here()));
        }
    }
    let inside = loop_target.filter(|_| loops.contains(&word.address));
    assembler.emit_moved(stubs, word, &|stubs, target, stands_for| {
        let here = stubs.here();
        let offset = inside.filter(|it| it.0 == target).map(|it| it.1);
        let offset = offset.or(stubs.before_syscalls.get(&target).copied());
        stubs.distances.extend(offset.is_none().then_some(here));
        stubs.emit_words(
            stands_for,
            0,
            &[assembler.jump(offset.unwrap_or(target as u32).wrapping_sub(here))],
        );
    });
    entry_offset
}
