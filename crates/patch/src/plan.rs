//! A whole module's plan.

use crate::interior::{Interior, Jump};
use crate::site::{Finder, LONG_JUMP, SHORT_JUMP};
use crate::stubs::{Place, Stop, Stubs};
use crate::{Capture, Functions, Refusal, Survey};
use std::collections::BTreeMap;
use tracewright_binary::Binary;
use tracewright_channel::hooks::Edit;

/// The agent puts a jump of its own there.
const LOADER_HOOK: &[u8] = b"_dl_debug_state";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// The calls of a function, by its place in [`Functions::all`].
    Calls(usize),
    /// Each pass through an address, and the semaphore that goes with it.
    Point { address: u64, semaphore: Option<u64> },
}

pub struct Request<'a> {
    pub aim: Aim,
    /// As [`tracewright_channel::hooks::Label::function`].
    pub label: u32,
    pub capture: &'a Capture,
}

#[derive(Default)]
pub struct Plan {
    /// For each request.
    pub outcomes: Vec<Result<(), Refusal>>,
    /// What each instruction in the stubs stands for, in order.
    pub places: Vec<Place>,
    /// Each jump that was put in padding, and the address that leads to it.
    pub islands: Vec<(u64, u64)>,
    /// The instructions that now run in the stubs, in order.
    pub moved: Vec<u64>,
    stubs: Vec<u8>,
    distances: Vec<u32>,
    addresses: Vec<u32>,
    semaphores: Vec<u32>,
    edits: Vec<Edit>,
}

struct Planner<'a> {
    finder: Finder<'a>,
    requests: &'a [Request<'a>],
    stubs: Stubs<'a>,
    plan: Plan,
}

impl<'a> Planner<'a> {
    fn refuse(&mut self, request: usize, refusal: Refusal) {
        self.plan.outcomes[request] = Err(refusal);
    }

