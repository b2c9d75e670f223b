//! Chooses the system calls in a module that get hooks, and says which cannot have them.

use super::module::Module;
use std::collections::BTreeSet;
use tracewright_abi::Arch;
use tracewright_channel::hooks::action;
use tracewright_channel::syscalls::{ANY_NUMBER, CallPlan, row_of};
use tracewright_diagnostic::Diagnostic;
use tracewright_patch::{Capture, HookTarget, Plan, Refusal, Request, SyscallSite};
use tracewright_syscalls::{Signature, Table};

/// How many functions a warning names.
const MAX_NAMED: usize = 3;

/// The places in one module where traced calls may be made.
#[derive(Default)]
pub struct SyscallSites {
    wanted: Vec<SyscallSite>,
    /// Each place that gets no hooks, with the reason.
    missed: Vec<(SyscallSite, &'static str)>,
}

fn signature(site: &SyscallSite) -> Option<&'static Signature> {
    Table::of(Arch::HOST).numbered(site.number?)
}

/// Whether a thread that makes these two calls in turn has no stack between them, as in musl.
fn unmaps_own_stack(pair: &[SyscallSite]) -> bool {
    const LONGEST_GAP: u64 = 16;
    let [first, second] = pair else { return false };
    let names = [first, second].map(|site| signature(site).map(|it| it.name));
    names == [Some("munmap"), Some("exit")] && second.address - first.next <= LONGEST_GAP
}

impl SyscallSites {
    /// `plans` is empty unless the agent traces system calls.
    pub fn find(module: &Module, plans: &[CallPlan]) -> Self {
        let mut sites = Self::default();
        if plans.is_empty() || module.is_foreign() || module.name() == "[vdso]" {
            return sites;
        }
        let functions =
            tracewright_patch::functions_with_syscalls(module.binary(), || module.functions());
        for function in functions.unwrap_or_default() {
            let Ok(survey) = module.survey() else { break };
            let all = survey.syscall_sites(module.functions(), function);
            let has_no_stack = all.windows(2).any(unmaps_own_stack);
            for site in all {
                let is_traced = site.number.is_none_or(|number| plans[row_of(number)].flags != 0);
                match signature(&site) {
                    _ if site.is_narrow => {
                        sites.missed.push((site, "they have the numbers of 32-bit programs"))
                    }
                    // Unwinders know the end of a signal's handler by its very bytes.
                    Some(call) if call.ends_handler() => {}
                    _ if is_traced && !has_no_stack => sites.wanted.push(site),
                    _ => {}
                }
            }
        }
        sites
    }

    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    /// Plans these hooks after `others`. A call gets both of its hooks or neither.
    pub fn plan<'a>(
        &mut self,
        others: &[Request<'a>],
        capture: &'a Capture,
        make_plan: impl Fn(&[Request]) -> Plan,
    ) -> Plan {
        loop {
            let requests = self.wanted.iter().flat_map(|site| requests_for(site, capture));
            let plan = make_plan(&others.iter().copied().chain(requests).collect::<Vec<_>>());
            let mut outcomes = plan.outcomes[others.len()..].iter().copied();
            let before = self.wanted.len();
            self.wanted.retain(|site| {
                let own = outcomes.by_ref().take(requests_for(site, capture).count());
                let refusal = own.filter_map(Result::err).last();
                self.missed.extend(refusal.map(|it| (*site, reason(it))));
                refusal.is_none()
            });
            if self.wanted.len() == before {
                return plan;
            }
        }
    }

    /// One warning for each reason why some calls will be missed.
    pub fn warnings(&self, module: &Module) -> impl Iterator<Item = Diagnostic> {
        let reasons: BTreeSet<_> = self.missed.iter().map(|&(_, reason)| reason).collect();
        reasons.into_iter().map(move |reason| {
            let sites = self.missed.iter().filter(|it| it.1 == reason);
            let name = |site: &SyscallSite| match module.name_at(site.address) {
                Some(name) => format!("`{}`", name.function),
                None => format!("{:#x}", site.address),
            };
            let names = Vec::from_iter(sites.map(|(site, _)| name(site)).collect::<BTreeSet<_>>());
            let mut places = names[..names.len().min(MAX_NAMED)].join(", ");
            if names.len() > MAX_NAMED {
                places += &format!(" and {} more", names.len() - MAX_NAMED);
            }
            Diagnostic::new(
                format!(
                    "system calls from {places} in {} are not recorded: {reason}",
                    module.name()
                ),
                "as root, the kernel traces them all",
            )
        })
    }
}

fn reason(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::Go => "Go's stacks have no room for a hook",
        Refusal::NoInstruction | Refusal::Unmovable => Refusal::NoRoom.reason(),
        other => other.reason(),
    }
}

fn requests_for<'a>(
    site: &SyscallSite,
    capture: &'a Capture,
) -> impl Iterator<Item = Request<'a>> + use<'a> {
    let number = site.number.map_or(ANY_NUMBER, |number| number.min(ANY_NUMBER));
    let request = |aim, action: u32| Request { aim, label: number | action, capture };
    let entry = request(HookTarget::BeforeSyscall(site.address), action::SYSCALL_ENTRY);
    let after = HookTarget::Point { address: site.next, semaphore: None };
    let returns = !signature(site).is_some_and(Signature::exits);
    [entry].into_iter().chain(returns.then(|| request(after, action::SYSCALL_RETURN)))
}
