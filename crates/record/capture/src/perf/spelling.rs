//! Reads the name of a perf event as perf spells it, such as `cycles:u` or `cpu/event=0x3c/`.

use std::path::Path;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::event_names::{self, Code, kind};
use tracewright_kernel::perf::{Attributes, PMU_FOLDER, Pmu, Tracepoint, flag};
use tracewright_pattern::nearest;

const MODES: u64 = flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV;
const MACHINES: u64 = flag::EXCLUDE_HOST | flag::EXCLUDE_GUEST;
const MAX_PRECISION: u64 = 3;

/// How often an event takes a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// About this many times a second.
    Frequency(u32),
    /// Once for this many occurrences.
    Period(u64),
}

/// An event on one PMU.
#[derive(Clone, Debug, Default)]
pub(super) struct Variant {
    /// Only its kind, its configs and its kind of breakpoint are set.
    pub attributes: Attributes,
    /// `None` if every CPU has it.
    pub cpus: Option<Vec<u32>>,
}

/// A perf event that the user has named.
#[derive(Clone, Debug, Default)]
pub struct PerfEvent {
    /// What was typed, or else the value of its term `name`.
    pub name: String,
    /// From its term `period` or `freq`.
    pub rate: Option<Rate>,
    /// A hybrid CPU has one for each kind of core.
    pub(super) variants: Vec<Variant>,
    /// The modes that its modifiers leave out, and whether it is pinned.
    pub(super) flags: u64,
    /// The values of `precise_ip` that will do, best first.
    pub(super) precisions: Vec<u64>,
}

impl PerfEvent {
    /// Cuts a list at its commas, other than those between an event's terms. The braces of groups go.
    pub fn split_list(list: &str) -> Vec<String> {
        let mut names = Vec::<String>::new();
        for part in list.split(',') {
            let is_open =
                |name: &&mut String| name.matches('/').count() == 1 && !name.starts_with("mem:");
            match names.last_mut().filter(is_open) {
                Some(name) => *name += &format!(",{part}"),
                None => names.push(part.into()),
            }
        }
        let mut group_start = 0;
        for index in 0..names.len() {
            if let Some(name) = names[index].trim().strip_prefix('{') {
                names[index] = name.into();
                group_start = index;
            }
            if let Some((name, shared)) = names[index].clone().split_once('}') {
                names[index] = name.into();
                // The members all get the group's modifiers.
                for member in &mut names[group_start..=index] {
                    let has_own = member.contains([':', '/']);
                    *member += if has_own { shared.trim_start_matches(':') } else { shared };
                }
            }
        }
        names.into_iter().map(|name| name.trim().into()).collect()
    }

