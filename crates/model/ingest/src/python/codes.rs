//! The code objects that each process has defined, and the recording's frames for them.

use super::Interpreter;
use super::lines::line_at;
use super::qualify::Scopes;
use crate::PythonCode;
use crate::extras::CodePart;
use crate::finder::read_file;
use crate::modules::Modules;
use crate::processes::Process;
use rustc_hash::FxHashMap;
use std::path::PathBuf;
use std::sync::Arc;
use tracewright_abi::RuntimeAddress;
use tracewright_channel::extras::PART_LIMITS;
use tracewright_channel::python::{Memory, Part};
use tracewright_recording::{Declaration, Frame, FrameId, Identity, ModuleId, Name, Writer};

/// When a process has this many, those that have not been used for longest are dropped.
const MAX_CODES: usize = 1 << 17;
const MAX_SOURCE_SIZE: u64 = 16 << 20;

struct Code {
    definition: PythonCode,
    /// It is worked out at the first use, when the process's interpreter is known.
    function: Option<Function>,
    /// By position.
    frames: FxHashMap<i32, FrameId>,
    /// How many definitions there had been by its last use.
    used_at: u64,
}

struct Function {
    module: ModuleId,
    /// Tells it from the other functions in its frames' addresses.
    number: u32,
    name: Name,
}

#[derive(Default)]
pub struct Codes {
    /// By pid, and then by key.
    processes: FxHashMap<u32, FxHashMap<u64, Code>>,
    defined: u64,
    /// By module, name and first line.
    numbers: FxHashMap<(ModuleId, Arc<str>, u32), u32>,
    sources: FxHashMap<PathBuf, Scopes>,
}

/// The data in an interpreter's file.
struct FileMemory<'a>(&'a Interpreter);

impl Memory for FileMemory<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> bool {
        let address = self.0.bias.to_elf(RuntimeAddress(address));
        self.0.file.binary.read(address, into.len()).map(|it| into.copy_from_slice(&it)).is_some()
    }
}

impl CodePart {
    /// The kernel cannot read a page that has never been touched. Only the objects that are compiled into
    /// the interpreter can be in one, and its file has those.
    fn complete(&mut self, index: usize, interpreter: &Interpreter) {
        let Some(layout) = interpreter.cpython().layout.filter(|_| self.width == 0) else { return };
        let mut memory = FileMemory(interpreter);
        let Part { data, size, width } = Part::locate(index, self.address, &layout, &mut memory);
        let mut bytes = vec![0; size.min(PART_LIMITS[index] as u64) as usize];
        if memory.read(data, &mut bytes) {
            self.width = width;
            self.bytes = bytes;
        }
    }

    /// It is `None` unless it holds a string.
    fn text(&self) -> Option<String> {
        matches!(self.width, 1 | 2 | 4).then_some(())?;
        let mut path = Vec::new();
        for unit in self.bytes.chunks_exact(self.width.into()) {
            match unit.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)) {
                0 => return None,
                // Python keeps each byte of a path that it cannot decode as one of these.
                escaped @ 0xdc80..=0xdcff => path.push(escaped as u8),
                value => path.extend(char::from_u32(value)?.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        Some(String::from_utf8_lossy(&path).into())
    }
}

impl Codes {
    pub fn define(&mut self, pid: u32, definition: PythonCode) {
        self.defined += 1;
        let codes = self.processes.entry(pid).or_default();
        if codes.len() >= MAX_CODES {
            codes.retain(|_, code| self.defined - code.used_at < MAX_CODES as u64 / 2);
            codes.shrink_to(MAX_CODES);
        }
        let code = Code {
            definition,
            function: None,
            frames: FxHashMap::default(),
            used_at: self.defined,
        };
        codes.insert(code.definition.key, code);
    }

    pub fn forget_process(&mut self, pid: u32) {
        self.processes.remove(&pid);
    }

    /// The frame at that position in the code with that key. The outer `None` says that there can be no
    /// such frame, and the inner one that it is no function of the program's.
    pub fn frame(
        &mut self,
        key: u64,
        position: i32,
        process: &Process,
        modules: &mut Modules,
        writer: &mut Writer,
    ) -> Option<Option<FrameId>> {
        let code = self.processes.get_mut(&process.pid)?.get_mut(&key)?;
        code.used_at = self.defined;
        if let Some(&frame) = code.frames.get(&position) {
            return Some(Some(frame));
        }
        let interpreter = process.interpreter.as_ref()?;
        let minor = interpreter.cpython().minor();
        let PythonCode { first_line, ref mut parts, .. } = code.definition;
        if code.function.is_none() {
            parts
                .iter_mut()
                .enumerate()
                .for_each(|(index, part)| part.complete(index, interpreter));
            let mut name = parts[0].text()?;
            let file = parts[1].text()?;
            // Since 3.13, a frame of the interpreter's own checks what `__init__` returns.
            if name == "__init__" && file == "__init__" {
                return Some(None);
            }
            if minor < 11 {
                let root = modules.host.and_then(|host| (host.other_root)(process.pid));
                let path =
                    root.map_or(file.clone().into(), |it| it.join(file.trim_start_matches('/')));
                let scopes = self.sources.entry(path).or_insert_with_key(|path| {
                    let source = read_file(path, MAX_SOURCE_SIZE).unwrap_or_default();
                    Scopes::of(&String::from_utf8_lossy(&source))
                });
                name = scopes.qualified_name(&name, first_line).unwrap_or(name);
            }
            let module = modules.of_python_source(writer, &file);
            let name = name_of(name.into(), file.into(), first_line);
            let next = self.numbers.len() as u32;
            let number =
                *self.numbers.entry((module, name.function.clone(), first_line)).or_insert(next);
            code.function = Some(Function { module, number, name });
        }
        let Function { module, number, name } = code.function.as_ref()?;
        let table = &parts[2].bytes;
        let line = match u32::try_from(position) {
            // It has not begun.
            Err(_) if position >= -2 => Some(first_line),
            Err(_) => return None,
            Ok(position) if table.len() < PART_LIMITS[2] && !table.is_empty() => {
                Some(line_at(minor, table, first_line, position)?)
            }
            // The table was cut, or the code has none. Only 3.9's is empty for a function of one line.
            Ok(position) => line_at(minor, table, first_line, position)
                .filter(|_| minor > 9 || (table.is_empty() && parts[2].width != 0)),
        };
        let address = u64::from(*number) << 32 | u64::from(line.unwrap_or(0));
        let frame = Frame::new(*module, address, false);
        let frame = modules.frame_named(writer, frame, Name { line, ..name.clone() });
        code.frames.insert(position, frame);
        Some(Some(frame))
    }
}

fn name_of(function: Arc<str>, file: Arc<str>, first_line: u32) -> Name {
    let file = Some(file);
    // One file may have several functions of a name, such as its lambdas.
    let declaration =
        Declaration { file: file.clone(), line: Some(first_line), column: None, is_local: true };
    let identity = Identity { declaration: Some(declaration), shares_code_with: None };
    Name { function, file, line: None, unnamed: None, identity }
}
