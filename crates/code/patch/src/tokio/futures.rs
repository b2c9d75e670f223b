//! Finds the type of the future that a task's vtable is for.
//!
//! Most symbols have no generic arguments, but those of the functions that drop a value do. The compiler merges such
//! functions if they are alike, so one of them is believed only if no other type can have it.

use super::{Tokio, Vtable};
use crate::{Functions, Survey};
use std::collections::{BTreeMap, BTreeSet};
use tracewright_abi::ElfAddress;

/// The types whose first argument is a task's future.
const HOLDERS: [&str; 3] = ["task::core::Cell<", "task::core::Stage<", "task::core::CoreStage<"];
/// The most functions that one search goes through.
const MAX_REACHED: usize = 256;
/// The word of a `dyn Future`'s vtable that is its `poll`.
const DYNAMIC_POLL: u64 = 3;

/// What is known of the future of some tasks.
#[derive(Debug, PartialEq)]
pub struct FutureType {
    /// Its type, or what stands for that.
    pub name: Option<String>,
    /// Whether `name` is one type, and not a list of those that it may be.
    pub is_certain: bool,
    /// Whether it is a closure that `spawn_blocking` runs.
    pub is_blocking: bool,
    /// Whether that closure is the loop of one of the runtime's workers.
    pub is_worker: bool,
}

/// The first generic argument after `opening`, which ends with its bracket.
fn argument_after<'a>(name: &'a str, opening: &str) -> Option<&'a str> {
    let (_, rest) = name.split_once(opening)?;
    let mut depth = 0_u32;
    for (index, letter) in rest.char_indices() {
        match letter {
            '<' | '(' | '[' => depth += 1,
            // That is a function's arrow, which old symbols spell with a dot.
            '>' if rest[..index].ends_with(['-', '.']) => {}
            '>' | ',' if depth == 0 => return Some(&rest[..index]),
            '>' | ')' | ']' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}

/// A future without the box that tokio puts a large one in, and without the wrapper of a blocking closure.
fn unwrapped(future: &str) -> &str {
    const WRAPPERS: [&str; 3] =
        ["tokio::runtime::blocking::task::BlockingTask<", "core::pin::Pin<", "alloc::boxed::Box<"];
    WRAPPERS.into_iter().fold(future, |future, wrapper| {
        argument_after(future, wrapper).filter(|_| future.starts_with(wrapper)).unwrap_or(future)
    })
}

fn names_of(functions: &Functions, function: usize) -> impl Iterator<Item = &str> {
    functions.all[function].symbols.iter().map(|symbol| symbol.name())
}

fn held_future(name: &str) -> Option<&str> {
    let is_glue = name.starts_with("core::ptr::drop_in_place");
    HOLDERS.into_iter().find_map(|holder| argument_after(name, holder)).filter(|_| is_glue)
}

/// A module's code, as far as it shows what a vtable leads to.
#[derive(Clone, Copy)]
pub(super) struct CallGraph<'a> {
    pub functions: &'a Functions,
    pub survey: &'a Survey,
    pub words: &'a BTreeMap<u64, u64>,
}

/// Whether a function is one of those through which tokio gets to a task's future.
fn is_harness(name: &str) -> bool {
    name.trim_start_matches('<').starts_with("tokio::runtime::task::")
}

impl<'a> CallGraph<'a> {
    /// The function and those that it calls, nearest first. Only tokio's own are looked into.
    fn reached(self, function: usize) -> Vec<usize> {
        let Self { functions, survey, words } = self;
        let mut reached = vec![function];
        for next in 0..MAX_REACHED {
            let Some(&caller) = reached.get(next) else { break };
            if names_of(functions, caller).any(is_harness) {
                // A function of another crate, or one that is not optimised, is called through a slot.
                let slots = survey.slots_read_by(functions, caller).into_iter();
                let distant = slots.filter_map(|slot| functions.starting_at(*words.get(&slot)?));
                for callee in survey.callees(functions, caller).into_iter().chain(distant) {
                    reached.extend((!reached.contains(&callee)).then_some(callee));
                }
            }
        }
        reached
    }

    /// The functions that drop such a task. Its poll is not looked into, as that may drop the tasks that it spawns.
    pub fn drop_glue(self, vtable: &Vtable) -> Vec<usize> {
        let all = [vtable.dealloc, vtable.shutdown].into_iter().flat_map(|it| self.reached(it));
        all.filter(|&it| names_of(self.functions, it).any(|name| held_future(name).is_some()))
            .collect()
    }

    /// The names of the functions that its poll gets to.
    fn polled(self, vtable: &Vtable) -> BTreeSet<&'a str> {
        self.reached(vtable.poll).into_iter().flat_map(|it| names_of(self.functions, it)).collect()
    }
}

/// The types that symbols give for a vtable's future.
#[derive(Default)]
struct Candidates<'a> {
    types: BTreeSet<&'a str>,
    /// The vtables of other futures that have the same symbols.
    rivals: Vec<&'a Vtable>,
}

