//! The agent's stubs and thunks, each of which stands for a place in the program.

use crate::address_space::AddressSpace;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tracewright_abi::{LoadBias, RuntimeAddress};
use tracewright_channel::hooks::thunk;
use tracewright_unwind::{Code, Detour};

/// The code that the agent adds for one module's hooks, and the places that it stands for.
#[derive(Default)]
pub struct Stubs {
    /// The size of the stubs' code, in bytes.
    pub size: u64,
    /// From each offset on: the ELF address that it stands for, and how many bytes have been pushed.
    pub places: Vec<(u32, u64, u16)>,
    /// Each jump in the module's padding, and the ELF address that leads to it. Sorted.
    pub islands: Vec<(u64, u64)>,
    /// The ELF addresses of the instructions that run here in place of there. Sorted.
    pub moved: Vec<u64>,
}

/// A module's stubs, as they are installed in one process.
#[derive(Clone)]
pub struct Planted {
    /// Where the stubs' code begins.
    pub start: RuntimeAddress,
    /// The module's load bias in that process.
    pub bias: LoadBias,
    /// Their layout, which processes share.
    pub stubs: Arc<Stubs>,
}

/// The stubs and return thunks of one process.
#[derive(Clone, Default)]
pub struct Detours {
    planted: Vec<Planted>,
    return_addresses: FxHashMap<u64, RuntimeAddress>,
}

impl Detours {
    pub fn is_empty(&self) -> bool {
        self.planted.is_empty()
    }

    pub fn plant(&mut self, planted: Planted) {
        self.planted.push(planted);
    }

    pub fn unload(&mut self, bias: LoadBias) {
        self.planted.retain(|planted| planted.bias != bias);
    }

    pub fn add_thunk(&mut self, thunk: RuntimeAddress, return_address: RuntimeAddress) {
        self.return_addresses.insert(thunk.0, return_address);
    }

    fn find(&self, address: RuntimeAddress) -> Option<Detour> {
        let offset = address.0 % thunk::SIZE as u64;
        if let Some(&address) = self.return_addresses.get(&(address.0 - offset)) {
            let pushed = thunk::PUSHED.iter().find(|(at, _)| u64::from(*at) == offset);
            let pushed = pushed.map_or(0, |&(_, bytes)| bytes.into());
            return Some(Detour { address, is_return_address: true, pushed });
        }
        self.planted.iter().find_map(|Planted { start, bias, stubs }| {
            let (target, pushed) = match address.0.wrapping_sub(start.0) {
                offset if offset < stubs.size => {
                    let after = stubs.places.partition_point(|place| u64::from(place.0) <= offset);
                    stubs.places[..after].last().map(|&(_, target, pushed)| (target, pushed))?
                }
                _ => {
                    let found =
                        stubs.islands.binary_search_by_key(&bias.to_elf(address).0, |it| it.0);
                    (stubs.islands[found.ok()?].1, 0)
                }
            };
            let address = RuntimeAddress(target.wrapping_add(bias.0));
            Some(Detour { address, is_return_address: false, pushed })
        })
    }
}

pub struct WithDetours<'a>(pub &'a AddressSpace, pub &'a Detours);

impl tracewright_unwind::AddressSpace for WithDetours<'_> {
    #[inline]
    fn locate(&self, address: RuntimeAddress) -> Option<Code<'_>> {
        self.0.locate(address)
    }

    fn detour(&self, address: RuntimeAddress) -> Option<Detour> {
        self.1.find(address)
    }
}
