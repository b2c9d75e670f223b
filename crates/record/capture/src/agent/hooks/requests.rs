//! What is to be probed, and what each probe is to take.

use super::module::Module;
use std::sync::Arc;
use tracewright_abi::{Arch, ElfAddress};
use tracewright_binary::{BadPoint, Mark, Part, Point, ProbePosition, SourcePattern, SourcePlace};
use tracewright_fetch::FetchRequest;
use tracewright_pattern::{Glob, ModulePattern, Target};
use tracewright_recording::EventTypeId;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Engine {
    /// The agent, and the kernel for what that cannot reach.
    #[default]
    Auto,
    Agent,
    Kernel,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Count,
    Enter,
    Time,
    /// Note which lock it is about to wait for.
    Lock,
}

pub struct Wish {
    /// None for any.
    pub module: Option<ModulePattern>,
    pub point: Point,
    pub work: Work,
    /// How the user asked for it.
    pub typed: String,
    /// It may match nothing.
    pub is_optional: bool,
    /// If any of these earlier wishes has matched, this one is dropped.
    pub yields_to: Vec<usize>,
}

impl Wish {
    pub fn of_target(target: Target, work: Work, typed: String) -> Result<Self, BadPoint> {
        let function = target.function.map_or("*".into(), |glob| glob.to_string());
        let point = Point::Function { source: function.parse()?, part: Part::Call };
        Ok(Self {
            module: target.module,
            point,
            work,
            typed,
            is_optional: false,
            yields_to: Vec::new(),
        })
    }

    /// Its slow paths sleep on a futex of the thread's own, which does not tell the lock.
    pub(crate) fn for_parking_lot() -> impl Iterator<Item = Self> {
        let paths = [
            "RawMutex*::lock_slow",
            "RawRwLock*::lock_*_slow",
            "RawRwLock*::upgrade_slow",
            "RawRwLock*::wait_for_readers",
            "Condvar*::wait_until_internal",
        ];
        paths.into_iter().filter(|_| Arch::HOST != Arch::Arm).map(|path| {
            let source = SourcePattern {
                function: format!("*parking_lot::*{path}"),
                file: None,
                lines: None,
            };
            let point = Point::Function { source, part: Part::Call };
            let typed = "--locks".into();
            Self {
                module: None,
                point,
                work: Work::Lock,
                typed,
                is_optional: true,
                yields_to: Vec::new(),
            }
        })
    }

    /// None unless it is about functions, and fewer than all of them.
    pub(crate) fn named_function(&self) -> Option<Glob> {
        match &self.point {
            Point::Function { source, .. } if source.function != "*" => {
                Some(source.function.as_str().into())
            }
            _ => None,
        }
    }
}

#[derive(Clone, Default)]
pub enum Detail {
    #[default]
    None,
    /// With the most to keep of a string.
    Arguments(usize),
    /// Records carry their snapshots as they are.
    Script(Arc<dyn Client>),
}

#[derive(Default)]
pub struct HookOptions {
    pub wishes: Vec<Wish>,
    /// Only calls from these. None means from anywhere.
    pub callers: Vec<ModulePattern>,
    pub detail: Detail,
    /// In nanoseconds.
    pub min_duration: u64,
    pub depth: Option<u32>,
    /// Those that [`HookOptions::look_ahead`] has read.
    pub known_modules: Vec<Module>,
}

impl HookOptions {
    pub fn has(&self, work: Work) -> bool {
        self.wishes.iter().any(|wish| wish.work == work)
    }

    pub(crate) fn binder(&self) -> Option<&dyn Client> {
        if let Detail::Script(binder) = &self.detail { Some(&**binder) } else { None }
    }
}

/// One place that a wish has matched.
#[derive(Clone)]
pub struct Site {
    pub wish: usize,
    /// Empty for a mark.
    pub function: Arc<str>,
    pub address: ElfAddress,
    pub spot: ProbePosition,
    /// For a statement or an inlined copy.
    pub place: Option<SourcePlace>,
    pub mark: Option<Mark>,
}

/// What a site takes when it is reached, and when its call returns.
#[derive(Clone, Default)]
pub struct Takings {
    pub entry: FetchRequest,
    pub exit: FetchRequest,
}

/// A running script.
pub trait Client: Send + Sync {
    /// Whether a function's probe can have its values only once the prologue has run.
    fn needs_prologue(&self, module: &Module, site: &Site) -> bool;
    /// Whether any probe takes values at a return.
    fn takes_results(&self) -> bool;
    /// Fits the wish's handler to the site, and gives that a number.
    fn bind(&self, module: &Module, site: &Site, fetches: &mut Takings) -> u32;
    /// The records of this type are for these.
    fn route(&self, event_type: EventTypeId, bindings: Vec<u32>);
    /// Returns once the script has taken all that the writer's tap has been given.
    fn await_script(&self);
}
