//! A whole module's plan.

use crate::stubs::{Place, Stubs};
use crate::{Capture, Functions, Refusal, Survey};
use crate::{words, x86};
use std::collections::{BTreeMap, BTreeSet};
use tracewright_binary::Binary;
use tracewright_channel::hooks::Edit;

/// The agent puts a jump of its own there.
pub(crate) const LOADER_HOOK: &[u8] = b"_dl_debug_state";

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
    own_addresses: Vec<u32>,
    semaphores: Vec<u32>,
    pub(crate) edits: Vec<Edit>,
}

impl Plan {
    /// Points at one address fire in the order of their requests, and after a call's entry.
    pub fn new(
        binary: &Binary,
        functions: &Functions,
        survey: &Survey,
        requests: &[Request],
    ) -> Self {
        let reserved = functions.named(LOADER_HOOK);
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
        let mut plan = Self::default();
        let mut by_function = BTreeMap::<_, Vec<_>>::new();
        for (index, request) in requests.iter().enumerate() {
            plan.outcomes.push(
                function_of(request.aim)
                    .map(|function| by_function.entry(function).or_default().push(index)),
            );
        }
        let Stubs { bytes, distances, addresses, own_addresses, places, .. } = match survey.machine
        {
            Some(machine) => {
                words::plan(machine, (functions, survey), requests, by_function, &mut plan)
            }
            None => x86::plan(binary, (functions, survey), requests, by_function, &mut plan),
        };
        let planted = requests.iter().zip(&plan.outcomes).filter(|(_, outcome)| outcome.is_ok());
        let semaphores: BTreeSet<_> = planted
            .filter_map(|(request, _)| match request.aim {
                Aim::Point { semaphore, .. } => u32::try_from(semaphore?).ok(),
                Aim::Calls(_) => None,
            })
            .collect();
        plan.islands.sort_unstable();
        plan.moved.sort_unstable();
        Self {
            stubs: bytes,
            distances,
            addresses,
            own_addresses,
            semaphores: Vec::from_iter(semaphores),
            places,
            ..plan
        }
    }

    pub fn stubs_size(&self) -> u64 {
        self.stubs.len() as u64
    }

    /// As the agent reads it.
    pub fn to_bytes(&self, module: u32, is_wanted_caller: bool) -> Vec<u8> {
        let lists = [&self.distances, &self.addresses, &self.own_addresses, &self.semaphores];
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
