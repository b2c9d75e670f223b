//! Decides, for each tracepoint that a process describes, whether it is on and how it is filtered.

use super::hooks;
use super::lttng::{Described, Layout, Planner, describe};
use super::options::EventOptions;
use super::rule::Rule;
use super::segment;
use crate::control::Reply;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use tracewright_channel::catalog::{Catalog, ENTRIES};
use tracewright_channel::hooks::PLAN_REQUEST;
use tracewright_channel::lttng;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_pattern::{Glob, nearest};
use tracewright_recording::{EventTypeId, RunType, Writer};
use tracewright_schema::{EventType, Field, Label};

const LONGEST_DESCRIPTION: usize = 1 << 20;
/// In bytes. Every entry of the catalog could point at one long description.
const MAX_KNOWN: usize = 256 << 20;
const MAX_COMPLAINTS: usize = 10;

/// What reading an event takes.
#[derive(Clone, Copy)]
pub struct Shape {
    pub id: EventTypeId,
    pub run_type: Option<RunType>,
    pub fields: usize,
    pub is_trigger: bool,
}

struct Known {
    /// None for a mark, which is switched and filtered here.
    catalog_id: Option<u16>,
    filter: Vec<u8>,
    event: EventType,
    /// For an LTTng event.
    layout: Option<Layout>,
    /// Why the filter cannot be applied, which discards all of its events.
    misfit: Option<Diagnostic>,
    is_on: bool,
    /// From when it is first turned on.
    shape: Option<Shape>,
}

pub struct Types {
    options: EventOptions,
    /// How many of the rules came from the command line.
    typed_rules: usize,
    known: Vec<Known>,
    /// What is left of [`MAX_KNOWN`].
    room: usize,
    /// Marks that no rule turned on as their module loaded.
    pub idle_marks: Vec<EventType>,
    /// For each catalog id, one more than its place in `known`.
    places: Vec<u32>,
    questions_seen: u32,
    planner: Planner,
    warnings: Vec<Diagnostic>,
}

impl Types {
    pub fn new(mut options: EventOptions) -> Self {
        let triggers = options.triggers.iter().map(|glob| Rule::typed(&glob.to_string(), true));
        options.rules.extend(triggers);
        let typed_rules = options.rules.len();
        let places = vec![0; ENTRIES];
        Self {
            options,
            typed_rules,
            known: Vec::new(),
            room: MAX_KNOWN,
            idle_marks: Vec::new(),
            places,
            questions_seen: 0,
            planner: Planner::default(),
            warnings: Vec::new(),
        }
    }

    #[inline]
    pub fn shape(&self, catalog_id: u16) -> Option<(Shape, Option<&Layout>)> {
        let known = &self.known[self.places[usize::from(catalog_id)].checked_sub(1)? as usize];
        Some((known.shape?, known.layout.as_ref()))
    }

    pub fn answer(
        &mut self,
        catalog: &Catalog,
        mut hooks: Option<&mut hooks::Planner>,
        writer: &mut Writer,
    ) {
        let questions = catalog.questions.load(Acquire);
        if questions == std::mem::replace(&mut self.questions_seen, questions) {
            return;
        }
        let mut budget = 64 * LONGEST_DESCRIPTION;
        for (catalog_id, description) in catalog.unanswered() {
            let length = description.len().min(LONGEST_DESCRIPTION).min(budget);
            budget -= length;
            let description: Vec<_> =
                description[..length].iter().map(|byte| byte.load(Relaxed)).collect();
            if self.places[usize::from(catalog_id)] == 0
                && let Err(warning) = self.consider(
                    catalog_id,
                    Fields(&description),
                    catalog,
                    hooks.as_deref_mut(),
                    writer,
                )
                && self.warnings.len() < MAX_COMPLAINTS
            {
                self.warnings.push(warning);
            }
            catalog.answer(catalog_id);
        }
        segment::announce(&catalog.answers, usize::MAX);
    }