impl Tokio {
    /// The types that the symbols of its poll name or, if they name none, those of the glue that has the fewest
    /// rivals.
    fn candidates<'a>(&'a self, vtable: &Vtable, functions: &'a Functions) -> Candidates<'a> {
        let own = names_of(functions, vtable.poll).filter_map(|it| argument_after(it, "::poll::<"));
        let types: BTreeSet<_> = own.collect();
        if !types.is_empty() {
            return Candidates { types, rivals: Vec::new() };
        }
        let of_glue = |&glue: &usize| {
            let users = self.vtables.values().filter(|it| it.drop_glue.contains(&glue));
            let others: Vec<_> = users.filter(|it| it.poll != vtable.poll).collect();
            // One future has a vtable for each of the two runtimes, and a stage's glue may serve both.
            let is_twin = matches!(others[..], [other] if other.schedule != vtable.schedule);
            let names_scheduler = names_of(functions, glue).any(|it| it.contains(HOLDERS[0]));
            let rivals = if is_twin && !names_scheduler { Vec::new() } else { others };
            let types = names_of(functions, glue).filter_map(held_future).collect();
            (!names_scheduler, Candidates { types, rivals })
        };
        let all = vtable.drop_glue.iter().map(of_glue);
        let best = all.min_by_key(|(is_vague, it)| (it.rivals.len(), it.types.len(), *is_vague));
        best.map(|(_, candidates)| candidates).unwrap_or_default()
    }

    /// Whether its future is a `Pin<Box<dyn Future>>`.
    pub(super) fn is_boxed(&self, vtable: &Vtable, functions: &Functions) -> bool {
        let Candidates { types, rivals } = self.candidates(vtable, functions);
        let is_dynamic =
            |it: &&str| it.starts_with("core::pin::Pin<") && unwrapped(it).starts_with("dyn ");
        types.len() > rivals.len() && types.iter().all(is_dynamic)
    }

    /// Describes the future of a task for which the hooked `function` was called. `table` is the address of the
    /// task's vtable or, for a boxed future, of the box's. `declared_name` reads DWARF, which is slow.
    pub fn future(
        &self,
        function: usize,
        table: u64,
        (functions, survey): (&Functions, &Survey),
        declared_name: impl FnOnce(ElfAddress) -> Option<String>,
    ) -> Option<FutureType> {
        let is_its = |it: &&Vtable| it.poll == function || it.shutdown == function;
        let Some(vtable) = self.vtables.get(&table).filter(is_its) else {
            let vtable =
                self.vtables.values().find(is_its).filter(|it| self.is_boxed(it, functions))?;
            let of_box =
                || self.candidates(vtable, functions).types.first().map(|it| unwrapped(it).into());
            let name = self.boxed_future(table, functions).or_else(of_box);
            return Some(FutureType {
                name,
                is_certain: true,
                is_blocking: false,
                is_worker: false,
            });
        };
        let Candidates { mut types, rivals } = self.candidates(vtable, functions);
        let alike = self.vtables.values().filter(|it| it.schedule == vtable.schedule);
        // One async future's glue may have been merged with a closure's, but not that of them all.
        let of_alike = alike.map(|it| self.candidates(it, functions).types);
        let mut named = of_alike.filter(|types| !types.is_empty()).peekable();
        let is_blocking = named.peek().is_some()
            && named.all(|types| types.iter().any(|it| it.contains("::BlockingTask<")));
        // Link-time optimisation drops the names of the functions that it merges.
        let is_complete = types.len() > rivals.len();
        let graph = CallGraph { functions, survey, words: &self.words };
        let own = graph.polled(vtable);
        let theirs: Vec<_> = rivals.iter().map(|it| graph.polled(it)).collect();
        let pollers = |it: &str| theirs.iter().filter(|all| all.contains(unwrapped(it))).count();
        let is_polled = |it: &str| own.contains(unwrapped(it));
        // A future that one rival alone polls is that rival's.
        types.retain(|it| is_polled(it) || pollers(it) != 1);
        let declared = || {
            let address = ElfAddress(functions.all[vtable.poll].address);
            let name = declared_name(address)?;
            argument_after(&name, "poll<").map(str::to_owned)
        };
        let certain = only(types.iter().filter(|_| is_complete))
            .or_else(|| only(types.iter().filter(|it| is_polled(it) && pollers(it) == 0)))
            .map(|&it| it.to_owned())
            .or_else(declared);
        let is_runtimes = |name: &&str| name.contains("scheduler::multi_thread::worker::");
        let is_worker = is_blocking
            && (types.iter().chain(&certain.as_deref()).any(is_runtimes)
                || own.iter().any(|name| name.ends_with("multi_thread::worker::run")));
        let listed = (is_complete && !types.is_empty()).then(|| {
            let all: Vec<_> = types.iter().map(|it| unwrapped(it)).collect();
            format!("one of {}", all.join(" or "))
        });
        let is_certain = certain.is_some();
        let name = certain.map(|it| unwrapped(&it).into()).or(listed);
        Some(FutureType { name, is_certain, is_blocking, is_worker })
    }

    /// The type behind a `dyn Future`, by the name of the `poll` in its vtable.
    fn boxed_future(&self, table: u64, functions: &Functions) -> Option<String> {
        let poll =
            functions.starting_at(*self.words.get(&table.checked_add(8 * DYNAMIC_POLL)?)?)?;
        let name = names_of(functions, poll).next()?;
        let implementor = name.strip_prefix('<').and_then(|it| Some(it.rsplit_once(" as ")?.0));
        Some(implementor.unwrap_or(name).into())
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_future_is_taken_out_of_its_holder_and_its_wrappers() {
        let name = |future: &str| {
            let glue = format!(
                "core::ptr::drop_in_place<tokio::runtime::task::core::Cell<{future},S<T>>>"
            );
            held_future(&glue).map(|it| unwrapped(it).to_owned())
        };
        let plain = "a::b<(u8,u16),fn() .> u8>::{{closure}}";
        assert_eq!(name(plain).as_deref(), Some(plain));
        let large = "core::pin::Pin<alloc::boxed::Box<a::{async_fn_env#0}, alloc::alloc::Global>>";
        assert_eq!(name(large).as_deref(), Some("a::{async_fn_env#0}"));
        assert_eq!(name("a<<b"), None);
    }
}