    /// Finds an event of this machine's, which may be one of the kernel's tracepoints.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        Self::parse_for(text, &Pmu::all(Path::new(PMU_FOLDER)))
    }

    /// Whether the text is meant as one of perf's events, and not as a pattern for tracepoints.
    pub fn is_meant(text: &str) -> bool {
        let has_terms = text.contains('/') && !text.contains('*');
        let (name, modifiers) = text.split_once(':').unwrap_or((text, ""));
        let is_known = || named(name, &Pmu::all(Path::new(PMU_FOLDER))).is_some();
        has_terms
            || text.starts_with("mem:0x")
            || (Self::default().modify(modifiers).is_ok() && is_known())
    }

    /// The names of this machine's events that are like the typed one.
    pub fn near_names(typed: &str) -> Vec<String> {
        let known = known_names(&Pmu::all(Path::new(PMU_FOLDER)));
        nearest(typed, known.iter().map(String::as_str)).into_iter().map(Into::into).collect()
    }

    fn parse_for(text: &str, pmus: &[Pmu]) -> Result<Self, Diagnostic> {
        let mut event = Self { name: text.into(), ..Self::default() };
        let modifiers = if let Some(rest) = text.strip_prefix("mem:") {
            event.watch_address(rest)
        } else if let Some((name, rest)) = text.split_once('/') {
            let unclosed = || {
                Diagnostic::new("its terms have no closing `/`", "write it as in `cpu/event=0x3c/`")
            };
            let (terms, modifiers) = rest
                .split_once('/')
                .ok_or_else(unclosed)
                .map_err(|it| it.prefixed(&format!("`{text}`: ")))?;
            event.set_terms(name, terms, pmus).map(|()| modifiers.trim_start_matches(':'))
        } else {
            let (name, rest) = text.split_once(':').unwrap_or((text, ""));
            let (variants, modifiers) = (named(name, pmus).map(|variants| (variants, rest)))
                .or_else(|| tracepoint(name, rest))
                .ok_or_else(|| unknown(text, name, pmus))?;
            event.variants = variants;
            Ok(modifiers)
        };
        let modified = modifiers.and_then(|modifiers| event.modify(modifiers));
        modified.map(|()| event).map_err(|cause| cause.prefixed(&format!("`{text}`: ")))
    }

    pub(super) fn code(&self) -> Code {
        let Attributes { kind, config, .. } = self.variants[0].attributes;
        (kind, config)
    }

    /// Whether it counts nanoseconds on a CPU.
    pub fn is_clock(&self) -> bool {
        event_names::is_clock(self.code())
    }

    /// Whether its modifiers leave nothing out.
    pub fn is_unmodified(&self) -> bool {
        self.flags == 0
    }

    fn modify(&mut self, modifiers: &str) -> Result<(), Diagnostic> {
        let mut wanted = 0;
        let mut precision = 0;
        for letter in modifiers.chars() {
            match letter {
                'u' => wanted |= flag::EXCLUDE_USER,
                'k' => wanted |= flag::EXCLUDE_KERNEL,
                'h' => wanted |= flag::EXCLUDE_HV,
                'H' => wanted |= flag::EXCLUDE_HOST,
                'G' => wanted |= flag::EXCLUDE_GUEST,
                'I' => self.flags |= flag::EXCLUDE_IDLE,
                'D' => self.flags |= flag::PINNED,
                'p' if precision < MAX_PRECISION => precision += 1,
                // The last two are about groups, and each event here is sampled by itself.
                'P' | 'S' | 'W' => {}
                _ => {
                    let advice = "use u, k, h, H, G, I, D, P, or up to three of p";
                    return Err(Diagnostic::new(format!("`{letter}` is no modifier here"), advice));
                }
            }
        }
        // To name one of a set leaves out the others.
        for set in [MODES, MACHINES].into_iter().filter(|set| wanted & set != 0) {
            self.flags |= set & !wanted;
        }
        let best = if modifiers.contains('P') { MAX_PRECISION } else { precision };
        self.precisions = (precision..=best).rev().collect();
        Ok(())
    }

    /// Reads `ADDRESS[/LENGTH][:ACCESS][:MODIFIERS]`, and returns the modifiers.
    fn watch_address<'a>(&mut self, text: &'a str) -> Result<&'a str, Diagnostic> {
        const EXECUTE: u32 = 4;
        let (place, rest) = text.split_once(':').unwrap_or((text, ""));
        let modifiers = rest.trim_start_matches(['r', 'w', 'x']);
        let access = &rest[..rest.len() - modifiers.len()];
        let bits = [('r', 1), ('w', 2), ('x', EXECUTE)].into_iter();
        let bp_type = bits
            .filter(|(letter, _)| access.contains(*letter))
            .map(|(_, bit)| bit)
            .reduce(|a, b| a | b)
            .unwrap_or(3);
        let usual_length = if bp_type == EXECUTE { size_of::<usize>() as u64 } else { 4 };
        let (config1, config2) = match place.split_once('/') {
            Some((address, length)) => (number(address)?, number(length)?),
            None => (number(place)?, usual_length),
        };
        let attributes = Attributes {
            kind: kind::BREAKPOINT,
            bp_type,
            config1,
            config2,
            ..Attributes::default()
        };
        self.variants = vec![Variant { attributes, cpus: None }];
        Ok(modifiers.trim_start_matches(':'))
    }

    /// `name` is that of a PMU, or of an event that the terms only add to.
    fn set_terms(&mut self, name: &str, terms: &str, pmus: &[Pmu]) -> Result<(), Diagnostic> {
        let pmu = pmus.iter().find(|pmu| pmu.name == name);
        self.variants = match pmu {
            Some(pmu) => vec![on_pmu(pmu, (pmu.kind, 0))],
            None => named(name, pmus).ok_or_else(|| {
                let names: Vec<_> = pmus.iter().map(|pmu| pmu.name.as_str()).collect();
                Diagnostic::new(
                    format!("this machine has no PMU `{name}`"),
                    format!("it has {}", names.join(", ")),
                )
            })?,
        };
        for term in terms.split(',').map(str::trim).filter(|term| !term.is_empty()) {
            match (term.split_once('='), pmu) {
                (Some(("name", value)), _) => self.name = value.trim_matches('\'').into(),
                (Some(("period", value)), _) => {
                    self.rate = Some(Rate::Period(number(value)?.max(1)))
                }
                (Some(("freq", value)), _) => {
                    self.rate =
                        Some(Rate::Frequency(number(value)?.clamp(1, u32::MAX.into()) as u32));
                }
                (None, Some(pmu))
                    if let Some(code) = common(term).filter(|_| pmu.event(term).is_none()) =>
                {
                    self.variants = vec![on_pmu(pmu, code)];
                }
                (_, Some(pmu)) => set_term(&mut self.variants[0].attributes, pmu, term)?,
                (_, None) => {
                    let advice = "it takes `period`, `freq` and `name`";
                    return Err(Diagnostic::new(format!("`{name}` has no term `{term}`"), advice));
                }
            }
        }
        Ok(())
    }
}

