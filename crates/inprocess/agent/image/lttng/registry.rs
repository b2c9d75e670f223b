//! Which probe each tracepoint calls.

use super::abi::{
    ChannelBuffer, ChannelCommon, EventCommon, EventDesc, EventRecorder, PROVIDER_MAJORS, Probe,
    ProbeDesc, Session, Tracepoint,
};
use super::describe::Definition;
use super::{pointers, rcu, write};
use crate::process::{self, Process};
use crate::{loader, sys, tracepoints};
use core::mem::{MaybeUninit, offset_of};
use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use tracewright_channel::lttng::{Binding, Directory, MAX_BINDINGS, UNBOUND, problem};

const MAX_EVENTS: usize = 1 << 15;
/// How many providers one event can have at a time.
const MAX_PROVIDERS: usize = 4;

/// What a probe is given, laid out as it expects, and then what we need of it.
#[repr(C)]
pub struct Event {
    pub common: EventCommon,
    pub recorder: EventRecorder,
    pub id: u16,
    buffer: ChannelBuffer,
    channel: ChannelCommon,
    /// Its own probe, and those of the providers that had the event before it. A null one ends
    /// them.
    probes: [Probe; MAX_PROVIDERS + 1],
    /// It is higher for an event that was registered later.
    serial: usize,
    pub definition: MaybeUninit<Definition>,
    name_hash: u32,
    /// The address of its provider's description, or 0 if this entry is free.
    provider: usize,
    /// Whether its module's destructors have run.
    is_retired: bool,
}

/// The part of a binding that the recorder has no use for.
#[derive(Clone, Copy)]
struct Origin {
    tracepoint: &'static Tracepoint,
    name_hash: u32,
    /// The table that listed it, which is in its module.
    table: usize,
    event: Option<&'static Event>,
}

/// All events and tracepoints of the process. All zeros is empty.
pub struct Tables {
    event_count: usize,
    last_serial: usize,
    events: [Event; MAX_EVENTS],
    bindings: [Binding; MAX_BINDINGS],
    origins: [MaybeUninit<Origin>; MAX_BINDINGS],
}

/// Access to the tables, while their lock is held.
pub struct Registry {
    process: &'static Process,
    tables: &'static mut Tables,
}

static TABLES: AtomicUsize = AtomicUsize::new(0);
/// The recorder reads this out of the process to switch tracepoints.
static DIRECTORY: Directory = Directory::empty();

extern "C" fn no_probe() {}

#[repr(C)]
struct Idle(extern "C" fn(), [usize; 3]);

/// The probes of a tracepoint that we know, but that has no provider.
static IDLE: Idle = Idle(no_probe, [0; 3]);

