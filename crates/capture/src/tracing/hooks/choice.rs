//! Which of a module's functions the targets name, and what each is to be called.

use super::Wish;
use super::module::Module;
use std::collections::BTreeMap;
use tracewright_binary::{Error, Role, is_from_c_runtime};
use tracewright_patch::{Function, Refusal};

/// One of the IFUNCs that may choose a function.
pub struct Chooser {
    /// The resolver's place among the module's functions.
    pub resolver: usize,
    /// None if no target names it.
    pub name: Option<String>,
}

#[derive(Default)]
pub struct Chosen {
    /// If a target names the function itself.
    pub own_name: Option<String>,
    pub choosers: Vec<Chooser>,
    /// Those of `channel::hooks`.
    pub actions: u32,
    /// Its returns were asked for, and cannot be seen.
    pub is_entry_only: bool,
}

impl Chosen {
    pub fn name(&self) -> &str {
        let names = self.choosers.iter().map(|chooser| &chooser.name).chain([&self.own_name]);
        names.flatten().next().expect("it was chosen by a name")
    }
}

#[derive(Default)]
pub struct Choice {
    pub chosen: BTreeMap<usize, Chosen>,
    pub refused: Vec<(String, Refusal)>,
}

pub struct Wanted {
    pub wish: Wish,
    pub actions: u32,
    pub has_matched_module: bool,
    pub has_matched: bool,
}

/// The best known of its names that a target matches, and what the targets ask for.
fn name_for(
    function: &Function,
    unnamed: &str,
    wanted: &mut [&mut Wanted],
) -> Option<(String, u32)> {
    let made_up = function.symbols.is_empty().then(|| format!("{unnamed}+{:#x}", function.address));
    let names = function.symbols.iter().map(|symbol| symbol.name()).chain(made_up.as_deref());
    let (mut found, mut actions) = (None, 0);
    for name in names {
        for wanted in wanted.iter_mut() {
            if wanted.wish.target.function.as_ref().is_none_or(|glob| glob.matches_function(name)) {
                (found, actions) = (found.or(Some(name)), actions | wanted.actions);
                wanted.has_matched = true;
            }
        }
    }
    // Its function's start calls it, so one name for both would count a call twice.
    let suffix = if function.role() == Role::Part { ".part" } else { "" };
    found.map(|name| (format!("{name}{suffix}"), actions))
}

pub fn choose<'a>(module: &'a Module, wanted: &mut [&mut Wanted]) -> Result<Choice, &'a Error> {
    let (functions, unnamed) = (module.functions(), &module.short_name);
    let is_entry = |(_, function): &(usize, &Function)| function.role() != Role::Cold;
    let named = functions.all.iter().enumerate().filter(is_entry);
    let named =
        named.filter_map(|(index, function)| Some((index, name_for(function, unnamed, wanted)?)));
    let mut named: BTreeMap<_, _> = named.collect();
    let mut choice = Choice::default();
    if named.is_empty() {
        return Ok(choice);
    }
    let survey = module.survey()?;
    let resolvers =
        (0..functions.all.len()).filter(|&index| functions.all[index].role() == Role::Resolver);
    for resolver in resolvers {
        let (name, actions) = named.remove(&resolver).unzip();
        match survey.implementations(&module.file.binary, functions, resolver) {
            Ok(implementations) => {
                for index in implementations {
                    let chosen = choice.chosen.entry(index).or_default();
                    chosen.choosers.push(Chooser { resolver, name: name.clone() });
                    chosen.actions |= actions.unwrap_or(0);
                }
            }
            Err(refusal) => choice.refused.extend(name.map(|name| (name, refusal))),
        }
    }
    let is_spelt_out = |name: &str| {
        wanted.iter().flat_map(|it| &it.wish.target.function).any(|glob| glob.to_string() == name)
    };
    for (index, (name, actions)) in named {
        // A wildcard means functions that somebody wrote, and not labels, pieces or start-up code.
        let is_written =
            survey.check_is_entry(functions, index).is_ok() && !is_from_c_runtime(name.as_bytes());
        if is_written || is_spelt_out(&name) {
            let chosen = choice.chosen.entry(index).or_default();
            (chosen.own_name, chosen.actions) = (Some(name), chosen.actions | actions);
        }
    }
    choice.chosen.retain(|_, chosen| chosen.actions != 0);
    Ok(choice)
}
