//! What is to be probed, and what each probe is to take.

use super::module::Module;
use std::sync::Arc;
use tracewright_abi::{Arch, ElfAddress};
use tracewright_binary::{BadPoint, Mark, Part, Point, ProbePosition, SourcePattern, SourcePlace};
use tracewright_fetch::FetchRequest;
use tracewright_pattern::{Glob, ModulePattern, Target};
use tracewright_recording::EventTypeId;

/// The mechanism that takes samples and plants probes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Engine {
    /// The recorder chooses. Probes use the agent, and the kernel for what that cannot reach.
    /// Samples use perf events, and the agent's timers if those are denied.
    #[default]
    Auto,
    /// Only the agent, which runs inside the program.
    Agent,
    /// The kernel's uprobes and perf events.
    Kernel,
}

/// What a probe does when it is hit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProbeAction {
    /// Counts the call.
    Count,
    /// Records the hit, but not the function's return.
    Enter,
    /// Records the call's entry and its return.
    Time,
    /// Notes which lock the function is about to wait for.
    Lock,
}

/// A request to probe every place that matches a probe point.
pub struct ProbeRequest {
    /// The modules to search. `None` means all.
    pub module: Option<ModulePattern>,
    /// The places to probe in them.
    pub point: Point,
    /// What the probes do.
    pub action: ProbeAction,
    /// The request as the user wrote it, for messages.
    pub typed: String,
    /// Whether it may match nothing without a warning.
    pub is_optional: bool,
    /// Indexes of earlier requests. If any of those has matched, this one is dropped.
    pub yields_to: Vec<usize>,
}

impl ProbeRequest {
    /// Makes the request for a target of `--count` or `--calls`. It fails if the function's pattern
    /// is malformed.
    pub fn of_target(target: Target, action: ProbeAction, typed: String) -> Result<Self, BadPoint> {
        let function = target.function.map_or("*".into(), |glob| glob.to_string());
        let point = Point::Function { source: function.parse()?, part: Part::Call };
        Ok(Self {
            module: target.module,
            point,
            action,
            typed,
            is_optional: false,
            yields_to: Vec::new(),
        })
    }

    /// Requests for the slow paths of `parking_lot`'s locks. Those sleep on a futex of the thread's
    /// own, which does not identify the lock.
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
                action: ProbeAction::Lock,
                typed,
                is_optional: true,
                yields_to: Vec::new(),
            }
        })
    }

    /// Returns the pattern for function names, or `None` if the request is for all functions or for
    /// something else.
    pub(crate) fn named_function(&self) -> Option<Glob> {
        match &self.point {
            Point::Function { source, .. } if source.function != "*" => {
                Some(source.function.as_str().into())
            }
            _ => None,
        }
    }
}

/// Which values a probe's records carry.
#[derive(Clone, Default)]
pub enum Detail {
    /// No values.
    #[default]
    None,
    /// The function's arguments and result. Strings are cut to this many bytes.
    Arguments(usize),
    /// The undecoded snapshots that this script asks for.
    Script(Arc<dyn ScriptBinder>),
}

/// Which places in code are probed, and which of their hits are recorded.
#[derive(Default)]
pub struct HookOptions {
    /// What to probe. A [`Site`] refers to its request by the index in this list.
    pub requests: Vec<ProbeRequest>,
    /// Only calls from these modules are recorded. If it is empty, all are.
    pub callers: Vec<ModulePattern>,
    /// The values that records carry.
    pub detail: Detail,
    /// Timed calls shorter than this many nanoseconds are left out.
    pub min_duration: u64,
    /// Timed calls that nest deeper than this are left out. `None` means no limit.
    pub depth: Option<u32>,
    /// The modules that [`HookOptions::match_before_start`] has read, so that they are not read again.
    pub known_modules: Vec<Module>,
}

impl HookOptions {
    /// Returns whether any request is for that action.
    pub fn has(&self, action: ProbeAction) -> bool {
        self.requests.iter().any(|request| request.action == action)
    }

    pub(crate) fn binder(&self) -> Option<&dyn ScriptBinder> {
        if let Detail::Script(binder) = &self.detail { Some(&**binder) } else { None }
    }
}

/// One place in a module that a request has matched.
#[derive(Clone)]
pub struct Site {
    /// The request's index in [`HookOptions::requests`].
    pub request: usize,
    /// The name of the function. It is empty for a USDT mark or a bare address.
    pub function: Arc<str>,
    /// Where the probe goes.
    pub address: ElfAddress,
    /// Whether that is a function's entry or inside it, which decides where variables are.
    pub position: ProbePosition,
    /// The place in the source, for a statement or an inlined copy.
    pub place: Option<SourcePlace>,
    /// The USDT mark, if the site is one.
    pub mark: Option<Mark>,
}

/// The registers and memory that a site's probe captures.
#[derive(Clone, Default)]
pub struct FetchRequests {
    /// What is captured when the site is reached.
    pub entry: FetchRequest,
    /// What is captured when its call returns.
    pub exit: FetchRequest,
}

/// Connects a running script's handlers to the sites that their requests match.
pub trait ScriptBinder: Send + Sync {
    /// Whether a function's probe can have its values only once the prologue has run.
    fn needs_prologue(&self, module: &Module, site: &Site) -> bool;
    /// Whether any probe takes values at a return.
    fn takes_results(&self) -> bool;
    /// Fits the request's handler to the site, and adds what it reads to `fetches`. Returns a
    /// number for this binding.
    fn bind(&self, module: &Module, site: &Site, fetches: &mut FetchRequests) -> u32;
    /// Announces that records of this type are for these bindings.
    fn route(&self, event_type: EventTypeId, bindings: Vec<u32>);
    /// Returns once the script has taken all that the writer's tap has been given.
    fn await_script(&self);
}
