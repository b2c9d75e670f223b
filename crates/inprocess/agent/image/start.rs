//! The agent's entry points. Whichever is reached first starts it, before the program has threads.

use crate::elf::{Module, c_text};
use crate::{arch, hooks, loader, process, sys, timers};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// The environment as the kernel laid it out, between the arguments and the auxiliary vector.
#[derive(Clone, Copy)]
pub struct Environment(*const usize);

impl Environment {
    pub fn from_loader() -> Option<Self> {
        // An executable may have its own copy of a public variable of glibc's, which is still zero
        // now. SAFETY: each address is null or libc's variable. The environment follows the
        // arguments' null.
        Some(Self(unsafe {
            match (arch::libc().arguments.as_ref(), arch::libc().environ.as_ref()) {
                (Some(&first), _) => {
                    first.add((0..).take_while(|&it| *first.add(it) != 0).count() + 1)
                }
                (None, environ) => *environ?,
            }
        }))
    }

    /// Returns the addresses of the variables, and the null after them.
    ///
    /// # Safety
    /// Nothing else uses the list meanwhile.
    #[cfg(attached)]
    pub unsafe fn with_terminator(self) -> &'static mut [usize] {
        let count = self.words().take_while(|&word| word != 0).count();
        // SAFETY: the caller guarantees it.
        unsafe { core::slice::from_raw_parts_mut(self.0.cast_mut(), count + 1) }
    }

    fn words(self) -> impl Iterator<Item = usize> {
        // SAFETY: callers stop at the ends that the kernel marked.
        (0..).map(move |index| unsafe { *self.0.add(index) })
    }

    pub fn variable(self, name: &str) -> Option<&'static [u8]> {
        // SAFETY: each word before the null is a string.
        let mut variables =
            self.words().take_while(|&word| word != 0).map(|word| unsafe { c_text(word) });
        variables.find_map(|variable| variable.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    }

    /// Whether the path of a preloaded library has that text.
    pub fn preloads(self, text: &[u8]) -> bool {
        let paths = self.variable("LD_PRELOAD").unwrap_or_default();
        (0..paths.len()).any(|start| paths.get(start..).is_some_and(|rest| rest.starts_with(text)))
    }

    /// Returns the value of an entry in the auxiliary vector, or 0 if there is none.
    pub fn auxiliary(self, wanted: usize) -> usize {
        // A variable that the loader has removed leaves another null.
        let mut words = self.words().skip_while(|&word| word != 0).skip_while(|&word| word == 0);
        let entries = core::iter::from_fn(|| Some((words.next()?, words.next()?)));
        entries
            .take_while(|&(key, _)| key != 0)
            .find(|&(key, _)| key == wanted)
            .map_or(0, |it| it.1)
    }

    pub fn arguments(self) -> impl Iterator<Item = &'static [u8]> + Clone {
        // SAFETY: the arguments end just before the environment, and their count comes before
        // them. No argument's address is as small as its distance from the end.
        let word = move |back: usize| unsafe { *self.0.sub(back + 2) };
        let count = (0..).find(|&back| word(back) <= back).unwrap_or(0);
        // SAFETY: each of those words is a string.
        (0..count).rev().map(move |back| unsafe { c_text(word(back)) })
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    /// The program's path, if the loader was run as a command. The kernel then knows only the
    /// loader.
    fn program_named_to_loader(self) -> Option<&'static [u8]> {
        const LOADER_BASE: usize = 7;
        const FILE_NAME: usize = 31;
        // SAFETY: the entry is a string, which the loader has changed to the program's.
        (self.auxiliary(LOADER_BASE) == 0).then(|| unsafe { c_text(self.auxiliary(FILE_NAME)) })
    }

    pub fn program(self) -> Module {
        const SEGMENTS: usize = 3;
        const SEGMENT_COUNT: usize = 5;
        // SAFETY: they come from the auxiliary vector.
        unsafe { Module::program(self.auxiliary(SEGMENTS), self.auxiliary(SEGMENT_COUNT)) }
    }
}

