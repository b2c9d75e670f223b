//! A whole module's plan.

use crate::site::{Finder, LONG_JUMP, Padding, SHORT_JUMP, Site};
use crate::stubs::{Place, Stubs};
use crate::{Capture, Functions, Refusal, Survey};
use rustc_hash::FxHashMap;
use tracewright_channel::hooks::Edit;

/// The agent puts a jump of its own there.
const LOADER_HOOK: &[u8] = b"_dl_debug_state";

pub struct Request<'a> {
    /// Its place in [`Functions::all`].
    pub function: usize,
    /// As [`tracewright_channel::hooks::Label::function`].
    pub label: u32,
    pub capture: Option<&'a Capture>,
}

#[derive(Default)]
pub struct Plan {
    /// For each request.
    pub outcomes: Vec<Result<(), Refusal>>,
    /// What each instruction in the stubs stands for, in order.
    pub places: Vec<Place>,
    /// Each jump that was put in padding, and the address that leads to it.
    pub islands: Vec<(u64, u64)>,
    stubs: Vec<u8>,
    distances: Vec<u32>,
    addresses: Vec<u32>,
    edits: Vec<Edit>,
}

impl Plan {
    pub fn new(functions: &Functions, survey: &Survey, requests: &[Request]) -> Self {
        let mut finder = Finder { functions, survey, padding: Padding(survey.padding.clone()) };
        let reserved = functions.named(LOADER_HOOK);
        if let Some(start) = reserved.map(|index| functions.all[index].address) {
            (start..start + 16).for_each(|address| finder.padding.take(address..address + 1));
        }
        let allowed = |&Request { function, .. }: &Request| {
            survey.check_module()?;
            survey.check_is_entry(functions, function)?;
            if Some(function) == reserved { Err(Refusal::Reserved) } else { Ok(function) }
        };
        // A short function needs the padding right after it, and an island can go elsewhere.
        let direct = requests.iter().map(|it| allowed(it).and_then(|index| finder.direct(index)));
        let direct: Vec<_> = direct.collect();

        let (mut plan, mut stubs) = (Self::default(), Stubs::new());
        let mut captures = FxHashMap::default();
        for (request, site) in requests.iter().zip(direct) {
            let site = site.or_else(|_| finder.indirect(allowed(request)?));
            let outcome = site.map(|site| {
                let capture = request.capture.map(|capture| {
                    *captures.entry(capture.to_bytes()).or_insert_with_key(|bytes| {
                        stubs.bytes.extend(bytes);
                        stubs.here() - bytes.len() as u32
                    })
                });
                plan.add_jumps(survey, &site, stubs.add(survey, &site, request.label, capture));
            });
            plan.outcomes.push(outcome);
        }
        let Stubs { bytes, distances, addresses, places } = stubs;
        plan.islands.sort_unstable();
        Self { stubs: bytes, distances, addresses, places, ..plan }
    }

    fn add_jumps(&mut self, survey: &Survey, site: &Site, stub: u32) {
        let mut edit = |address: u64, length: u64, new| {
            let mut old = [0; 5];
            old[..length as usize].copy_from_slice(&survey.code(address)[..length as usize]);
            let (length, leads_to_stubs) = (length as u8, (length == LONG_JUMP).into());
            self.edits.push(Edit { address: address as u32, length, leads_to_stubs, old, new });
        };
        let from = site.island.unwrap_or(site.address);
        let [a, b, c, d] = stub.wrapping_sub((from + LONG_JUMP) as u32).to_le_bytes();
        edit(from, LONG_JUMP, [0xe9, a, b, c, d]);
        if let Some(island) = site.island {
            let distance = island.wrapping_sub(site.address + SHORT_JUMP) as u8;
            edit(site.address, SHORT_JUMP, [0xeb, distance, 0, 0, 0]);
            self.islands.push((island, site.address));
        }
    }

    pub fn stubs_size(&self) -> u64 {
        self.stubs.len() as u64
    }

    /// As the agent reads it.
    pub fn to_bytes(&self, module: u32, is_wanted_caller: bool) -> Vec<u8> {
        let sizes =
            [self.stubs.len(), self.distances.len(), self.addresses.len(), self.edits.len()];
        let heading =
            [module, is_wanted_caller.into()].into_iter().chain(sizes.map(|size| size as u32));
        let mut bytes: Vec<_> = heading.flat_map(u32::to_ne_bytes).collect();
        bytes.extend(&self.stubs);
        bytes.extend(self.distances.iter().chain(&self.addresses).flat_map(|at| at.to_ne_bytes()));
        for Edit { address, length, leads_to_stubs, old, new } in &self.edits {
            bytes.extend(
                [&address.to_ne_bytes()[..], &[*length, *leads_to_stubs], old, new].concat(),
            );
        }
        bytes
    }
}
