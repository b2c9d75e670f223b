//! A whole module's plan.

use crate::stubs::{Place, Stubs};
use crate::{Capture, Functions, Refusal, Survey};
use crate::{words, x86};
use std::collections::{BTreeMap, BTreeSet};
use tracewright_binary::Binary;
use tracewright_channel::hooks::Edit;

/// The loader's debugger hook, where the agent puts a jump of its own.
pub(crate) const LOADER_HOOK: &[u8] = b"_dl_debug_state";

/// What a hook is to observe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookTarget {
    /// The calls of a function, by its index in [`Functions::all`].
    Calls(usize),
    /// Each time that one instruction is about to run.
    Point {
        /// The instruction's ELF address.
        address: u64,
        /// The ELF address of a USDT semaphore to raise while the hook is in place, if any.
        semaphore: Option<u64>,
    },
    /// Each time that the system call at this ELF address is about to be made. Its instruction stays
    /// in place, since the kernel restarts it there, so the hook follows whatever leads to it.
    BeforeSyscall(u64),
}

/// A request for one hook.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Where the hook goes.
    pub aim: HookTarget,
    /// The number and actions that the stub gives the agent. See
    /// [`tracewright_channel::hooks::Label::function`].
    pub label: u32,
    /// What the agent fetches there.
    pub capture: &'a Capture,
}

/// The stubs and edits that hook one module.
#[derive(Default)]
pub struct Plan {
    /// Whether each request was met, in the order of the requests.
    pub outcomes: Vec<Result<(), Refusal>>,
    /// What the stubs stand for, in order of offset. Each entry has an offset in the stubs, the ELF
    /// address that the code from there on stands for, and how many bytes the stub has pushed.
    pub places: Vec<Place>,
    /// The address of each long jump that was put in padding, and of the short jump that leads to
    /// it, in order.
    pub islands: Vec<(u64, u64)>,
    /// The addresses of the instructions that now run in the stubs, in order.
    pub moved: Vec<u64>,
    stubs: Vec<u8>,
    distances: Vec<u32>,
    addresses: Vec<u32>,
    own_addresses: Vec<u32>,
    semaphores: Vec<u32>,
    pub(crate) edits: Vec<Edit>,
}

impl Plan {
    /// Plans the hooks. Points at one address fire in the order of their requests, and after a
    /// call's entry.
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
                HookTarget::Calls(function) => {
                    survey.check_is_entry(functions, function).map(|()| function)?
                }
                HookTarget::Point { address, .. } | HookTarget::BeforeSyscall(address) => {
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
                words::plan(machine, functions, survey, requests, by_function, &mut plan)
            }
            None => x86::plan(binary, functions, survey, requests, by_function, &mut plan),
        };
        let planted = requests.iter().zip(&plan.outcomes).filter(|(_, outcome)| outcome.is_ok());
        let semaphores: BTreeSet<_> = planted
            .filter_map(|(request, _)| match request.aim {
                HookTarget::Point { semaphore, .. } => u32::try_from(semaphore?).ok(),
                HookTarget::Calls(_) | HookTarget::BeforeSyscall(_) => None,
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

    /// The size of all the stubs in bytes.
    pub fn stubs_size(&self) -> u64 {
        self.stubs.len() as u64
    }

    /// Encodes the plan as the agent reads it. `module` is the recorder's number for the module,
    /// and `is_wanted_caller` says whether calls from it are to be recorded.
    pub fn to_bytes(&self, module: u32, is_wanted_caller: bool) -> Vec<u8> {
        let lists = [&self.distances, &self.addresses, &self.own_addresses, &self.semaphores];
        let sizes =
            [self.stubs.len()].into_iter().chain(lists.map(Vec::len)).chain([self.edits.len()]);
        let header =
            [module, is_wanted_caller.into()].into_iter().chain(sizes.map(|size| size as u32));
        let mut bytes: Vec<_> = header.flat_map(u32::to_ne_bytes).collect();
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
