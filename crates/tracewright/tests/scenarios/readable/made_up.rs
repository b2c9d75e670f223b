//! Recordings that are written here, so that every figure in them is known.

use crate::lab::Lab;
use std::fs::File;
use tracewright_recording::{
    Body, Declaration, Ending, Frame, Identity, Info, Module, ModuleId, ModuleKind, Name, Program,
    Record, StackEnd, StackId, Thread, Writer,
};

pub const MILLISECOND: u64 = 1_000_000;

/// A function on a stack.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub module: &'a str,
    pub function: &'a str,
    /// The line of its declaration in `shop.c`, and the line that is running. `None` without source.
    pub lines: Option<[u32; 2]>,
}

/// A function of the program `shop`, without source.
pub fn call(function: &str) -> Call<'_> {
    Call { module: "/opt/shop", function, lines: None }
}

pub struct MadeUp {
    writer: Writer,
    source: String,
    modules: Vec<(String, ModuleId)>,
    /// It counts up, and serves as both the time and the next frame's address.
    clock: u64,
}

impl MadeUp {
    pub fn new(lab: &Lab, file: &str) -> Self {
        let mut writer = Writer::new(File::create(lab.path(file)).unwrap()).unwrap();
        writer.describe(&Info { sample_period: Some(MILLISECOND), ..Info::default() });
        let source = lab.path("shop.c").display().to_string();
        Self { writer, source, modules: Vec::new(), clock: 0 }
    }

    fn add(&mut self, pid: u32, body: Body) {
        self.clock += 1;
        self.writer.record(&Record { time: self.clock, thread: Thread::main_of(pid), body });
    }

    fn module(&mut self, path: &str) -> ModuleId {
        if let Some((_, id)) = self.modules.iter().find(|(known, _)| known == path) {
            return *id;
        }
        let module = Module { kind: ModuleKind::Elf, path: path.into(), build_id: None };
        let id = self.writer.add_module(&module);
        self.modules.push((path.into(), id));
        id
    }

    fn push(&mut self, stack: StackId, Call { module, function, lines }: Call) -> StackId {
        self.clock += 1;
        let module = self.module(module);
        let frame = Frame::new(module, self.clock, false);
        let frame = self.writer.intern_frame(frame);
        let file = lines.map(|_| self.source.as_str().into());
        let declaration = lines.map(|[declared, _]| Declaration {
            file: file.clone(),
            line: Some(declared),
            column: None,
            is_local: false,
        });
        let identity = Identity { declaration, shares_code_with: None };
        let line = lines.map(|[_, running]| running);
        let name = Name { function: function.into(), file, line, unnamed: None, identity };
        self.writer.name_frame(frame, &[name]);
        self.writer.intern_stack(stack, frame)
    }

    /// Adds a sample of process `pid`, with its outermost call first.
    pub fn sample_of(&mut self, pid: u32, milliseconds: u64, calls: &[Call]) {
        let empty = StackId::empty(StackEnd::Complete);
        let stack = calls.iter().fold(empty, |stack, &call| self.push(stack, call));
        self.add(pid, Body::Sample { stack, weight: milliseconds * MILLISECOND, counted: None });
    }

    pub fn sample(&mut self, milliseconds: u64, calls: &[Call]) {
        self.sample_of(1, milliseconds, calls);
    }

    /// Starts a process, which runs a command whose words are separated by spaces.
    pub fn spawn(&mut self, parent: u32, pid: u32, command: &str) {
        self.add(pid, Body::Fork { parent: Thread::main_of(parent) });
        let arguments = command.replace(' ', "\0") + "\0";
        let arguments = Some(arguments.as_bytes());
        self.add(pid, Body::Exec(Program { comm: "", executable: None, arguments }));
    }

    pub fn finish(self) {
        self.writer.finish(&Ending { time: self.clock, source_was_cut: false }).unwrap();
    }
}
