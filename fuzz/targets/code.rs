//! An ELF file, read as the recorder reads it: its notes and dynamic tables, its unwind tables,
//! and its instructions.
#![no_main]

use libfuzzer_sys::fuzz_target;
use std::cell::RefCell;
use tracewright_abi::{ElfAddress, FileOffset, LoadBias, RuntimeAddress};
use tracewright_binary::{Binary, DebugSearch};
use tracewright_ingest::ModuleFile;
use tracewright_patch::{Capture, Functions, HookTarget, Plan, Request, Survey, Tokio};
use tracewright_unwind::{AddressSpace, Code, Registers, StackCopy, Unwinder};

/// So that a run stays short.
const MAX_FUNCTIONS: usize = 24;
const STACK: u64 = 0x7000_0000;

fn read_tables(binary: &Binary, search: &DebugSearch) {
    _ = (binary.marks(), binary.tracepoints(), binary.lacks_static_start());
    _ = (binary.lttng(search), binary.lttng_tracepoints(search), binary.lttng_sharing());
    _ = (
        binary.lttng_untraced_functions(search),
        binary.entry_points(search),
        binary.section_entries(),
    );
    _ = (binary.soname(), binary.needed(), binary.run_path(), binary.interpreter());
    _ = (binary.is_program(), binary.has_text_relocations(), binary.exported_names());
    _ = (binary.plt_stubs(), binary.functions_without_unwind_table(search), binary.code_extent());
    binary.debug_file_problems(search);
    binary.load_bias(RuntimeAddress(0x10000), 0x1000, FileOffset(0));
}

fn find_tasks(binary: &Binary, functions: &Functions, survey: &Survey, search: &DebugSearch) {
    _ = Tokio::check(binary, search);
    let Ok(tokio) = Tokio::find(binary, search, functions, survey) else { return };
    for (function, it) in functions.all.iter().enumerate().take(MAX_FUNCTIONS) {
        tokio.future(function, it.address, (functions, survey), |_| None);
    }
}

fn plan_hooks(binary: &Binary, functions: &Functions, search: &DebugSearch) {
    let Ok(survey) = Survey::of(binary, functions) else { return };
    find_tasks(binary, functions, &survey, search);
    let (capture, chosen) = (&Capture::default(), 0..functions.all.len().min(MAX_FUNCTIONS));
    let inside = chosen.clone().step_by(2).flat_map(|it| functions.extent(it).take(24));
    let points = inside.map(|address| HookTarget::Point { address, semaphore: None });
    let aims = chosen.clone().map(HookTarget::Calls).chain(points);
    let requests: Vec<_> = aims.map(|aim| Request { aim, label: 0, capture }).collect();
    let plan = Plan::new(binary, functions, &survey, &requests);
    assert_eq!(plan.outcomes.len(), requests.len(), "each is hooked or refused");
    plan.to_bytes(0, true);
    for function in chosen {
        let code = functions.extent(function);
        functions.called_before(binary, code.end);
        binary.file_offset(ElfAddress(code.start));
        survey.last_jumper(functions, function, 0);
        survey.exits(functions, function);
        survey.loop_exits(functions, function);
        _ = survey.check_breakpoint(functions, code.start);
        _ = survey.implementations(binary, functions, function);
    }
}

struct Everywhere<'a>(&'a ModuleFile);

impl AddressSpace for Everywhere<'_> {
    fn locate(&self, _: RuntimeAddress) -> Option<Code<'_>> {
        Some(Code { table: Some(self.0.table()), bias: LoadBias(0) })
    }
}

/// From places in each function, over a stack that returns to the others.
fn unwind(module: &ModuleFile, functions: &Functions, unwinder: &mut Unwinder) {
    let (arch, starts) = (module.binary.arch(), functions.all.iter().take(MAX_FUNCTIONS));
    let places = starts.flat_map(|it| [0, 4, 20].map(|offset| it.address.wrapping_add(offset)));
    let words =
        places.clone().flat_map(|it| it.to_le_bytes().into_iter().take(arch.word_size().into()));
    let stack = StackCopy { start: RuntimeAddress(STACK), bytes: &Vec::from_iter(words) };
    let mut frames = Vec::new();
    for pc in places {
        let mut registers = Registers::new(arch, RuntimeAddress(pc));
        for number in 0..32 {
            if registers.get(number).is_none() {
                registers.set(number, STACK);
            }
        }
        unwinder.unwind(registers, &stack, &Everywhere(module), &mut frames);
        module.table().function_range(ElfAddress(pc));
    }
    module.table_problems();
}

thread_local! {
    /// Its cache takes long to make.
    static UNWINDER: RefCell<Unwinder> = RefCell::default();
}

fuzz_target!(|input: &[u8]| {
    let Ok(binary) = Binary::from_bytes(input.to_vec(), "fuzzed".as_ref()) else { return };
    let module = ModuleFile::new(binary, DebugSearch::within(Some("/nonexistent".as_ref())));
    let functions = Functions::of(&module.binary, &module.search, true);
    _ = (module.cpython(), module.go_threads());
    read_tables(&module.binary, &module.search);
    plan_hooks(&module.binary, &functions, &module.search);
    UNWINDER.with_borrow_mut(|unwinder| unwind(&module, &functions, unwinder));
});
