//! Collects what a handler may read, and writes that into its [`Probe`].

use super::values::Values;
use crate::{Extent, Formula, Probe, Read, Span, TargetValue, limits};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

pub struct ReadSet {
    pub arguments: BTreeSet<u32>,
    pub registers: BTreeSet<Option<String>>,
    /// The possible values of each input of each target value.
    inputs: Vec<Vec<Values>>,
    /// Each place in the script that reads, with its addresses.
    sites: Vec<(Site, Values)>,
    site_slots: FxHashMap<Site, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site {
    extent: Extent,
    at_entry: bool,
    span: Span,
}

impl ReadSet {
    pub fn new(needs: &[TargetValue]) -> Self {
        Self {
            arguments: BTreeSet::new(),
            registers: BTreeSet::new(),
            inputs: needs
                .iter()
                .map(|target_value| vec![Values::none(); target_value.inputs.len()])
                .collect(),
            sites: Vec::new(),
            site_slots: FxHashMap::default(),
        }
    }

    pub fn inputs(&mut self, target_value: usize, given: &[Values]) {
        for (known, given) in self.inputs[target_value].iter_mut().zip(given) {
            *known = known.union(given);
        }
    }

    pub fn read(&mut self, addresses: &Values, extent: Extent, at_entry: bool, span: Span) {
        let site = Site { extent, at_entry, span };
        let slot = *self.site_slots.entry(site).or_insert_with(|| {
            self.sites.push((site, Values::none()));
            self.sites.len() - 1
        });
        self.sites[slot].1 = self.sites[slot].1.union(addresses);
    }

    /// Says which target values can be evaluated at the hit. One that is its own input never can.
    fn known_target_values(&self) -> Vec<bool> {
        let mut known = vec![false; self.inputs.len()];
        for _ in 0..limits::TARGET_VALUE_DEPTH {
            let is_known = |input| usable(input, &known).is_some_and(|all| !all.is_empty());
            known = self.inputs.iter().map(|inputs| inputs.iter().all(is_known)).collect();
        }
        known
    }

    pub fn report(self, probe: &mut Probe) {
        let known = self.known_target_values();
        for (target_value, inputs) in probe.needs.iter_mut().zip(&self.inputs) {
            let formulas = |input| usable(input, &known).unwrap_or_default().to_vec();
            target_value.inputs = inputs.iter().map(formulas).collect();
        }
        for &(Site { extent, at_entry, span }, ref addresses) in &self.sites {
            let read = |address| Read { address, extent, at_entry, span };
            match usable(addresses, &known) {
                Some(formulas) if probe.reads.len() + formulas.len() <= limits::KNOWN_READS => {
                    probe.reads.extend(formulas.iter().cloned().map(Some).map(read));
                }
                _ => probe.reads.push(read(None)),
            }
        }
        probe.arguments = self.arguments.into_iter().collect();
        probe.registers = self.registers.into_iter().collect();
    }
}

fn usable<'a>(values: &'a Values, known_target_values: &[bool]) -> Option<&'a [Formula]> {
    values
        .formulas()
        .filter(|all| all.iter().all(|formula| is_usable(formula, known_target_values)))
}

fn is_usable(formula: &Formula, known_target_values: &[bool]) -> bool {
    match formula {
        Formula::TargetValue(target_value) => known_target_values[*target_value],
        Formula::Load { address, .. } => is_usable(address, known_target_values),
        Formula::Binary(_, left, right) => {
            is_usable(left, known_target_values) && is_usable(right, known_target_values)
        }
        _ => true,
    }
}