    fn consider(
        &mut self,
        id: u16,
        mut rest: Fields,
        catalog: &Catalog,
        hooks: Option<&mut hooks::Planner>,
        writer: &mut Writer,
    ) -> Result<(), Diagnostic> {
        let stays_off = |cause: String| {
            Diagnostic::new(cause, "it stays off; a newer tracewright may understand it")
        };
        let cut = |Short| stays_off("a tracepoint's description is cut".into());
        let path = Path::new(OsStr::from_bytes(rest.string()));
        if path.as_os_str().len() > libc::PATH_MAX as usize {
            return Err(stays_off("a module's path is longer than any file's".into()));
        }
        let module = rest.text().map_err(cut)?;
        let subject = rest.text().map_err(cut)?;
        match subject.as_bytes() {
            lttng::PLAN => {
                if let Some(plan) = self.planner.plan(path, rest) {
                    catalog.set_filter(id, &plan);
                }
            }
            PLAN_REQUEST if let Some(hooks) = hooks => {
                if !catalog.set_filter(id, hooks.answer(path, rest, writer).map_err(cut)?) {
                    let message =
                        format!("no function of {module} is hooked: its plan has no room");
                    return Err(Diagnostic::new(message, "name fewer functions"));
                }
            }
            lttng::EVENT => {
                let Described { event, for_filter, layout } =
                    describe(&module, rest).map_err(stays_off)?;
                self.add(id, (event, &for_filter), Some(layout), catalog, writer);
            }
            lttng::problem::VERSION => {
                let provider = rest.text().map_err(cut)?;
                let version = rest.text().map_err(cut)?;
                let version = version.strip_prefix('0').unwrap_or(&version);
                return Err(stays_off(format!(
                    "the LTTng provider `{provider}` has interface version {version}, and not 3 or 4"
                )));
            }
            lttng::problem::ARGUMENTS => {
                let event = rest.text().map_err(cut)?;
                let message = format!(
                    "a call site of `{event}` stays off: its provider takes other arguments"
                );
                return Err(Diagnostic::new(message, "build both from the same tracepoint header"));
            }
            _ => {
                let event = parse(module, &subject, rest).map_err(stays_off)?;
                self.add(id, (event.clone(), &event), None, catalog, writer);
            }
        }
        Ok(())
    }

    pub fn has_lttng_event(&self, glob: &Glob) -> bool {
        self.known.iter().any(|known| known.layout.is_some() && glob.matches(&known.event.name))
    }

    fn add(
        &mut self,
        catalog_id: u16,
        (event, for_filter): (EventType, &EventType),
        layout: Option<Layout>,
        catalog: &Catalog,
        writer: &mut Writer,
    ) {
        let Some(room) = self.room.checked_sub(footprint(&event)) else {
            let message = "the tracepoints' descriptions are over the limit of 256 MiB";
            return writer.warn(Diagnostic::new(message, "the later ones stay off"));
        };
        self.room = room;
        let misfit = match self.options.filter.as_ref().map(|filter| filter.compile(for_filter)) {
            Some(Ok(bytecode)) if !catalog.set_filter(catalog_id, &bytecode) => {
                let message =
                    "there was no room for the filter of some tracepoints, which stay off";
                return writer.warn(Diagnostic::new(message, "shorten the filter"));
            }
            compiled => compiled.and_then(Result::err),
        };
        self.known.push(Known {
            catalog_id: Some(catalog_id),
            filter: Vec::new(),
            event,
            layout,
            misfit,
            is_on: false,
            shape: None,
        });
        self.places[usize::from(catalog_id)] = self.known.len() as u32;
        self.switch(self.known.len() - 1, catalog, writer);
    }

    pub fn rules(&self) -> &[Rule] {
        &self.options.rules
    }

    /// Gives its place.
    pub fn add_mark(&mut self, event: &EventType, writer: &mut Writer) -> usize {
        self.known
            .iter()
            .position(|it| it.catalog_id.is_none() && it.event == *event)
            .unwrap_or_else(|| {
                let compiled = self
                    .options
                    .filter
                    .as_ref()
                    .map_or(Ok(Vec::new()), |filter| filter.compile(event));
                let filter = compiled.clone().unwrap_or_default();
                let misfit = compiled.err();
                self.known.push(Known {
                    catalog_id: None,
                    filter,
                    event: event.clone(),
                    layout: None,
                    misfit,
                    is_on: false,
                    shape: None,
                });
                self.decide(self.known.len() - 1, writer);
                self.known.len() - 1
            })
    }

