//! Modules that can bind to one another's LTTng tracepoint table or bookkeeping.

use super::finding::{Finding, abbreviated_list};
use super::libraries::Module;
use std::collections::{BTreeMap, BTreeSet};
use tracewright_sort::SharedSort;

const ADVICE: &str = "link with `-Wl,-z,start-stop-visibility=hidden` and compile with nothing that \
    overrides the `visibility` in LTTng's headers, or make those symbols `local:` in a version \
    script";

/// `modules` are in the order of symbol lookup.
pub fn findings(modules: &[Module]) -> Vec<Finding> {
    let mut taken = BTreeMap::<_, Vec<_>>::new();
    for (loser, module) in modules.iter().enumerate() {
        for symbol in &module.sharing.looked_up {
            let winner = modules.iter().position(|other| other.sharing.exported.contains(symbol));
            if let Some(winner) = winner.filter(|&winner| winner != loser) {
                taken.entry((loser, winner)).or_default().push(symbol);
            }
        }
    }
    // The table and its counters are what keep a module from registering, so they are named first.
    let is_incidental = |name: &&String| !name.starts_with("__st") && !name.ends_with("registered");
    taken.values_mut().for_each(|symbols| symbols.shared_sort_by_key(is_incidental));
    let paired: BTreeSet<_> = taken.keys().flat_map(|&(loser, winner)| [loser, winner]).collect();
    let pairs = taken
        .iter()
        .map(|(&(loser, winner), symbols)| takeover(&modules[loser], &modules[winner], symbols));
    let alone = modules.iter().enumerate().filter(|(index, _)| !paired.contains(index));
    pairs.chain(alone.filter_map(|(_, module)| exposure(module))).collect()
}

fn takeover(loser: &Module, winner: &Module, symbols: &[&String]) -> Finding {
    let name = loser.name();
    let winner = winner.name();
    let symbols = abbreviated_list(symbols);
    let message = format!(
        "{winner} takes over the tracepoint symbols of {name}: both expose {symbols}, and the \
         loader finds those of {winner} first, so the tracepoints of {name} are never registered"
    );
    Finding::new("takeover", loser.affected(), message, format!("rebuild {name}: {ADVICE}"))
}

fn exposure(module: &Module) -> Option<Finding> {
    let symbols: Vec<_> = module.sharing.exported.union(&module.sharing.looked_up).collect();
    let name = module.name();
    (module.is_given && !symbols.is_empty()).then(|| {
        let message = format!(
            "{name} exposes {}: in a process with another module that does, one takes over the \
             other's, whose tracepoints are then never registered",
            abbreviated_list(symbols)
        );
        Finding::new("exposed", module.affected(), message, format!("rebuild {name}: {ADVICE}"))
    })
}
