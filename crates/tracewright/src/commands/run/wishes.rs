//! What has to be recorded for a script.

use super::points::{Moment, Subject};
use super::values::chain_of;
use crate::commands::record::DEFAULT_BUFFER;
use tracewright_capture::{HookOptions, Rule, TracingOptions, Wish, Work};
use tracewright_pattern::{Glob, Target};
use tracewright_script::{Probe, Root, Script};

const STRING_SIZE: u32 = 512;

pub fn tracing_options(script: &Script, subjects: &[Subject]) -> TracingOptions {
    let (mut wishes, mut rules, probes) = (Vec::new(), Vec::new(), script.probes());
    for (probe, Subject { module, moment, .. }) in probes.iter().zip(subjects) {
        let mut wish = |function: &Glob, work| {
            let (target, is_optional) =
                (Target::new(module.clone(), function), probe.point.is_optional);
            wishes.push(Wish { target, work, typed: probe.point.to_string(), is_optional });
        };
        match moment {
            Moment::Entry(function) => wish(function, Work::Enter),
            Moment::Return(function) => wish(function, Work::Time),
            Moment::Tracepoint(glob) => rules.push(Rule { glob: glob.clone(), is_on: true }),
            Moment::Life { .. } | Moment::Never => {}
        }
    }
    let has_values = |it: &Probe| {
        it.needs.iter().any(|need| !matches!(need.root, Root::Name))
            || it.uses.arguments
            || it.uses.registers
    };
    let reads_text = |it: &Probe| it.uses.memory || it.needs.iter().any(|need| need.pretty > 0);
    let string_size = if probes.iter().any(reads_text) { STRING_SIZE } else { 0 };
    let mut chains: Vec<_> = probes
        .iter()
        .flat_map(|it| &it.needs)
        .filter_map(chain_of)
        .filter(|it| !it.steps.is_empty())
        .collect();
    chains.sort_by_cached_key(ToString::to_string);
    chains.dedup();
    let hooks = (!wishes.is_empty()).then(|| HookOptions {
        wishes,
        callers: Vec::new(),
        string_size: probes.iter().any(has_values).then_some(string_size),
        with_registers: probes.iter().any(|it| it.uses.arguments || it.uses.registers),
        with_addresses: true,
        chains,
        min_duration: 0,
        depth: u32::MAX,
    });
    let with_stacks = probes.iter().any(|probe| probe.uses.stack);
    TracingOptions {
        rules,
        level: None,
        filter: None,
        triggers: Vec::new(),
        hooks,
        with_stacks,
        waits_when_full: true,
        pool_size: DEFAULT_BUFFER,
    }
}