    /// None if the mark is off, or the filter rejects this hit.
    pub fn admit_mark(&self, place: usize, hit: &impl tracewright_filter::Event) -> Option<Shape> {
        let Known { filter, is_on, shape, .. } = &self.known[place];
        shape.filter(|_| *is_on && (filter.is_empty() || tracewright_filter::accepts(filter, hit)))
    }

    fn is_named(&self, event: &EventType) -> bool {
        self.options
            .rules
            .iter()
            .rfind(|rule| rule.glob.matches(&event.name))
            .is_some_and(|rule| rule.is_on)
    }

    fn is_severe_enough(&self, event: &EventType) -> bool {
        self.options.level.is_none_or(|least| event.level <= least)
    }

    fn switch(&mut self, place: usize, catalog: &Catalog, writer: &mut Writer) {
        self.decide(place, writer);
        let Known { catalog_id, is_on, .. } = self.known[place];
        catalog_id.into_iter().for_each(|id| catalog.switch(id, is_on));
    }

    fn decide(&mut self, place: usize, writer: &mut Writer) {
        let Known { event, misfit, .. } = &self.known[place];
        let is_on = self.is_named(event) && self.is_severe_enough(event) && misfit.is_none();
        let known = &mut self.known[place];
        if is_on && known.shape.is_none() {
            let id = writer.add_event_type(&known.event);
            known.shape = Some(Shape {
                id,
                run_type: RunType::of(id, &known.event),
                fields: known.event.fields.len(),
                is_trigger: self
                    .options
                    .triggers
                    .iter()
                    .any(|glob| glob.matches(&known.event.name)),
            });
        }
        known.is_on = is_on;
    }

    /// It also holds for tracepoints that are loaded later.
    pub fn add_rule(&mut self, rule: Rule, catalog: &Catalog, writer: &mut Writer) -> Reply {
        let is_as_asked = |is_on| is_on == rule.is_on;
        self.options.rules.push(rule.clone());
        (0..self.known.len()).for_each(|place| self.switch(place, catalog, writer));
        let matching = || self.switches().into_iter().filter(|(name, _)| rule.glob.matches(name));
        let matched: Vec<_> =
            matching().filter(|(_, is_on)| is_as_asked(*is_on)).map(|(name, _)| name).collect();
        match matching().next() {
            Some((name, _)) if matched.is_empty() => Reply::refused(
                format!("`{name}` stays off"),
                "the recording's --level or --filter leaves it out",
            ),
            _ => Reply::Switched { matched, near: self.near(&rule.glob) },
        }
    }

    pub fn disarm_triggers(&mut self) {
        self.options.triggers.clear();
        self.known
            .iter_mut()
            .flat_map(|known| &mut known.shape)
            .for_each(|shape| shape.is_trigger = false);
    }

    /// Each name, and whether any tracepoint of that name is on.
    pub fn switches(&self) -> Vec<(String, bool)> {
        let mut switches = BTreeMap::<String, bool>::new();
        for known in &self.known {
            *switches.entry(known.event.name.clone()).or_default() |= known.is_on;
        }
        switches.into_iter().collect()
    }

    fn near(&self, glob: &Glob) -> Vec<String> {
        let events = self.known.iter().map(|known| &known.event).chain(&self.idle_marks);
        let names = events.map(|event| event.name.as_str());
        nearest(&glob.to_string(), names).into_iter().map(Into::into).collect()
    }

    pub fn into_warnings(mut self) -> Vec<Diagnostic> {
        let rules = self.options.rules[..self.typed_rules].iter();
        let unmatched: Vec<_> = rules.filter_map(|rule| self.unmatched(rule)).collect();
        self.warnings.extend(unmatched);
        self.warnings.extend(self.misfits());
        let has_lttng_events =
            self.known.iter().any(|known| known.layout.is_some() && known.shape.is_some());
        self.warnings.extend(self.planner.into_warnings(has_lttng_events));
        self.warnings
    }

