//! Follows the loader's list of modules, as a debugger does: the loader calls an empty function
//! whenever the list changes, and the agent puts a jump there.
//!
//! Everything here runs under the loader's own lock, or before there are threads.

#[cfg(attached)]
use crate::attached::{self, Stage, journal};
use crate::elf::{Module, PT_LOAD, Segment, c_text};
use crate::lttng::{early, registry};
use crate::process::{self, Process};
use crate::thread::{self, Caller};
use crate::writer::{ChunkWriter, Message, WhenFull};
use crate::{arch, hooks, interpose, python, sys, tracepoints, walk};
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};
use tracewright_channel::Setting;
use tracewright_channel::body::{Exec, Load, Unload};
use tracewright_channel::message::{HEADER_SIZE, Head, kind};

const MAX_MODULES: usize = 1 << 14;
const LONGEST_ARGUMENTS: usize = 256 << 10;
const LONGEST_PATH: usize = 4096;

/// The public start of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: usize,
    dynamic: usize,
    next: Option<&'static LinkMap>,
}

/// The loader's `struct r_debug_extended`. There is one for each namespace of `dlmopen`.
#[repr(C)]
struct Namespace {
    version: i32,
    first: Option<&'static LinkMap>,
    /// The address of the empty function that the loader calls.
    on_change: usize,
    state: i32,
    loader_base: usize,
    /// This field exists only from version 2 on.
    next: core::mem::MaybeUninit<Option<&'static Namespace>>,
}

/// A library that the agent has registered.
#[derive(Clone, Copy)]
struct KnownLibrary {
    /// The address of its dynamic section, which identifies it.
    dynamic: usize,
    /// The address of its first code segment.
    code: usize,
    start: usize,
    end: usize,
    /// The address of its path.
    path: usize,
    /// Whether the current pass over the loader's list has found it.
    is_listed: bool,
}

/// The libraries that are known. It starts as zeros.
struct State {
    count: Cell<usize>,
    known: [Cell<KnownLibrary>; MAX_MODULES],
}

static FIRST_NAMESPACE: AtomicUsize = AtomicUsize::new(0);
static STATE: AtomicUsize = AtomicUsize::new(0);
static PROGRAM_START: AtomicUsize = AtomicUsize::new(0);
static PROGRAM_END: AtomicUsize = AtomicUsize::new(0);
static IS_WATCHING: AtomicBool = AtomicBool::new(false);

fn namespaces() -> impl Iterator<Item = &'static Namespace> {
    // SAFETY: it is null or the loader's own, and `next` is read only where it exists.
    unsafe {
        let first = (FIRST_NAMESPACE.load(Relaxed) as *const Namespace).as_ref();
        let is_linked = first.is_some_and(|first| first.version >= 2);
        core::iter::successors(first, move |it| is_linked.then(|| it.next.assume_init()).flatten())
    }
}

/// Lists the modules of all namespaces, except the main program.
fn libraries() -> impl Iterator<Item = &'static LinkMap> {
    let all = namespaces().flat_map(|it| core::iter::successors(it.first, |map| map.next));
    all.skip(1).filter(|map| map.dynamic != 0)
}

impl LinkMap {
    fn module(&self) -> Option<Module> {
        // SAFETY: the loader's lock keeps the library loaded.
        unsafe { Module::library(self.bias, self.dynamic) }
    }
}

/// Finds the loader's list, and in it the real functions behind those of [`interpose`].
pub fn find_libc(program: Module) {
    FIRST_NAMESPACE
        .store(program.debug_interface().unwrap_or(arch::libc().debug_interface), Relaxed);
    interpose::find_real_functions();
}

unsafe extern "C" {
    /// The agent's data starts with its dynamic section.
    static tracewright_data: u8;
    static __ehdr_start: u8;
}

pub fn agent_start() -> usize {
    &raw const __ehdr_start as usize
}

pub fn agent_extent() -> core::ops::Range<usize> {
    // SAFETY: the agent stays loaded.
    unsafe { Module::starting_at(agent_start()) }.map_or(0..0, |agent| agent.extent())
}

/// The first function of that name in a library after the agent, as for [`Module::function`].
pub fn next_function(name: &[u8]) -> Option<usize> {
    let is_agent = |map: &&LinkMap| map.dynamic == &raw const tracewright_data as usize;
    #[cfg(not(attached))]
    let mut modules =
        libraries().skip_while(|map| !is_agent(map)).skip(1).filter_map(LinkMap::module);
    // An injected agent was loaded last, so it searches every other module.
    #[cfg(attached)]
    let mut modules = [attached::program()]
        .into_iter()
        .chain(libraries().filter(|map| !is_agent(map)).filter_map(LinkMap::module));
    modules.find_map(|module| module.function(name))
}

