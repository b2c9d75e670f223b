//! Asks the recorder for a module's plan.

use crate::elf::Module;
use crate::loader::ModuleNames;
use crate::process::Process;
use crate::tracepoints;
use tracewright_channel::hooks::PLAN_REQUEST;

/// It is long, since the recorder takes seconds to plan a large module.
const TIMEOUT_SECONDS: u32 = 120;

/// Asks for a module's plan and waits for it. Returns `None` if the recorder has none.
pub fn fetch_plan(process: &Process, module: Module, names: ModuleNames) -> Option<&'static [u8]> {
    #[cfg(attached)]
    if let Some(pid) = crate::attached::pid_for_recorder(process) {
        return request(process, module, names, pid);
    }
    // The recorder may need this process: to reach the file, or for the kernel's probes.
    request(process, module, names, 0)
        .or_else(|| request(process, module, names, crate::sys::pid()?))
}

/// Adds the request to the catalog without waiting, and returns its id.
pub fn submit(process: &Process, module: Module, names: ModuleNames, pid: u32) -> Option<u16> {
    let catalog = process.channel.catalog();
    let ModuleNames { path: [folder, slash, name], run_as } = names;
    catalog.describe(&|put| {
        [folder, slash, name, b"\0", PLAN_REQUEST, b"\0", run_as, b"\0"]
            .into_iter()
            .for_each(&mut *put);
        put(&u64::from(pid).to_ne_bytes());
        module.identify(put);
    })
}

fn request(
    process: &Process,
    module: Module,
    names: ModuleNames,
    pid: u32,
) -> Option<&'static [u8]> {
    let catalog = process.channel.catalog();
    let id = submit(process, module, names, pid)?;
    tracepoints::await_answer_for(process, id, TIMEOUT_SECONDS).then_some(())?;
    let plan = Some(catalog.filter(id)).filter(|plan| !plan.is_empty())?;
    // SAFETY: the recorder wrote the plan before it answered, and never changes it.
    Some(unsafe { core::slice::from_raw_parts(plan.as_ptr().cast(), plan.len()) })
}