fn name_hash(provider: &[u8], name: &[u8]) -> u32 {
    provider
        .iter()
        .chain(name)
        .fold(0u32, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
}

/// Maps the tables, before the process has threads or a sandbox. They take no memory until used.
pub fn prepare(process: &Process) {
    TABLES.store(sys::allocate_table(size_of::<Tables>()).unwrap_or(0), Relaxed);
    rcu::READERS
        .store(sys::allocate_wiped_on_fork(size_of::<rcu::Readers>()).unwrap_or(0) as _, Relaxed);
    let header = process.channel.header();
    DIRECTORY.key.store(header.key.load(Relaxed), Relaxed);
    DIRECTORY.bindings.store((TABLES.load(Relaxed) + offset_of!(Tables, bindings)) as u64, Relaxed);
    header
        .lttng_directory
        .store((&raw const DIRECTORY as usize - loader::agent_start()) as u64, Relaxed);
}

/// The loader is about to unmap modules whose destructors have run.
pub fn before_unload() {
    const WAIT_MILLISECONDS: u32 = 10;
    if DIRECTORY.count.load(Relaxed) != 0
        || Registry::with(|it| it.tables.event_count != 0) == Some(true)
    {
        Registry::with(|registry| {
            DIRECTORY.is_unloading.store(1, SeqCst);
            let is_switching = &registry.process.channel.header().is_switching;
            // The recorder must not write to a tracepoint once its memory may be something else's.
            for _ in (0..500)
                .take_while(|_| is_switching.load(SeqCst) != 0 && registry.process.is_recorded())
            {
                sys::wait_while(is_switching, 1, WAIT_MILLISECONDS);
            }
            registry.remove_events(|event| event.is_retired);
        });
    }
}

/// These addresses have been unmapped.
pub fn forget(module: Range<usize>) {
    if DIRECTORY.is_unloading.load(Relaxed) != 0 {
        Registry::with(|registry| {
            let is_inside = |address: usize| module.contains(&address);
            registry
                .remove_bindings(|origin| is_inside(core::ptr::from_ref(origin.tracepoint).addr()));
            registry.remove_events(|event| is_inside(event.provider));
        });
    }
}

pub fn after_unload() {
    DIRECTORY.is_unloading.store(0, SeqCst);
}

impl Registry {
    /// Does nothing in a process that has no recorder.
    pub fn with<T>(work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let process = process::get()?;
        let tables = Some(TABLES.load(Relaxed)).filter(|&address| address != 0)?;
        // The loader's lock does not cover the constructors of the modules that a program starts
        // with.
        let lock = &process.identity.registry_lock;
        while lock.swap(1, Acquire) != 0 {
            sys::wait_while(lock, 1, 1);
        }
        // SAFETY: the memory is zeroed and never freed, and the lock makes us its only writer.
        let result = work(&mut Self { process, tables: unsafe { &mut *(tables as *mut Tables) } });
        lock.store(0, Release);
        Some(result)
    }

    fn events(&self) -> impl Iterator<Item = &'static Event> + use<> {
        let first = self.tables.events.as_ptr();
        let count = self.tables.event_count;
        // SAFETY: the tables are never freed, and an event does not change while probes can reach
        // it.
        (0..count)
            .map(move |index| unsafe { &*first.add(index) })
            .filter(|event| event.provider != 0)
    }

    fn events_named(&self, provider: &[u8], name: &[u8]) -> impl Iterator<Item = &'static Event> {
        let hash = name_hash(provider, name);
        let is_named = move |it: &Definition| it.provider == provider && it.name == name;
        self.events().filter(move |event| event.name_hash == hash && is_named(event.defined()))
    }

    fn binding_count(&self) -> usize {
        (DIRECTORY.count.load(Relaxed) as usize).min(MAX_BINDINGS)
    }

    fn origin(&self, index: usize) -> Origin {
        // SAFETY: callers keep below the count, and each of those has been written.
        unsafe { self.tables.origins[index % MAX_BINDINGS].assume_init() }
    }

    fn report_problem(&self, about: &[u8], subject: [&[u8]; 3]) {
        let pieces = [b"\0", about, b"\0"].into_iter().chain(subject).chain([&b"\0"[..]]);
        self.process.channel.catalog().describe(&|put| pieces.clone().for_each(put));
        self.process.wake_recorder();
    }

    /// Returns whether it could be read, which a C++ provider sometimes cannot before its
    /// constructors.
    pub fn add_provider(&mut self, provider: &'static ProbeDesc) -> bool {
        let address = core::ptr::from_ref(provider).addr();
        if !PROVIDER_MAJORS.contains(&provider.major) {
            let version =
                [b'0' + (provider.major / 10 % 10) as u8, b'0' + (provider.major % 10) as u8];
            self.report_problem(
                problem::VERSION,
                [provider.provider_name.bytes(), b"\0", &version],
            );
            return true;
        }
        let count = self.tables.event_count;
        let known =
            self.tables.events.iter_mut().take(count).filter(|event| event.provider == address);
        if known.map(|event| event.is_retired = false).count() > 0 {
            return true;
        }
        // SAFETY: the provider says how many it has.
        let events =
            unsafe { pointers::<EventDesc>(provider.event_desc, provider.nr_events as usize) };
        let definitions = || events.iter().map(|event| Definition::of(provider, (*event)?));
        let is_whole = definitions().all(|definition| definition.is_some());
        if is_whole {
            self.add_events(address, loader::name_of_module_at(address), &|| {
                definitions().flatten()
            });
        }
        is_whole
    }

    pub fn add_events<I: Iterator<Item = Definition>>(
        &mut self,
        provider: usize,
        module: &[u8],
        definitions: &dyn Fn() -> I,
    ) {
        let catalog = self.process.channel.catalog();
        let catalogue = |definition: &Definition| {
            catalog.describe(&|put| {
                [module, b"\0"].into_iter().for_each(&mut *put);
                definition.describe(put);
            })
        };
        // Asking about all of them first makes it one round trip.
        definitions().for_each(|definition| _ = catalogue(&definition));
        let mut should_wait = true;
        for definition in definitions() {
            let free = (0..MAX_EVENTS).find(|&index| self.tables.events[index].provider == 0);
            let Some((index, id)) = free.zip(catalogue(&definition)) else {
                self.process.channel.header().uncatalogued.fetch_add(1, Relaxed);
                continue;
            };
            should_wait = should_wait && tracepoints::await_answer(self.process, id);
            self.tables.event_count = self.tables.event_count.max(index + 1);
            let mut probes = [const { Probe { func: 0, data: 0 } }; MAX_PROVIDERS + 1];
            let mut earlier = self
                .events_named(definition.provider, definition.name)
                .filter(|event| event.defined().signature == definition.signature);
            for (probe, event) in probes[1..MAX_PROVIDERS].iter_mut().zip(&mut earlier) {
                *probe = event.probe();
            }
            self.process.channel.header().uncatalogued.fetch_add(earlier.count() as _, Relaxed);
            self.tables.last_serial += 1;
            let event = &mut self.tables.events[index % MAX_EVENTS];
            event.probes = probes;
            event.serial = self.tables.last_serial;
            event.fill(self.process, provider, definition, id);
            let hash = event.name_hash;
            (0..self.binding_count())
                .for_each(|index| self.bind_if(index, |origin| origin.name_hash == hash));
        }
    }

    /// Marks a provider whose module is about to be unmapped. It stays until then, unless the agent
    /// would not learn of that.
    pub fn retire_provider(&mut self, provider: usize) {
        let can_wait =
            loader::will_announce_unload_of(provider) && DIRECTORY.is_unloading.load(Relaxed) == 0;
        let count = self.tables.event_count;
        self.tables
            .events
            .iter_mut()
            .take(count)
            .for_each(|event| event.is_retired |= event.provider == provider);
        if !can_wait {
            self.remove_events(|event| event.provider == provider);
        }
    }

    pub fn retire_table(&mut self, table: usize) {
        if !loader::will_announce_unload_of(table) {
            self.remove_bindings(|origin| origin.table == table);
        }
    }

    pub fn add_tracepoints(&mut self, table: usize, tracepoints: &[Option<&'static Tracepoint>]) {
        for &tracepoint in tracepoints.iter().flatten().filter(|it| it.probes.load(Relaxed) == 0) {
            let index = self.binding_count();
            if index == MAX_BINDINGS {
                self.process.channel.header().uncatalogued.fetch_add(1, Relaxed);
                continue;
            }
            let name_hash =
                name_hash(tracepoint.provider_name.bytes(), tracepoint.event_name.bytes());
            self.tables.origins[index].write(Origin { tracepoint, name_hash, table, event: None });
            self.tables.bindings[index].state.store(tracepoint.state.as_ptr() as u64, Relaxed);
            self.tables.bindings[index].id.store(UNBOUND, Relaxed);
            DIRECTORY.count.store(index as u64 + 1, SeqCst);
            self.bind_if(index, |_| true);
        }
    }

    fn bind_if(&mut self, index: usize, is_affected: impl Fn(&Origin) -> bool) {
        let origin = self.origin(index);
        if !is_affected(&origin) {
            return;
        }
        let Tracepoint { provider_name, event_name, signature, state, probes, .. } =
            origin.tracepoint;
        let provider = provider_name.bytes();
        let name = event_name.bytes();
        let fitting = || {
            self.events_named(provider, name)
                .filter(|it| it.defined().signature == signature.bytes())
        };
        let event = fitting().max_by_key(|event| event.serial);
        // A filter that does not fit one provider's fields leaves that one off.
        let switch_of = |event: &Event| {
            self.process.channel.catalog().switches[usize::from(event.id)].load(SeqCst)
        };
        let switched = fitting().max_by_key(|event| switch_of(event) != 0);
        if event.is_none() && self.events_named(provider, name).next().is_some() {
            self.report_problem(problem::ARGUMENTS, [provider, b":", name]);
        }
        self.tables.origins[index % MAX_BINDINGS].write(Origin { event, ..origin });
        self.tables.bindings[index % MAX_BINDINGS]
            .id
            .store(switched.map_or(UNBOUND, |it| it.id.into()), SeqCst);
        probes.store(
            event.map_or(&raw const IDLE as usize, |event| event.probes.as_ptr() as usize),
            Release,
        );
        // The recorder may be switching it too. Whoever writes last has seen the newest switch.
        let switch = || {
            switched.map_or(0, |it| {
                self.process.channel.catalog().switches[usize::from(it.id)].load(SeqCst)
            })
        };
        loop {
            let is_on = switch() != 0;
            state.store(is_on.into(), SeqCst);
            if (switch() != 0) == is_on {
                return;
            }
        }
    }

    fn remove_events(&mut self, is_leaving: impl Fn(&Event) -> bool) {
        let count = self.tables.event_count;
        let leaving = self
            .tables
            .events
            .iter_mut()
            .take(count)
            .filter(|it| it.provider != 0 && is_leaving(it));
        if leaving.map(|event| event.provider = 0).count() > 0 {
            self.events().for_each(Event::disable_unloaded_probes);
            let has_lost_probe = |origin: &Origin| {
                origin.event.is_some_and(|event| event.provider == 0 || event.probes[1].func != 0)
            };
            (0..self.binding_count()).for_each(|index| self.bind_if(index, has_lost_probe));
            rcu::synchronize();
        }
    }

    fn remove_bindings(&mut self, is_leaving: impl Fn(&Origin) -> bool) {
        for index in (0..self.binding_count()).rev() {
            if is_leaving(&self.origin(index)) {
                let last = (self.binding_count() - 1) % MAX_BINDINGS;
                self.tables.origins[index] = self.tables.origins[last];
                let [to, from] = [index, last].map(|index| &self.tables.bindings[index]);
                to.state.store(from.state.load(Relaxed), Relaxed);
                to.id.store(from.id.load(Relaxed), Relaxed);
                DIRECTORY.count.store(last as u64, SeqCst);
            }
        }
    }
}