fn state() -> Option<&'static State> {
    // SAFETY: `start` allocated it, and the loader's lock makes us its only writer.
    unsafe { (STATE.load(Relaxed) as *const State).as_ref() }
}

fn library_at(address: usize) -> Option<KnownLibrary> {
    let State { count, known } = state()?;
    known.iter().take(count.get()).map(Cell::get).find(|it| (it.start..it.end).contains(&address))
}

/// Returns the file name of the library at an address, or else that of the main program.
pub fn name_of_module_at(address: usize) -> &'static [u8] {
    let program = || STATE.load(Relaxed).saturating_sub(LONGEST_PATH);
    // SAFETY: the loader keeps a library's path, and `start` put the program's before the state.
    let path = unsafe { c_text(library_at(address).map_or_else(program, |it| it.path)) };
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

/// Returns whether that address stays mapped until the loader's hook says otherwise.
pub fn will_announce_unload_of(address: usize) -> bool {
    let is_in_program = (PROGRAM_START.load(Relaxed)..PROGRAM_END.load(Relaxed)).contains(&address);
    is_in_program || (IS_WATCHING.load(Relaxed) && library_at(address).is_some())
}

/// Allocates the state. Returns the main program's path, which is empty if it is not known, or
/// `None` if there is no memory.
fn prepare(program: Module) -> Option<&'static [u8]> {
    // The path has to outlast this call.
    let memory = match STATE.load(Relaxed) {
        0 => sys::allocate_table(LONGEST_PATH + size_of::<State>())?,
        state => state - LONGEST_PATH,
    };
    STATE.store(memory + LONGEST_PATH, Relaxed);
    PROGRAM_START.store(program.extent().start, Relaxed);
    PROGRAM_END.store(program.extent().end, Relaxed);
    // SAFETY: the memory is large enough, and never freed.
    let path = unsafe { core::slice::from_raw_parts_mut(memory as *mut u8, LONGEST_PATH - 1) };
    Some(sys::read_link(c"/proc/thread-self/exe", path).unwrap_or_default())
}

/// Hooks the loader, and returns whether later modules will be seen.
pub fn watch(process: &Process) -> bool {
    let is_watching = namespaces().next().is_none_or(|first| redirect(process, first.on_change));
    IS_WATCHING.store(is_watching, Relaxed);
    walk::prepare(process);
    is_watching
}

#[cfg(attached)]
pub fn each_module(program: Module, visit: impl Fn(Module)) {
    libraries().filter_map(LinkMap::module).chain([program]).for_each(visit);
}

/// Empties the name under which the loader knows the library with that path.
#[cfg(attached)]
pub fn erase_name(path: &[u8]) {
    // SAFETY: the loader has allocated a copy of each preloaded library's path.
    unsafe {
        libraries()
            .filter(|map| c_text(map.name) == path)
            .for_each(|map| *(map.name as *mut u8) = 0);
    }
}

/// Registers every module as if it had just been loaded.
#[cfg(attached)]
pub fn register_all_modules(process: &'static Process, program: Module) {
    let Some((path, state)) = prepare(program).zip(state()) else { return };
    state.count.set(0);
    let announce: Announce = &|kind, size, body| announce_on_thread(process, kind, size, body);
    register_module(
        process,
        program,
        path,
        b"",
        namespaces().next().and_then(|it| it.first),
        announce,
    );
    sync_module_list(process, announce);
}

/// Announces a new program, and registers the modules that it starts with.
pub fn start(
    process: &'static Process,
    program: Module,
    named_to_loader: Option<&'static [u8]>,
    parent: u32,
    arguments: impl Iterator<Item = &'static [u8]> + Clone,
) {
    let Some(path) = prepare(program) else { return };
    let path = named_to_loader.unwrap_or(path);
    let path =
        Some(path).filter(|it| !it.is_empty()).or(arguments.clone().next()).unwrap_or_default();
    let is_watching = watch(process);
    if !cfg!(attached) {
        registry::prepare(process);
    }

    // Thread-local storage is not ready this early.
    // SAFETY: all zeros is an unused writer.
    let writer: ChunkWriter = unsafe { core::mem::zeroed() };
    let Some(slot) = writer.take_slot(process, &Caller::identify(process).owner) else { return };
    let announce: Announce = &|kind, size, body| {
        let size = HEADER_SIZE + size.next_multiple_of(8);
        let written =
            writer.begin(process, slot, size, WhenFull::WaitBriefly).is_some_and(|mut message| {
                message.put_header(Head::new(kind, 0, size), process.clock.stamp());
                body(&mut message);
                message.commit()
            });
        process.channel.header().lost_announcements.fetch_add((!written).into(), Relaxed);
    };
    let length = arguments.clone().map(|word| word.len() + 1).sum::<usize>();
    let length = if length > LONGEST_ARGUMENTS { 0 } else { length };
    let exec =
        Exec { parent_pid: parent, sees_dlopen: is_watching, arguments_length: length as u64 };
    announce(kind::EXEC, Exec::SIZE + length, &|message| {
        message.put_words(exec.encode());
        arguments
            .clone()
            .filter(|_| length > 0)
            .flat_map(|word| [word, b"\0"])
            .for_each(|part| message.put(part));
    });
    let run_as = arguments.clone().next().unwrap_or_default();
    let run_as = run_as.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    register_module(
        process,
        program,
        path,
        run_as,
        namespaces().next().and_then(|first| first.first),
        announce,
    );
    sync_module_list(process, announce);
    writer.close();
}

