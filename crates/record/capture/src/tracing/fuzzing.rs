//! A recorder with no program, whose part a fuzz target plays by writing to the shared memory.

use super::segment::Shared;
use super::{Engine, Sink, Tracing, TracingOptions};
use crate::clock;
use crate::waits::Waits;
use std::fs::File;
use std::sync::atomic::AtomicU64;
use tracewright_abi::Arch;
use tracewright_channel::Channel;
use tracewright_channel::counters::Counters;
use tracewright_channel::locks::Locks;
use tracewright_ingest::{Converter, KernelSymbols, TimeOrder};
use tracewright_recording::{Ending, Info, Writer};

pub struct LoneRecorder {
    tracing: Tracing,
    waits: Waits,
    order: TimeOrder,
    converter: Converter,
    /// The channel, the locks and the counters.
    segments: [Shared; 3],
}

impl LoneRecorder {
    /// `options` have to ask for locks and for hooks.
    pub fn start(options: TracingOptions, kernel_follows_processes: bool, out: File) -> Self {
        let tracing = Tracing::start(options, Engine::Agent, kernel_follows_processes, Vec::new());
        let (tracing, mut writer) = (tracing.unwrap(), Writer::new(out).unwrap());
        let info = Info { has_locks: true, has_off_cpu: true, ..Info::default() };
        writer.describe(&info);
        Self {
            segments: *tracing.shared.first_chunk().expect("there are locks and hooks"),
            waits: Waits::new(&info, tracing.locks, false),
            tracing,
            order: TimeOrder::default(),
            converter: Converter::new(writer, Arch::HOST, KernelSymbols::OtherKernel),
        }
    }

    pub fn channel(&self) -> &Channel {
        &self.tracing.segment.channel
    }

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

    pub fn stamp(&self) -> u64 {
        self.tracing.interpreter.timeline.stamp()
    }

    /// One turn of a session's loop.
    pub fn drain(&mut self) {
        let pass = self.tracing.drain(&mut Sink::new(&mut self.order, &mut self.converter));
        for record in self.order.release(pass.until) {
            self.tracing.notice(&record, &mut self.converter);
            self.waits.take(record, &mut self.converter);
        }
    }

    pub fn finish(mut self) {
        self.drain();
        let (Self { tracing, mut waits, mut order, mut converter, segments }, time) =
            (self, clock::now());
        tracing.finish(&mut Sink::new(&mut order, &mut converter), time);
        order.release(u64::MAX).for_each(|record| waits.take(record, &mut converter));
        waits.finish(time, &mut converter);
        converter.finish(None).finish(&Ending { time, source_was_cut: false }).unwrap();
        // A real recorder makes these once and keeps them. A fuzzer makes thousands.
        for segment in segments {
            // SAFETY: all that referred to them has been dropped.
            unsafe { libc::shmdt(segment.base.as_ptr()) };
        }
    }
}
