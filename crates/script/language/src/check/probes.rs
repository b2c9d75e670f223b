//! Checks the handler of each probe point, and sorts the handlers by what triggers them.

use super::Checker;
use crate::error::ScriptResult;
use crate::points::{self, Expanded, Trigger};
use crate::program::{Handler, Program, Timer};
use crate::{Probe, limits, reads};

/// Whether a point resolves, which matters to those that yield to it.
#[derive(Clone, Copy, PartialEq)]
enum Resolves {
    Yes,
    No,
    /// Only the host can tell. This is the index of the probe that it decides for.
    AsProbe(usize),
}

impl Checker<'_> {
    pub(super) fn probes(&mut self, program: &mut Program) -> ScriptResult<()> {
        let mut begin = Vec::new();
        let mut end = Vec::new();
        let mut error = Vec::new();
        let mut resolves = Vec::new();
        let mut analysis_steps = 0;
        for Expanded { point, span, statements, yields_to, .. } in points::expand(self.file)? {
            if yields_to.iter().any(|&earlier| resolves[earlier] == Resolves::Yes) {
                resolves.push(Resolves::No);
                continue;
            }
            let as_probe = |&earlier: &usize| match resolves[earlier] {
                Resolves::AsProbe(probe) => Some(probe),
                _ => None,
            };
            let yields_to: Vec<_> = yields_to.iter().filter_map(as_probe).collect();
            let trigger = points::trigger(&point, span, self.file)?;
            resolves.push(match trigger {
                Trigger::Host => Resolves::AsProbe(program.probes.len()),
                Trigger::Missing => Resolves::No,
                _ => Resolves::Yes,
            });
            if matches!(trigger, Trigger::Missing) {
                continue;
            }
            self.scope.is_program_probe = matches!(trigger, Trigger::Host | Trigger::Never);
            if !self.scope.is_program_probe && !yields_to.is_empty() {
                let message = format!("`{point}` cannot follow a point in the program marked `!`");
                return Err(span.error(message).advise("give it a handler of its own"));
            }
            self.scope.is_return_probe = point.components.iter().any(|part| part.name == "return");
            let body = self.body(&statements)?;
            let mut scope = std::mem::take(&mut self.scope);
            let handler = Handler {
                body,
                target_value_offsets: self.include_callees(&mut scope),
                entries: scope.entries,
                point_name: point.to_string(),
                is_oneshot: matches!(trigger, Trigger::Oneshot),
            };
            match trigger {
                Trigger::Begin(order) => begin.push((order, handler)),
                Trigger::Oneshot => begin.push((0, handler)),
                Trigger::End(order) => end.push((order, handler)),
                Trigger::Error(order) => error.push((order, handler)),
                Trigger::Timer(period) => program.timers.push(Timer { period, handler }),
                Trigger::Never | Trigger::Missing => {}
                Trigger::Host => {
                    let mut probe = Probe {
                        point,
                        needs: scope.needs,
                        reads: Vec::new(),
                        arguments: Vec::new(),
                        registers: Vec::new(),
                        uses: scope.uses,
                        yields_to,
                        span,
                    };
                    if scope.has_fetches {
                        analysis_steps += reads::analyze(&mut probe, &handler, &program.functions);
                    }
                    if analysis_steps > limits::ANALYSIS_STEPS_PER_SCRIPT {
                        let max = limits::ANALYSIS_STEPS_PER_SCRIPT;
                        return Err(span.error(format!(
                            "finding what the handlers read takes over {max} steps"
                        )));
                    }
                    program.probes.push(probe);
                    program.handlers.push(handler);
                }
            }
        }
        program.begin = in_order(begin);
        program.end = in_order(end);
        program.error = in_order(error);
        Ok(())
    }
}

/// Sorts handlers by their sequence numbers. Those with the same number keep the script's order.
fn in_order(mut handlers: Vec<(i64, Handler)>) -> Vec<Handler> {
    handlers.sort_by_key(|&(sequence_number, _)| sequence_number);
    handlers.into_iter().map(|(_, handler)| handler).collect()
}