/// Writes a jump to the agent over the loader's empty function. Returns whether it could.
fn redirect(process: &Process, function: usize) -> bool {
    // SAFETY: it is the address of a function in the loader, which is not the last.
    let code = unsafe { &*((function & !arch::MODE_BIT) as *const [u8; 16]) };
    let hook = arch::tracewright_loader_hook as *const () as usize;
    let Some((place, jump)) = arch::jump_from_empty_function(function, code, hook) else {
        return false;
    };
    let page = place & !(process.page_size - 1);
    let size = place + jump.len() - page;
    // SAFETY: the page stays executable throughout, and no other thread can be running in it.
    unsafe {
        if !sys::protect(page, size, sys::READ | sys::WRITE | sys::EXECUTE) {
            return false;
        }
        #[cfg(attached)]
        journal::note(tracewright_channel::attach::change::MADE, place, &jump);
        (place as *mut u8).copy_from_nonoverlapping(jump.as_ptr(), jump.len());
        arch::sync_code(place..place + jump.len());
        sys::protect(page, size, sys::READ | sys::EXECUTE);
    }
    true
}

/// The names by which the recorder finds a module's file, and matches it against patterns.
#[derive(Clone, Copy)]
pub struct ModuleNames<'a> {
    /// The absolute path, in pieces to be joined, since there is no room to join them.
    pub path: [&'a [u8]; 3],
    /// For the main program, the file name in its first argument. It is empty for a library.
    pub run_as: &'a [u8],
}

/// Writes a message about the process, given its kind, its body's size, and what writes the body.
pub type Announce<'a> = &'a dyn Fn(u8, usize, &dyn Fn(&mut Message));

pub fn announce_on_thread(
    process: &'static Process,
    kind: u8,
    size: usize,
    body: &dyn Fn(&mut Message),
) {
    let thread = thread::current();
    thread.ensure_initialized(process);
    thread.announce(process, kind, size, body);
}

/// The loader's hook leads here.
pub extern "C" fn modules_changed() {
    #[cfg(attached)]
    journal::while_busy(follow_change);
    #[cfg(not(attached))]
    follow_change();
}

fn follow_change() {
    const CONSISTENT: i32 = 0;
    const DELETING: i32 = 2;
    let Some(process) = process::get() else { return };
    walk::note_modules(process, false);
    if namespaces().any(|namespace| namespace.state == DELETING) {
        registry::before_unload();
    } else if namespaces().all(|namespace| namespace.state == CONSISTENT) {
        sync_module_list(process, &|kind, size, body| {
            announce_on_thread(process, kind, size, body)
        });
        walk::note_modules(process, true);
        registry::after_unload();
        // Before glibc 2.34, libpthread may come late.
        interpose::find_real_functions();
    }
}