/// An event that every kernel knows by number, or one of the CPU's by its own.
fn common(name: &str) -> Option<Code> {
    let known = event_names::all().into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    let raw = || u64::from_str_radix(name.strip_prefix('r')?.trim_start_matches("0x"), 16).ok();
    known.map(|(_, code)| code).or_else(|| Some((kind::RAW, raw()?)))
}

/// Intel's hybrid CPUs need to be told which PMU is meant. Others go by the CPU that an event is on.
fn is_hybrid(pmu: &Pmu) -> bool {
    pmu.name.starts_with("cpu_") && pmu.cpus.is_some()
}

fn on_pmu(pmu: &Pmu, code: Code) -> Variant {
    let (kind, config) = match code {
        (kind @ (kind::HARDWARE | kind::CACHE), config) if is_hybrid(pmu) => {
            (kind, u64::from(pmu.kind) << 32 | config)
        }
        (kind::RAW, config) => (pmu.kind, config),
        code => code,
    };
    Variant {
        attributes: Attributes { kind, config, ..Attributes::default() },
        cpus: pmu.cpus.clone(),
    }
}

fn everywhere((kind, config): Code) -> Vec<Variant> {
    vec![Variant { attributes: Attributes { kind, config, ..Attributes::default() }, cpus: None }]
}

fn named(name: &str, pmus: &[Pmu]) -> Option<Vec<Variant>> {
    let variants: Vec<_> = match common(name) {
        Some(code) if code.0 == kind::SOFTWARE || !pmus.iter().any(is_hybrid) => everywhere(code),
        Some(code) => {
            pmus.iter().filter(|pmu| is_hybrid(pmu)).map(|pmu| on_pmu(pmu, code)).collect()
        }
        None => {
            let on = |pmu: &Pmu| {
                let mut variant = pmu.event(name).map(|_| on_pmu(pmu, (pmu.kind, 0)))?;
                set_term(&mut variant.attributes, pmu, name).ok().map(|()| variant)
            };
            pmus.iter().filter_map(on).collect()
        }
    };
    Some(variants).filter(|variants| !variants.is_empty())
}

/// `rest` has the tracepoint's name, and then any modifiers, which are returned.
fn tracepoint<'a>(system: &str, rest: &'a str) -> Option<(Vec<Variant>, &'a str)> {
    let (name, modifiers) = rest.split_once(':').unwrap_or((rest, ""));
    let found = Tracepoint::find(&format!("{system}/{name}"))?;
    Some((everywhere((kind::TRACEPOINT, found.id)), modifiers))
}

/// Applies a term such as `umask=0x4f` or `edge`, or all those of a named event.
fn set_term(attributes: &mut Attributes, pmu: &Pmu, term: &str) -> Result<(), Diagnostic> {
    match pmu.event(term) {
        Some(terms) => terms.split(',').try_for_each(|term| set_bits(attributes, pmu, term.trim())),
        None => set_bits(attributes, pmu, term),
    }
}

