//! What `web/shaping.mjs` has to know of each function. The page holds the stacks as they were
//! recorded, so that its reader can undo what `view` was asked for.

use crate::paths::{FunctionIds, Paths};
use serde::Serialize;
use std::collections::BTreeSet;
use tracewright_analysis::{HIDDEN, NO_OWN_CODE, NameMatches, OwnCode, Shaping, Target};
use tracewright_recording::{EventTypeId, Recording};

/// One shaping flag, with the functions that it matches.
#[derive(Serialize)]
struct Rule<'a> {
    action: &'static str,
    target: String,
    functions: BTreeSet<u32>,
    /// `None` for `--own-code`.
    #[serde(skip)]
    pattern: Option<&'a Target>,
}

/// The functions that keep the weight of a module's stacks, if shaping leaves nothing of them.
#[derive(Serialize)]
struct StandIns {
    module: String,
    hidden: u32,
    foreign: u32,
}

/// Its fields become keys of the page's description.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Roles<'a> {
    shaping: Vec<Rule<'a>>,
    stand_ins: Vec<StandIns>,
    /// The functions that are not frames, but say something about a stack.
    remarks: Vec<u32>,
    /// For each function, 0 if `--own-code` drops it, and otherwise 1.
    is_own: Vec<u8>,
    /// For each function, 1 if it is a library's wrapper of a lock, and otherwise 0.
    is_lock_library: Vec<u8>,
}

impl<'a> Roles<'a> {
    /// Adds the stand-ins to `paths`, which has to have all other functions by now.
    pub fn new(shaping: &'a Shaping, paths: &mut Paths) -> Self {
        let modules: BTreeSet<_> = paths.functions.iter().map(|it| it.module.to_string()).collect();
        let stand_ins = modules.into_iter().map(|module| StandIns {
            hidden: paths.function(HIDDEN, module.clone()),
            foreign: paths.function(NO_OWN_CODE, module.clone()),
            module,
        });
        let stand_ins = stand_ins.collect();
        let rule = |action, pattern: Option<&'a Target>| Rule {
            action,
            target: pattern.map(Target::to_string).unwrap_or_default(),
            functions: BTreeSet::new(),
            pattern,
        };
        let named = shaping.targets().map(|(action, target)| rule(action, Some(target)));
        Self {
            shaping: named.chain(shaping.own_code.then(|| rule("own-code", None))).collect(),
            stand_ins,
            remarks: paths.remarks.iter().copied().collect(),
            is_own: vec![1; paths.functions.len()],
            is_lock_library: paths.functions.iter().map(|it| it.is_lock_library.into()).collect(),
        }
    }

    /// Judges the functions of the recording, or those of the baseline.
    pub fn add(&mut self, recording: &Recording, ids: &FunctionIds) {
        let own = OwnCode::of(recording);
        let hooked = recording.definitions.pairs.iter().filter_map(|pair| {
            let entry = recording.names.locations(pair.entry).last()?;
            Some((entry.function, ids.of_types[pair.function.0 as usize]))
        });
        let on_stacks = ids.on_stacks.iter().map(|(&function, &id)| (function, id));
        for (function, id) in on_stacks.chain(hooked) {
            self.is_own[id as usize] &= u8::from(own.has(function));
        }
        for Rule { functions, pattern, .. } in &mut self.shaping {
            let Some(pattern) = pattern else { continue };
            let matches = NameMatches::targets(recording, std::slice::from_ref(pattern));
            let on_stacks = ids.on_stacks.iter().filter(|(it, _)| matches.has_function(**it));
            functions.extend(on_stacks.map(|(_, id)| id));
            let types = (0..).map(EventTypeId).zip(&ids.of_types);
            functions.extend(types.filter(|(it, _)| matches.has_type(*it)).map(|(_, id)| id));
        }
    }
}