/// Registers the libraries that are new in the loader's list, and forgets those that have left it.
fn sync_module_list(process: &Process, announce: Announce) {
    let Some(State { count, known }) = state() else { return };
    let in_first_namespace = namespaces()
        .next()
        .map_or(0, |it| core::iter::successors(it.first, |map| map.next).count());
    let mut likely = 0;
    for (position, map) in libraries().enumerate() {
        // The list keeps its order, so the next is nearly always the one after the last.
        let mut places = (likely..count.get())
            .chain(0..likely)
            .filter_map(|index| Some((index, known.get(index)?)));
        if let Some((index, entry)) = places.find(|(_, entry)| entry.get().dynamic == map.dynamic) {
            entry.set(KnownLibrary { is_listed: true, ..entry.get() });
            likely = index + 1;
        } else if let Some((module, entry)) = map.module().zip(known.get(count.get())) {
            let code = code_segments(module)
                .next()
                .map_or(0, |code| module.bias.wrapping_add(code.address));
            let core::ops::Range { start, end } = module.extent();
            entry.set(KnownLibrary {
                dynamic: map.dynamic,
                code,
                start,
                end,
                path: map.name,
                is_listed: true,
            });
            count.set(count.get() + 1);
            // In another namespace, LTTng's own library gets loaded, and its tracepoints are its
            // own.
            let with_lttng = Some(map).filter(|_| position + 1 < in_first_namespace);
            if with_lttng.is_none()
                && process.channel.header().has(Setting::Holds)
                && module.is_glibc()
            {
                process::count(|header| &header.other_libcs);
            }
            // SAFETY: the loader keeps the name for as long as the module.
            let path = unsafe { c_text(map.name) };
            register_module(process, module, path, b"", with_lttng, announce);
        } else {
            process.channel.header().uncatalogued.fetch_add(1, Relaxed);
        }
    }
    let mut kept = 0;
    for entry in known.iter().take(count.get()).map(Cell::get) {
        if entry.is_listed {
            known[kept % MAX_MODULES].set(KnownLibrary { is_listed: false, ..entry });
            kept += 1;
        } else {
            #[cfg(attached)]
            journal::forget(entry.start..entry.end);
            hooks::forget(entry.start..entry.end);
            python::forget(entry.start..entry.end);
            early::forget(entry.start..entry.end);
            registry::forget(entry.start..entry.end);
            let unload = Unload { address: entry.code as u64 };
            announce(kind::UNLOAD, Unload::SIZE, &|message| message.put_words(unload.encode()));
        }
    }
    count.set(kept);
}

pub fn code_segments(module: Module) -> impl Iterator<Item = &'static Segment> {
    module.segments.iter().filter(|segment| segment.kind == PT_LOAD && segment.flags & 1 == 1)
}

/// Links a module's tracepoints and installs its hooks. `link_map` is `None` if the module's LTTng
/// tracepoints are not ours to handle.
#[inline(never)]
fn register_module(
    process: &Process,
    module: Module,
    path: &'static [u8],
    run_as: &'static [u8],
    link_map: Option<&LinkMap>,
    announce: Announce,
) {
    if !process.is_recorded() {
        return;
    }
    // Our stub has lost its name.
    #[cfg(attached)]
    if module.extent().contains(&agent_start()) || path.is_empty() {
        return;
    }
    // As a program starts, one call is enough for all its modules, however many they are.
    #[cfg(attached)]
    let link_map = link_map.filter(|_| !attached::is_at(Stage::Starting) || module.is_glibc());
    let mut buffer = [0; 1024];
    let whole_path: [&[u8]; 3] = match path {
        [b'/', ..] => [b"", b"", path],
        // An old glibc gives the vDSO no name.
        _ if path.is_empty() || (!path.contains(&b'/') && path.starts_with(b"linux-")) => {
            [b"", b"", b"[vdso]"]
        }
        _ => [sys::current_directory(&mut buffer).unwrap_or(b"."), b"/", path],
    };
    let names = ModuleNames { path: whole_path, run_as };
    python::register_module(process, module);
    #[cfg(attached)]
    if attached::is_at(Stage::Requesting) {
        tracepoints::describe_module(process, module, path);
        return hooks::request_plan(process, module, names);
    } else if attached::is_at(Stage::Installing) {
        tracepoints::link_module(process, module, path);
        link_map.and_then(|_| attached::imports::redirect(process, module));
        return hooks::register_module(process, module, names, announce);
    }
    if process.channel.header().has(Setting::AnnounceLoads) {
        announce_load(process, module, whole_path, announce);
    }
    tracepoints::link_module(process, module, path);
    if module.extent().contains(&agent_start()) {
        return;
    }
    if let Some(link_map) = link_map {
        early::prepare(process, module, core::ptr::from_ref(link_map).addr(), whole_path);
    }
    hooks::register_module(process, module, names, announce);
}

fn announce_load(
    process: &Process,
    module: Module,
    [folder, slash, name]: [&[u8]; 3],
    announce: Announce,
) {
    let build_id = module.build_id();
    let parts = [build_id, folder, slash, name, b"\0"];
    for segment in code_segments(module) {
        let slack = segment.address & (process.page_size - 1);
        let start = module.bias.wrapping_add(segment.address - slack);
        let length = (slack + segment.file_size).next_multiple_of(process.page_size);
        let load = Load {
            start: start as u64,
            length: length as u64,
            file_offset: segment.offset.wrapping_sub(slack) as u64,
            build_id_length: build_id.len() as u64,
        };
        let size = Load::SIZE + parts.iter().map(|part| part.len()).sum::<usize>();
        announce(kind::LOAD, size, &|message| {
            message.put_words(load.encode());
            parts.iter().for_each(|part| message.put(part));
        });
    }
}