fn set_bits(attributes: &mut Attributes, pmu: &Pmu, term: &str) -> Result<(), Diagnostic> {
    let (name, value) = term.split_once('=').unwrap_or((term, "1"));
    let format = pmu.term(name).unwrap_or_else(|| format!("{name}:0-63"));
    let (word, ranges) = format.split_once(':').unwrap_or_default();
    let word = match word {
        "config" => &mut attributes.config,
        "config1" => &mut attributes.config1,
        "config2" => &mut attributes.config2,
        _ => {
            let known = [pmu.term_names(), pmu.event_names()].concat();
            let advice = with_near_names(name, &known, "`perf list` shows what it has");
            return Err(Diagnostic::new(format!("the PMU `{}` has no `{name}`", pmu.name), advice));
        }
    };
    let mut rest = number(value)?;
    // The bits are listed as CPUs are.
    for bit in tracewright_kernel::procfs::parse_cpu_list(ranges).take_while(|&bit| bit < 64) {
        *word = *word & !(1 << bit) | (rest & 1) << bit;
        rest >>= 1;
    }
    match rest {
        0 => Ok(()),
        _ => Err(Diagnostic::new(
            format!("{value} is too large for `{name}`"),
            format!("its bits are {format}"),
        )),
    }
}

fn number(text: &str) -> Result<u64, Diagnostic> {
    let parsed =
        text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
    parsed
        .map_err(|_| Diagnostic::new(format!("`{text}` is no number"), "write it as in 60 or 0x3c"))
}

fn known_names(pmus: &[Pmu]) -> Vec<String> {
    let common = event_names::all().into_iter().map(|(name, _)| name);
    common.chain(pmus.iter().flat_map(Pmu::event_names)).collect()
}

fn unknown(text: &str, name: &str, pmus: &[Pmu]) -> Diagnostic {
    let others = "there are events such as cycles, cache-misses and page-faults; give one from a CPU's \
                  manual by its number, as in r01c4; the kernel's tracepoints need root";
    Diagnostic::new(
        format!("there is no event `{text}`"),
        with_near_names(name, &known_names(pmus), others),
    )
}

