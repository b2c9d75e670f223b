//! A recorder with no program, whose part a fuzz target plays by writing to the shared memory.

use super::segment::Shared;
use super::{AgentCollector, AgentOptions, AgentSettings, Engine};
use crate::clock;
use crate::pipeline::Pipeline;
use crate::sources::{Needs, Resources, Source};
use std::fs::File;
use std::sync::atomic::AtomicU64;
use tracewright_abi::Arch;
use tracewright_channel::Channel;
use tracewright_channel::counters::Counters;
use tracewright_channel::locks::Locks;
use tracewright_ingest::{Converter, KernelSymbols};
use tracewright_recording::{Ending, Info, Writer};

/// A recorder whose shared memory is written by a fuzz target, and not by a program.
pub struct FuzzRecorder {
    collector: AgentCollector,
    pipeline: Pipeline,
    /// The channel, the locks and the counters.
    segments: [Shared; 3],
}

impl FuzzRecorder {
    /// Starts recording to `out`. `sources` have to ask for locks and for hooks.
    pub fn start(
        mut sources: Vec<Box<dyn Source>>,
        settings: AgentSettings,
        kernel_follows_processes: bool,
        out: File,
    ) -> Self {
        let mut needs =
            Needs::new(Engine::Agent, false, AgentOptions { settings, ..<_>::default() });
        let mut info = Info::default();
        sources.iter_mut().for_each(|source| source.request(&mut needs, &mut info));
        let collector =
            AgentCollector::start(needs.agent, Engine::Agent, kernel_follows_processes, Vec::new())
                .unwrap();
        let mut writer = Writer::new(out).unwrap();
        writer.describe(&info);
        let mut pipeline =
            Pipeline::new(Converter::new(writer, Arch::HOST, KernelSymbols::OtherKernel));
        let resources = Resources {
            info: &info,
            is_wide: false,
            running: &[],
            pid: 0,
            is_attached: false,
            follows_children: true,
            totals: None,
            locks: collector.locks(),
        };
        pipeline.stages.extend(sources.into_iter().filter_map(|source| source.start(&resources)));
        let segments = *collector.memory.all.first_chunk().expect("there are locks and hooks");
        Self { collector, pipeline, segments }
    }

    /// Returns the shared memory for messages and the catalog.
    pub fn channel(&self) -> &Channel {
        &self.collector.memory.segment.channel
    }

    /// Returns the shared memory in which threads count their calls.
    pub fn counters(&self) -> &Counters {
        // SAFETY: that is what the segment holds, and it stays mapped for as long as `self` lives.
        unsafe { self.segments[2].base.cast().as_ref() }
    }

    /// All that a program can write to.
    pub fn memory(&self) -> [&[AtomicU64]; 3] {
        let sizes = [self.channel().geometry().size(), size_of::<Locks>(), size_of::<Counters>()];
        std::array::from_fn(|index| {
            let start = self.segments[index].base.cast().as_ptr();
            // SAFETY: each has that size, is only used as atomics, and outlives the borrow.
            unsafe { std::slice::from_raw_parts(start, sizes[index] / 8) }
        })
    }

    /// Returns the timestamp that the agent would give a message now.
    pub fn stamp(&self) -> u64 {
        self.collector.decoder.timeline.stamp()
    }

    /// One turn of a session's loop.
    pub fn drain(&mut self) {
        let pass = self.collector.drain(&mut self.pipeline.sink());
        self.pipeline
            .advance(pass.until, |item, converter| self.collector.observe(item, converter));
    }

    /// Reads what is left, ends the recording, and detaches the shared memory.
    pub fn finish(mut self) {
        self.drain();
        let Self { collector, mut pipeline, segments } = self;
        let time = clock::now();
        collector.finish(&mut pipeline.sink(), time);
        pipeline.advance(u64::MAX, |_, _| {});
        pipeline.finish_stages(time);
        pipeline.converter.finish(None).finish(&Ending { time, source_was_cut: false }).unwrap();
        // A real recorder makes these once and keeps them. A fuzzer makes thousands.
        for segment in segments {
            // SAFETY: all that referred to them has been dropped.
            unsafe { libc::shmdt(segment.base.as_ptr()) };
        }
    }
}
