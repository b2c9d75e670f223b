//! A module's sites as probes: what each takes, and what its records hold.

use super::choice::Chosen;
use super::module::Module;
use super::signature::{Column, Signature};
use super::sites::Sites;
use super::{Detail, FetchRequests, HookOptions, Site};
use std::collections::BTreeMap;
use tracewright_abi::Arch;
use tracewright_binary::{Convention, Mark, Term, Type};
use tracewright_channel::hooks::action;
use tracewright_fetch::FetchRequest;
use tracewright_patch::Survey;
use tracewright_recording::EventTypeId;
use tracewright_schema::{EventKind, EventType, Level};

/// A probe at a function's entry, and maybe at its return.
pub struct Hook {
    pub module: usize,
    /// Its place among the module's functions.
    pub function: usize,
    pub chosen: Chosen,
    /// The script's, for each of the matches.
    pub bindings: Vec<u32>,
    /// A set of [`action`] bits.
    pub actions: u32,
    pub signature: Signature,
    pub fetches: FetchRequests,
}

/// A probe anywhere but at a function's entry.
pub struct PointHook {
    pub address: u64,
    pub semaphore: Option<u64>,
    pub event: EventType,
    pub signature: Signature,
    pub wants: FetchRequest,
    pub purpose: Purpose,
}

pub enum Purpose {
    /// With its bindings, and its type once that has been written.
    Script(Vec<u32>, Option<EventTypeId>),
    /// With its place among the tracepoints, once they have taken it in.
    Event(Option<usize>),
}

/// Turns the sites of one module into probes.
pub struct ProbeBuilder<'a> {
    pub module: &'a Module,
    /// The module's.
    pub number: usize,
    pub options: &'a HookOptions,
    pub is_for_kernel: bool,
}

impl ProbeBuilder<'_> {
    fn can_take(&self, term: &Term) -> bool {
        let mut wants = FetchRequest::default();
        wants.value(term.clone());
        !(self.is_for_kernel || Arch::HOST == Arch::Arm)
            || wants.compile().registers().all(tracewright_uprobe::can_read)
    }

    pub fn probes(&self, sites: Sites) -> (Vec<Hook>, Vec<PointHook>) {
        let mut hooks: Vec<_> =
            sites.calls.chosen.into_iter().map(|(function, it)| self.hook(function, it)).collect();
        self.module
            .known_survey()
            .into_iter()
            .for_each(|survey| self.share_exits(survey, &mut hooks));
        let mut by_address = BTreeMap::<_, Vec<_>>::new();
        sites
            .points
            .into_iter()
            .for_each(|site| by_address.entry(site.address).or_default().push(site));
        (hooks, by_address.values().map(|sites| self.for_script(sites)).collect())
    }

    fn hook(&self, function: usize, chosen: Chosen) -> Hook {
        let module = self.module;
        let actions = chosen.actions(&self.options.requests);
        let mut signature = Signature::default();
        let mut fetches = FetchRequests::default();
        let mut bindings = Vec::new();
        if actions & action::RETURN != 0 && self.takes_results() {
            module.note_code_facts(function);
        }
        match &self.options.detail {
            &Detail::Arguments(string_size) if actions & action::ENTER != 0 => {
                signature =
                    Signature::of_function(module, (function, chosen.name()), string_size, |it| {
                        self.can_take(it)
                    });
                signature.parameters.iter().for_each(|it| it.want(&mut fetches.entry));
                signature.result.iter().for_each(|it| it.want(&mut fetches.exit));
            }
            Detail::Script(binder) => {
                let sites =
                    chosen.matches.iter().map(|found| Site::of_call(module, function, found));
                bindings = sites.map(|site| binder.bind(module, &site, &mut fetches)).collect();
                signature.parameters.extend((!fetches.entry.is_empty()).then(Column::snapshot));
                signature.result = (!fetches.exit.is_empty()).then(Column::snapshot);
            }
            _ => {}
        }
        Hook { module: self.number, function, chosen, bindings, actions, signature, fetches }
    }

    fn takes_results(&self) -> bool {
        match &self.options.detail {
            Detail::None => false,
            Detail::Arguments(_) => true,
            Detail::Script(binder) => binder.takes_results(),
        }
    }

    /// A call that was jumped to ends with the one that jumped, and has only that one's snapshot.
    fn share_exits(&self, survey: &Survey, hooks: &mut [Hook]) {
        let takes_results = self.takes_results();
        let convention = Convention::of(self.module.binary().arch());
        let own: BTreeMap<_, _> =
            hooks.iter().map(|it| (it.function, it.fetches.exit.clone())).collect();
        for hook in hooks.iter_mut().filter(|it| takes_results && it.actions & action::RETURN != 0)
        {
            let exit = &mut hook.fetches.exit;
            let results =
                [Type::Pointer, Type::Float { size: 8 }].map(|kind| convention.result(&kind));
            results.into_iter().flatten().for_each(|term| exit.value(term));
            let reached = survey.reached_from(hook.function);
            reached.iter().skip(1).filter_map(|it| own.get(it)).for_each(|it| exit.include(it));
        }
    }

    /// They share an address.
    fn for_script(&self, sites: &[Site]) -> PointHook {
        let binder = self.options.binder();
        let mut fetches = FetchRequests::default();
        let bindings = sites
            .iter()
            .filter_map(|site| Some(binder?.bind(self.module, site, &mut fetches)))
            .collect();
        let mark = sites.iter().find_map(|site| site.mark.as_ref());
        let name = match mark {
            Some(mark) => format!("{}:{}", mark.provider, mark.name),
            None => match sites[0].place.as_ref().and_then(|it| it.file.as_ref().zip(it.line)) {
                Some((file, line)) => format!(
                    "{}@{}:{line}",
                    sites[0].function,
                    file.rsplit('/').next().unwrap_or(file)
                ),
                None => sites[0].address.to_string(),
            },
        };
        let signature = Signature { parameters: vec![Column::snapshot()], result: None };
        PointHook {
            address: sites[0].address.0,
            semaphore: mark.and_then(|mark| Some(mark.semaphore?.0)),
            event: self.event_type(name, &signature),
            signature,
            wants: fetches.entry,
            purpose: Purpose::Script(bindings, None),
        }
    }

    pub fn for_event(&self, mark: &Mark) -> PointHook {
        let signature = Signature::of_mark(mark, |it| self.can_take(it));
        let mut wants = FetchRequest::default();
        signature.parameters.iter().for_each(|column| column.want(&mut wants));
        PointHook {
            address: mark.address.0,
            semaphore: mark.semaphore.map(|address| address.0),
            event: self.event_type(format!("{}:{}", mark.provider, mark.name), &signature),
            signature,
            wants,
            purpose: Purpose::Event(None),
        }
    }

    fn event_type(&self, name: String, signature: &Signature) -> EventType {
        let module = Some(self.module.name());
        let fields = signature.fields().collect();
        EventType {
            name,
            kind: EventKind::Event,
            level: Level::DEBUG,
            module,
            fields,
            result: None,
        }
    }
}
