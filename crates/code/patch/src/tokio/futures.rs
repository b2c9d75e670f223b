//! Finds the type of the future that a task's vtable is for.
//!
//! Most symbols have no generic arguments, but those of the functions that drop a value do. The compiler merges such
//! functions if they are alike, so one of them is believed only if no other type can have it.

use super::{Tokio, Vtable};
use crate::{Functions, Survey};
use std::collections::BTreeSet;
use tracewright_abi::ElfAddress;

/// The types whose first argument is a task's future.
const HOLDERS: [&str; 3] = ["task::core::Cell<", "task::core::Stage<", "task::core::CoreStage<"];
/// The most functions that one search goes through.
const MAX_REACHED: usize = 48;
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

/// The function and those that it calls, nearest first. Only those that `goes_on` picks are looked into.
fn reached(
    function: usize,
    functions: &Functions,
    survey: &Survey,
    goes_on: impl Fn(&str) -> bool,
) -> Vec<usize> {
    let mut reached = vec![function];
    for next in 0..MAX_REACHED {
        let Some(&caller) = reached.get(next) else { break };
        if names_of(functions, caller).any(&goes_on) {
            for callee in survey.callees(functions, caller) {
                reached.extend((!reached.contains(&callee)).then_some(callee));
            }
        }
    }
    reached
}

/// Whether a function is one of those through which tokio gets to a task's future.
fn is_harness(name: &str) -> bool {
    name.trim_start_matches('<').starts_with("tokio::runtime::task::")
}

/// The function that drops such a task.
pub(super) fn drop_glue(vtable: &Vtable, functions: &Functions, survey: &Survey) -> Option<usize> {
    let mut all = reached(vtable.dealloc, functions, survey, is_harness).into_iter();
    all.find(|&it| names_of(functions, it).any(|name| held_future(name).is_some()))
}

/// The types that the symbols of its poll name or, if they name none, those of its drop glue.
fn candidates<'a>(vtable: &Vtable, functions: &'a Functions) -> (BTreeSet<&'a str>, bool) {
    let own = names_of(functions, vtable.poll).filter_map(|it| argument_after(it, "::poll::<"));
    let own: BTreeSet<_> = own.collect();
    if !own.is_empty() {
        return (own, true);
    }
    let glue = vtable.drop_glue.into_iter().flat_map(|glue| names_of(functions, glue));
    (glue.filter_map(held_future).collect(), false)
}

/// Whether its future is a `Pin<Box<dyn Future>>`.
pub(super) fn is_boxed(vtable: &Vtable, functions: &Functions) -> bool {
    let (types, _) = candidates(vtable, functions);
    let is_dynamic =
        |it: &&str| it.starts_with("core::pin::Pin<") && unwrapped(it).starts_with("dyn ");
    !types.is_empty() && types.iter().all(is_dynamic)
}

impl Tokio {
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
            let vtable = self.vtables.values().find(is_its).filter(|it| is_boxed(it, functions))?;
            let name = self
                .boxed_future(table, functions)
                .or_else(|| candidates(vtable, functions).0.first().map(|it| unwrapped(it).into()));
            return Some(FutureType {
                name,
                is_certain: true,
                is_blocking: false,
                is_worker: false,
            });
        };
        let (types, are_own) = candidates(vtable, functions);
        let alike = self.vtables.values().filter(|it| it.schedule == vtable.schedule);
        let is_blocking = alike
            .clone()
            .any(|it| candidates(it, functions).0.iter().any(|it| it.contains("::BlockingTask<")));
        let sharers = alike.filter(|it| it.drop_glue == vtable.drop_glue && it.poll != vtable.poll);
        let sharers = if are_own { 0 } else { sharers.count() };
        let polled = reached(vtable.poll, functions, survey, is_harness);
        let polled: BTreeSet<_> =
            polled.into_iter().flat_map(|it| names_of(functions, it)).collect();
        let declared = || {
            let address = ElfAddress(functions.all[vtable.poll].address);
            let name = declared_name(address)?;
            argument_after(&name, "poll<").map(str::to_owned)
        };
        let certain = only(types.iter().filter(|_| sharers == 0))
            .or_else(|| only(types.iter().filter(|it| polled.contains(unwrapped(it)))))
            .map(|&it| it.to_owned())
            .or_else(declared);
        let is_runtimes = |name: &&str| name.contains("scheduler::multi_thread::worker::");
        let is_worker = is_blocking
            && (types.iter().chain(&certain.as_deref()).any(is_runtimes)
                || polled.iter().any(|name| name.ends_with("multi_thread::worker::run")));
        // Link-time optimisation drops the names of the functions that it merges.
        let listed = (types.len() > sharers).then(|| {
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
