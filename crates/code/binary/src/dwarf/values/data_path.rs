//! From an address inside a global to the path of the member there, as in `.buckets[3].lock`.

use super::Context;
use super::place::{Object, Place};
use super::type_ref::{Shape, TypeRef};
use crate::dwarf::prototype::MAX_STEPS;
use crate::{ProbePosition, Symbolizer, Term};
use rustc_hash::FxHashMap;
use tracewright_abi::ElfAddress;

/// The types at which a path ends, without their template arguments. Their members would mean
/// nothing to the user.
const LOCKS: [&str; 23] = [
    "mutex",
    "recursive_mutex",
    "timed_mutex",
    "recursive_timed_mutex",
    "shared_mutex",
    "shared_timed_mutex",
    "condition_variable",
    "counting_semaphore",
    "atomic",
    "Mutex",
    "RwLock",
    "Condvar",
    "Once",
    "OnceLock",
    "LazyLock",
    "Barrier",
    "ReentrantLock",
    "RawMutex",
    "RawRwLock",
    "mtx_t",
    "cnd_t",
    "sem_t",
    "_GMutex",
];

/// The type of the global at each address.
pub(super) type Globals = FxHashMap<u64, TypeRef>;

impl Symbolizer {
    /// The path to `offset` in the global at `start`, or `None` if DWARF does not describe that
    /// global.
    pub(crate) fn path_within(&mut self, start: u64, offset: u64) -> Option<String> {
        let probe = ProbePosition::Inside { address: ElfAddress(start), scope: None };
        self.with_context(probe, |context| context.path(*context.globals()?.get(&start)?, offset))?
    }
}

impl Context<'_, '_> {
    fn globals(&self) -> Option<&Globals> {
        if self.module.globals.get().is_none() && self.all_units().is_empty() {
            return None;
        }
        Some(self.module.globals.get_or_init(|| {
            let all = self
                .all_units()
                .iter()
                .flat_map(|&unit| self.catalogue(unit).placed_variables(unit));
            all.filter_map(|id| Some((self.fixed_address(id)?, self.kind_of(id)))).collect()
        }))
    }

    /// The path to `offset` in a value of this type. It stops at libc's locks, which are unnamed
    /// unions whose members begin with two underscores.
    fn path(&self, mut kind: TypeRef, mut offset: u64) -> Option<String> {
        let mut path = String::new();
        for _ in 0..MAX_STEPS {
            match self.shape(kind) {
                Shape::Array { element, .. } => {
                    let size = self.size(element).filter(|&size| size > 0)?;
                    path += &format!("[{}]", offset / size);
                    kind = element;
                    offset %= size;
                }
                Shape::Structure(id) => {
                    let name = self.types.name(id).unwrap_or_default();
                    let members =
                        self.members(&Object::at(Ok(Term::Constant(0)), kind), id).ok()?;
                    let inner = members.into_iter().find_map(|member| {
                        let within = offset.checked_sub(member.object.first_bit / 8)?;
                        let is_placed = member.object.place == Place::Memory(Term::Constant(0));
                        (is_placed && within < self.size(member.object.kind)?)
                            .then_some((member, within))
                    });
                    let is_lock = LOCKS.contains(&name.split('<').next().unwrap_or_default());
                    let Some((member, within)) = inner.filter(|(it, _)| {
                        !is_lock && !matches!(&*it.name, "__data" | "__size" | "__u" | "__val")
                    }) else {
                        break;
                    };
                    // Rust numbers a tuple's fields so, and libstdc++ wraps an array in that member.
                    match member.name.strip_prefix("__").filter(|rest| rest.parse::<u32>().is_ok())
                    {
                        Some(number) => path += &format!(".{number}"),
                        None if member.name == "_M_elems" => {}
                        None => path += &format!(".{}", member.name),
                    }
                    kind = member.object.kind;
                    offset = within;
                }
                _ => break,
            }
        }
        Some(path)
    }
}