fn with_near_names(typed: &str, known: &[String], otherwise: &str) -> String {
    match &nearest(typed, known.iter().map(String::as_str))[..] {
        [] => otherwise.into(),
        near => format!("similar ones are `{}`", near.join("`, `")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    /// A machine with two kinds of core.
    fn with_hybrid_cpu(text: &str) -> Result<PerfEvent, Diagnostic> {
        let devices = tempfile::tempdir().unwrap();
        for (name, kind, cpus) in [("cpu_core", "4", "0-1"), ("cpu_atom", "10", "2")] {
            for (file, text) in [
                ("type", kind),
                ("cpus", cpus),
                ("format/event", "config:0-7,32-35"),
                ("format/umask", "config:8-15"),
                ("format/edge", "config:18"),
                ("format/ldlat", "config1:0-15"),
                ("events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
            ] {
                let path = devices.path().join(name).join(file);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, format!("{text}\n")).unwrap();
            }
        }
        PerfEvent::parse_for(text, &Pmu::all(devices.path()))
    }

    fn encoded(text: &str) -> Vec<(u32, u64, u64, usize)> {
        let variants = with_hybrid_cpu(text).unwrap().variants.into_iter();
        variants
            .map(|Variant { attributes: it, cpus }| {
                (it.kind, it.config, it.config1, cpus.map_or(0, |it| it.len()))
            })
            .collect()
    }

    #[test]
    fn a_hybrid_cpu_gets_an_event_for_each_kind_of_core() {
        assert_eq!(encoded("instructions"), [(0, 10 << 32 | 1, 0, 1), (0, 4 << 32 | 1, 0, 2)]);
        assert_eq!(encoded("r1c4"), [(10, 0x1c4, 0, 1), (4, 0x1c4, 0, 2)]);
        assert_eq!(encoded("mem-loads"), [(10, 0x1cd, 3, 1), (4, 0x1cd, 3, 2)]);
        assert_eq!(encoded("cpu_atom/cycles/u"), [(0, 10 << 32, 0, 1)]);
        assert_eq!(encoded("faults"), [(1, 2, 0, 0)]);
    }

    #[test]
    fn terms_go_to_the_bits_that_sysfs_gives() {
        assert_eq!(encoded("cpu_core/event=0x1c2,umask=4,edge/"), [(4, 0x1_0004_04c2, 0, 2)]);
        assert_eq!(encoded("cpu_core/mem-loads,ldlat=30/P"), [(4, 0x1cd, 30, 2)]);
        let event = with_hybrid_cpu("cs/period=5,name=hops/").unwrap();
        assert_eq!((&*event.name, event.rate), ("hops", Some(Rate::Period(5))));
    }

    #[test]
    fn a_slip_is_named() {
        let fault = |text| {
            with_hybrid_cpu(text)
                .map(drop)
                .map_err(|it| format!("{}; {}", it.message, it.advice))
                .unwrap_err()
        };
        assert!(fault("cpu_core/umask=256/").contains("too large for `umask`"));
        assert!(fault("cpu_core/umsk=1/").contains("`umask`"));
        assert!(fault("cpu/event=1/").contains("cpu_atom, cpu_core"));
        assert!(fault("cycles:q").contains("`q` is no modifier"));
        assert!(fault("mem-lods").contains("`mem-loads`"));
    }

    #[test]
    fn a_list_is_cut_between_events_only() {
        let names =
            PerfEvent::split_list("cs,cpu/event=1,umask=2/u,{cycles,r1:p}:u,mem:0x10/4:w,a");
        assert_eq!(
            names,
            ["cs", "cpu/event=1,umask=2/u", "cycles:u", "r1:pu", "mem:0x10/4:w", "a"]
        );
    }

    #[test]
    fn no_text_makes_the_parser_panic() {
        let pieces =
            ["cs", "mem:", "0x1", "/", ",", ":", "{", "}", "=", "r", "é", "period", "p", ""];
        for number in 0..pieces.len().pow(4) {
            let text: String = (0..4)
                .map(|place| pieces[number / pieces.len().pow(place) % pieces.len()])
                .collect();
            for name in PerfEvent::split_list(&text)
                .iter()
                .filter(|name| !name.contains(':') || name.starts_with(['c', 'm']))
            {
                assert!(
                    PerfEvent::parse_for(name, &[])
                        .map_or_else(|it| !it.message.is_empty(), |it| !it.variants.is_empty())
                );
            }
        }
    }

    /// The numbers are those that `perf stat -vv` shows before it opens each event.
    #[test]
    fn events_are_encoded_as_perf_encodes_them() {
        for text in [
            "cycles:u",
            "instructions:k",
            "branch-misses:upp",
            "ref-cycles:uD",
            "LLC-load-misses:u",
            "dTLB-stores:uk",
            "L1-dcache-prefetches:kI",
            "r01c4:u",
            "major-faults:u",
            "mem:0x1000/2:w:u",
        ] {
            let shown = std::process::Command::new("perf")
                .args(["stat", "-vv", "-e", text, "true"])
                .output()
                .unwrap();
            let shown = String::from_utf8_lossy(&shown.stderr).into_owned();
            let (_, first) =
                shown.split_once("perf_event_attr:").unwrap_or_else(|| panic!("{shown}"));
            let lines = first.lines().take_while(|line| !line.starts_with("---"));
            let perfs = |key: &str| {
                let line =
                    lines.clone().find(|line| line.split([' ', ',']).any(|word| word == key));
                line.and_then(|line| line.split_whitespace().find_map(|word| number(word).ok()))
                    .unwrap_or(0)
            };
            let event = PerfEvent::parse_for(text, &[]).unwrap();
            let Attributes { kind, config, bp_type, config1, config2, .. } =
                event.variants[0].attributes;
            let is_set = |bit| u64::from(event.flags & bit != 0);
            for (key, ours) in [
                ("type", kind.into()),
                ("config", config),
                ("bp_type", bp_type.into()),
                ("config1", config1),
                ("config2", config2),
                ("precise_ip", event.precisions[0]),
                ("pinned", is_set(flag::PINNED)),
                ("exclude_user", is_set(flag::EXCLUDE_USER)),
                ("exclude_kernel", is_set(flag::EXCLUDE_KERNEL)),
                ("exclude_hv", is_set(flag::EXCLUDE_HV)),
                ("exclude_idle", is_set(flag::EXCLUDE_IDLE)),
            ] {
                assert_eq!(ours, perfs(key), "{key} of {text}: {shown}");
            }
        }
    }
}