impl Event {
    pub fn defined(&self) -> &Definition {
        // SAFETY: an event is reachable only once `fill` has run.
        unsafe { self.definition.assume_init_ref() }
    }

    fn probe(&self) -> Probe {
        Probe { func: self.probes[0].func, data: self.probes[0].data }
    }

    /// Threads may be going through the list, so each such probe stays and does nothing.
    fn disable_unloaded_probes(&self) {
        for probe in self.probes.iter().skip(1).take_while(|probe| probe.func != 0) {
            // SAFETY: a probe's data is the first member of an event, and events are never freed.
            if unsafe { &*(probe.data as *const Event) }.provider == 0 {
                // SAFETY: the word is aligned, and the registry's lock makes us its only writer.
                let function = unsafe { AtomicUsize::from_ptr((&raw const probe.func).cast_mut()) };
                function.store(no_probe as *const () as usize, Release);
            }
        }
    }

    fn fill(&mut self, process: &Process, provider: usize, definition: Definition, id: u16) {
        fn at<T>(part: &T) -> usize {
            core::ptr::from_ref(part).addr()
        }
        fn size<T>(_: &T) -> u32 {
            size_of::<T>() as u32
        }
        let catalog = process.channel.catalog();
        let may_have_filter = !catalog.is_answered(id) || !catalog.filter(id).is_empty();
        self.common = EventCommon {
            struct_size: size(&self.common),
            r#priv: 0,
            r#type: 0,
            child: at(&self.recorder),
            enabled: 1,
            eval_filter: may_have_filter.into(),
            run_filter: write::run_filter as *const () as usize,
        };
        let parent = at(&self.common);
        let chan = at(&self.buffer);
        self.recorder =
            EventRecorder { struct_size: size(&self.recorder), parent, r#priv: 0, chan };
        let parent = at(&self.channel);
        let ops = at(write::operations(process));
        self.buffer = ChannelBuffer { struct_size: size(&self.buffer), parent, r#priv: 0, ops };
        // A probe reads only `active` of its session, so that can be the recorder's own switch.
        let session = at(&catalog.switches[usize::from(id)]) - offset_of!(Session, active);
        self.channel = ChannelCommon {
            struct_size: size(&self.channel),
            r#priv: 0,
            r#type: 0,
            child: chan,
            enabled: 1,
            session,
        };
        self.probes[0] = Probe { func: definition.probe, data: at(&self.common) };
        self.name_hash = name_hash(definition.provider, definition.name);
        self.definition.write(definition);
        self.id = id;
        self.provider = provider;
        self.is_retired = false;
    }
}