    fn unmatched(&self, Rule { glob, is_on, typed, .. }: &Rule) -> Option<Diagnostic> {
        let typed = typed.as_ref()?;
        let events = || self.known.iter().map(|known| &known.event);
        let excluded = || self.idle_marks.iter().filter(|_| !is_on);
        let matching = || events().chain(excluded()).filter(|event| glob.matches(&event.name));
        if let Some(event) = matching().min_by_key(|event| event.level) {
            return (*is_on && !self.is_severe_enough(event)).then(|| {
                let advice = format!(
                    "the most severe of them, `{}`, has the level {}",
                    event.name, event.level
                );
                Diagnostic::new(format!("`--level` left out all that `{typed}` matched"), advice)
            });
        }
        let holder = |name: &String| {
            events().chain(&self.idle_marks).find(|event| event.name == *name)?.module.clone()
        };
        let advice = match self.near(glob).first().and_then(|name| Some((name, holder(name)?))) {
            Some((name, module)) => {
                format!("{module} has `{name}`; `tracewright list {module}` shows all that it has")
            }
            None => "`tracewright list BINARY` shows what a program or a library has".into(),
        };
        let modules = events().map(|event| &event.module).collect::<BTreeSet<_>>().len();
        let searched = match modules {
            0 => ": no module that was loaded has any".into(),
            1 => " in the 1 module that has any".into(),
            _ => format!(" in the {modules} modules that have any"),
        };
        Some(Diagnostic::new(format!("`{typed}` matched no tracepoint{searched}"), advice))
    }

    fn misfits(&self) -> Option<Diagnostic> {
        let wanted = self
            .known
            .iter()
            .filter(|known| self.is_named(&known.event) && self.is_severe_enough(&known.event));
        let misfits: BTreeMap<_, _> =
            wanted.filter_map(|known| Some((&known.event.name, known.misfit.as_ref()?))).collect();
        let (name, mistake) = misfits.first_key_value()?;
        let others = if misfits.len() > 1 {
            format!(" and of {} more", misfits.len() - 1)
        } else {
            "".into()
        };
        let advice = match mistake.advice.as_str() {
            "" => "`tracewright list BINARY` shows each event's fields",
            advice => advice,
        };
        let message =
            format!("the filter discards all events of `{name}`{others}: {}", mistake.message);
        Some(Diagnostic { excerpt: mistake.excerpt.clone(), ..Diagnostic::new(message, advice) })
    }
}

/// About how much memory it takes.
fn footprint(event: &EventType) -> usize {
    let of_label = |label: &Label| size_of::<Label>() + label.name.len();
    let of_field = |field: &Field| {
        size_of::<Field>() + field.name.len() + field.labels.iter().map(of_label).sum::<usize>()
    };
    let names = event.name.len() + event.module.as_ref().map_or(0, String::len);
    names + event.fields.iter().map(of_field).sum::<usize>()
}

/// After a signature come each enumerator's value and text.
fn parse(module: String, signature: &str, mut rest: Fields) -> Result<EventType, String> {
    let enumerators: Vec<_> =
        std::iter::from_fn(|| rest.u64().ok().zip(rest.text().ok())).collect();
    let event = EventType::from_signature(
        signature,
        enumerators.iter().map(|(value, text)| (&**text, *value)),
    );
    let event = event.map_err(|fault| fault.to_string())?;
    Ok(EventType { module: Some(module), ..event })
}

#[cfg(test)]
mod tests {
    use super::*;
    use segment::Segment;
    use tracewright_channel::Geometry;
    use tracewright_recording::{Ending, Recording};

    #[test]
    fn descriptions_that_multiply_are_refused_past_the_limit() {
        let segment = Segment::create(Geometry::for_pool_of(0), 0).unwrap();
        let catalog = segment.channel.catalog();
        let file = tempfile::tempfile().unwrap();
        let mut writer = Writer::new(file.try_clone().unwrap()).unwrap();
        // Each of 32 fields gets its own copy of a label of half a MiB.
        let fields = ".enum_s.n".repeat(32);
        let label = "A".repeat(1 << 19);
        for number in 0..20 {
            let text = format!("m\0event.6.p.e{number}{fields}\0--value-enum_s.{label}\0");
            catalog.describe(&|put| put(text.as_bytes())).unwrap();
        }
        let mut types = Types::new(EventOptions::default());
        types.answer(catalog, None, &mut writer);
        assert_eq!(types.switches().len(), 15);
        writer.finish(&Ending::default()).unwrap();
        assert!(Recording::open(file).unwrap().warnings[0].message.ends_with("limit of 256 MiB"));
    }
}