    /// The functions that are only to be hooked at their start, each with its request.
    fn hook_starts(&mut self, starts: &[(usize, usize)]) {
        // A short function needs the padding right after it, and an island can go elsewhere.
        let direct: Vec<_> =
            starts.iter().map(|&(function, _)| self.finder.direct(function)).collect();
        for (&(function, request), site) in starts.iter().zip(direct) {
            match site.or_else(|_| self.finder.indirect(function)) {
                Ok(site) => {
                    let stop = Stop {
                        address: site.address,
                        request: &self.requests[request],
                        counts_jumps: false,
                    };
                    let jump = Jump { address: site.address, island: site.island };
                    self.add(&site.moved, &[stop], &[jump]);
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
        let mut stops = Vec::new();
        for &index in requests {
            let request = &self.requests[index];
            let (address, loops) = match request.aim {
                Aim::Point { address, .. } => (address, Vec::new()),
                Aim::Calls(_) => {
                    let start = functions.all[function].address;
                    (start, interior.branches_to(start).filter(|_| !counts_jumps).collect())
                }
            };
            match interior.settle(address) {
                Some(address) => {
                    stops.push((index, loops, Stop { address, request, counts_jumps }))
                }
                None => self.refuse(index, Refusal::NoInstruction),
            }
        }
        let wanted = stops.iter().flat_map(|(_, loops, stop)| loops.iter().chain([&stop.address]));
        let layout =
            interior.lay_out(&wanted.copied().collect::<Vec<_>>(), &mut self.finder.padding);
        let mut kept = Vec::new();
        for (index, loops, stop) in stops {
            match layout.holds(stop.address) && loops.iter().all(|&it| layout.holds(it)) {
                true => kept.push(stop),
                false => self.refuse(index, Refusal::NoRoom),
            }
        }
        kept.sort_by_key(|stop| (stop.address, !matches!(stop.request.aim, Aim::Calls(_))));
        self.add(&layout.moved, &kept, &layout.jumps);
    }

    fn add(&mut self, moved: &[iced_x86::Instruction], stops: &[Stop<'a>], jumps: &[Jump]) {
        let ways_in = self.stubs.add(self.finder.survey, moved, stops);
        jumps
            .iter()
            .for_each(|jump| self.plan.add_jump(self.finder.survey, jump, ways_in[&jump.address]));
        self.plan.moved.extend(moved.iter().map(|instruction| instruction.ip()));
        self.plan.semaphores.extend(stops.iter().filter_map(|stop| match stop.request.aim {
            Aim::Point { semaphore, .. } => u32::try_from(semaphore?).ok(),
            Aim::Calls(_) => None,
        }));
    }
}

impl Plan {
    /// Points at one address fire in the order of their requests, and after a call's entry.
    pub fn new(
        binary: &Binary,
        functions: &Functions,
        survey: &Survey,
        requests: &[Request],
    ) -> Self {
        let mut finder = Finder { functions, survey, padding: survey.padding.clone() };
        let reserved = functions.named(LOADER_HOOK);
        if let Some(start) = reserved.map(|index| functions.all[index].address) {
            (start..start + 16).for_each(|address| finder.padding.take(address..address + 1));
        }
        let function_of = |aim| {
            survey.check_module()?;
            let function = match aim {
                Aim::Calls(function) => {
                    survey.check_is_entry(functions, function).map(|()| function)?
                }
                Aim::Point { address, .. } => {
                    functions.around(address).ok_or(Refusal::NoInstruction)?
                }
            };
            if Some(function) == reserved { Err(Refusal::Reserved) } else { Ok(function) }
        };
        let plan = Self { outcomes: vec![Ok(()); requests.len()], ..Self::default() };
        let mut planner = Planner { finder, requests, stubs: Stubs::new(), plan };
        let mut by_function = BTreeMap::<_, Vec<_>>::new();
        for (index, request) in requests.iter().enumerate() {
            match function_of(request.aim) {
                Ok(function) => by_function.entry(function).or_default().push(index),
                Err(refusal) => planner.refuse(index, refusal),
            }
        }
        let is_at_start = |_: &usize, all: &mut Vec<usize>| matches!(all[..], [one] if matches!(requests[one].aim, Aim::Calls(_)));
        let starts: Vec<_> = by_function
            .extract_if(.., is_at_start)
            .map(|(function, all)| (function, all[0]))
            .collect();
        planner.hook_starts(&starts);
        by_function
            .iter()
            .for_each(|(&function, all)| planner.hook_interior(binary, function, all));

        let Planner { stubs: Stubs { bytes, distances, addresses, places, .. }, mut plan, .. } =
            planner;
        plan.islands.sort_unstable();
        plan.moved.sort_unstable();
        plan.semaphores.sort_unstable();
        plan.semaphores.dedup();
        Self { stubs: bytes, distances, addresses, places, ..plan }
    }

    fn add_jump(&mut self, survey: &Survey, &Jump { address, island }: &Jump, stub: u32) {
        let mut edit = |address: u64, length: u64, new| {
            let mut old = [0; 5];
            old[..length as usize].copy_from_slice(&survey.code(address)[..length as usize]);
            let (length, leads_to_stubs) = (length as u8, (length == LONG_JUMP).into());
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

    pub fn stubs_size(&self) -> u64 {
        self.stubs.len() as u64
    }

    /// As the agent reads it.
    pub fn to_bytes(&self, module: u32, is_wanted_caller: bool) -> Vec<u8> {
        let lists = [&self.distances, &self.addresses, &self.semaphores];
        let sizes =
            [self.stubs.len()].into_iter().chain(lists.map(Vec::len)).chain([self.edits.len()]);
        let heading =
            [module, is_wanted_caller.into()].into_iter().chain(sizes.map(|size| size as u32));
        let mut bytes: Vec<_> = heading.flat_map(u32::to_ne_bytes).collect();
        bytes.extend(&self.stubs);
        bytes.extend(lists.into_iter().flatten().flat_map(|at| at.to_ne_bytes()));
        for Edit { address, length, leads_to_stubs, old, new } in &self.edits {
            bytes.extend(
                [&address.to_ne_bytes()[..], &[*length, *leads_to_stubs], old, new].concat(),
            );
        }
        bytes
    }
}