/// On glibc, the resolver of the IFUNC that the stub refers to.
pub extern "C" fn early_start() -> usize {
    #[cfg(attached)]
    crate::attached::after_exec::start();
    ensure_started();
    0
}

/// On musl, which has no IFUNCs, but runs a preloaded library's constructors first.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn start_late() {
        ensure_started();
        // Before glibc 2.34, the main program's `DT_INIT` is not called through its link map.
        #[cfg(not(attached))]
        crate::lttng::early::start_pending_modules();
        // Nor does its libpthread leave our handler in place.
        if timers::prepare() {
            timers::install_handler();
            timers::threads::follow_forks();
        }
    }
    start_late
};

/// Starts the agent, unless it has started already or is the injected build.
#[inline]
pub fn ensure_started() {
    if !HAS_STARTED.load(Relaxed) && !cfg!(attached) {
        HAS_STARTED.store(true, Relaxed);
        Environment::from_loader().into_iter().for_each(start_under_loader);
    }
}

#[cold]
pub fn start_under_loader(environment: Environment) {
    if environment.preloads(b"/vgpreload_core-") {
        sys::note_valgrind();
    }
    loader::find_libc(environment.program());
    start(environment, Linkage::Dynamic);
}

#[repr(C)]
pub struct Relocation {
    offset: usize,
    #[cfg(target_pointer_width = "64")]
    kind: u32,
    #[cfg(target_pointer_width = "64")]
    symbol: u32,
    #[cfg(target_pointer_width = "64")]
    addend: usize,
    /// With the symbol above its low byte. The addend is in the word that is relocated.
    #[cfg(target_pointer_width = "32")]
    kind: u32,
}

/// Does the loader's job for a static program, and so reads no pointer of ours until it has.
///
/// # Safety
/// The first three are as `docs/reference/tracepoints.md` says, and the image's data is writable.
pub unsafe extern "C" fn static_start(
    image: usize,
    environment: *const usize,
    thread_storage: usize,
    mut relocation: *const Relocation,
    end: *const Relocation,
) {
    while relocation < end {
        // SAFETY: the linker made the table, and each entry names a word of our data.
        unsafe {
            let place = (image + (*relocation).offset) as *mut usize;
            #[cfg(target_pointer_width = "64")]
            let (kind, addend) = ((*relocation).kind, (*relocation).addend);
            #[cfg(target_pointer_width = "32")]
            let (kind, addend) = ((*relocation).kind & 0xff, place.read_volatile());
            if kind == arch::RELOCATION_RELATIVE {
                place.write_volatile(image + addend);
            } else if kind == arch::RELOCATION_THREAD_OFFSET {
                place.write_volatile(thread_storage.wrapping_sub(arch::thread_pointer()));
            }
            relocation = relocation.add(1);
        }
    }
    HAS_STARTED.store(true, Relaxed);
    start(Environment(environment), Linkage::Static);
}

/// Whether the dynamic loader has loaded the agent, or a static program has mapped it.
#[derive(PartialEq, Eq)]
enum Linkage {
    Dynamic,
    Static,
}

#[inline(never)]
fn start(environment: Environment, linkage: Linkage) {
    const SECURE: usize = 23;
    let is_under_loader = linkage == Linkage::Dynamic;
    if environment.auxiliary(SECURE) == 0
        && let Some(process) = process::connect(environment)
    {
        if is_under_loader {
            hooks::start(process);
            #[cfg(waits)]
            crate::waits::start(process);
        }
        let parent = sys::parent_pid().unwrap_or(0);
        let named = environment.program_named_to_loader().filter(|_| is_under_loader);
        loader::start(process, environment.program(), named, parent, environment.arguments());
        if timers::prepare() {
            timers::start_for_caller();
        }
    }
}

/// Turns off AddressSanitizer's check that it is the first library, without which it would not
/// start.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
