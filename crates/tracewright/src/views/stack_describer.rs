//! Says in a few words where a stack is, for the tables whose rows are stacks.

use super::sheet::Cell;
use crate::printing::function_names;
use serde_json::json;
use tracewright_analysis::OwnCode;
use tracewright_recording::{FrameId, Location, ModuleKind, Recording, StackId};

/// How the names of the functions of async runtimes start. They say nothing about a task.
const RUNTIMES: [&str; 3] = ["tokio::", "mio::", "parking_lot"];

pub struct StackDescriber<'a> {
    recording: &'a Recording,
    own_code: OwnCode<'a>,
}

impl<'a> StackDescriber<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        Self { recording, own_code: OwnCode::of(recording) }
    }

    fn name(&self, at: &Location) -> &'a str {
        self.recording.names.function_name(at.function)
    }

    /// The stack's frames that are the program's own, innermost first.
    fn own(&self, stack: StackId) -> impl Iterator<Item = (FrameId, &'a Location)> {
        self.recording.locations(stack).filter(|(_, at)| {
            let name = self.name(at).trim_start_matches('<');
            self.own_code.has(at.function) && !RUNTIMES.iter().any(|it| name.starts_with(it))
        })
    }

    /// Describes the program's own frames with their lines, innermost first.
    pub fn places(&self, stack: StackId) -> impl Iterator<Item = String> {
        self.own(stack).map(|at| self.recording.place(at))
    }

    /// The cells of three columns: the program's innermost function, what that was in, and its caller.
    pub fn cells(&self, stack: StackId) -> [Cell<'a>; 3] {
        let Recording { definitions, .. } = self.recording;
        let is_users = |(frame, _): &(FrameId, _)| {
            definitions.module(definitions.frame(*frame).module).kind != ModuleKind::Kernel
        };
        let mut all = self.recording.locations(stack);
        let innermost = all.find(is_users).or(self.recording.locations(stack).next());
        let Some((_, innermost)) = innermost else {
            let reason = definitions.stacks.end(stack).placeholder_name();
            let reason = reason.map_or("[starting]".into(), |it| it.replace("incomplete: ", ""));
            return [Cell::Text(reason.into()), Cell::Unknown, Cell::Unknown];
        };
        let mut own = self.own(stack).map(|(_, at)| self.name(at));
        let function = own.next().unwrap_or(self.name(innermost));
        let inside = Some(self.name(innermost)).filter(|&name| name != function);
        [Some(function), inside, own.next()].map(Cell::text)
    }

    /// The cells of a stack in JSON, and of the reason for its end.
    pub fn json_cells(&self, stack: Option<StackId>) -> [Cell<'a>; 2] {
        let recording = self.recording;
        [
            Cell::Json(json!(stack.map(|stack| function_names(recording, stack)))),
            Cell::text(stack.map(|stack| recording.definitions.stacks.end(stack).reason())),
        ]
    }
}
