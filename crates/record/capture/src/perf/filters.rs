//! The BPF programs that run before the kernel takes a sample. A recording goes on without any that the
//! kernel refuses.

use super::events::{Features, layout};
use super::ring::{RingSize, Rings};
use crate::walk_check;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use tracewright_ingest::perf_event::RawBytes;
use tracewright_kernel::perf::Event;
use tracewright_recording::LossSource;
use tracewright_uprobe::{ProcessTable, SampleFilter, SwitchExtras, SwitchWalker};

/// The filter that walks the stacks of switches, and where it writes them.
pub struct Walks {
    pub walker: Rc<SwitchWalker>,
    pub outputs: Rc<[(u32, Event)]>,
    pub extras_outputs: Rc<[(u32, Event)]>,
    pub rings: Rings,
}

impl Walks {
    /// `copies` are the rings for the stacks that it cannot walk.
    pub fn open(
        features: &Features,
        copies: &mut Rings,
        size: RingSize,
        processes: Option<&ProcessTable>,
    ) -> io::Result<Self> {
        let attributes = features.filter_output();
        let layout = layout(&attributes, RawBytes::SwitchFrames);
        let mut rings = Rings::map(&copies.cpus(), size, layout, LossSource::SwitchStacks)?;
        let outputs = rings.open_outputs(&attributes)?;
        let load = |extras| SwitchWalker::load(&outputs, extras, walk_check::is_wanted());
        let mut extras_outputs = Vec::new();
        if processes.is_some() {
            extras_outputs.extend(rings.open_for_extras(&attributes)?);
            extras_outputs.extend(copies.open_for_extras(&attributes)?);
        }
        let (beside_walks, beside_copies) = extras_outputs.split_at(extras_outputs.len() / 2);
        let extras = processes.map(|table| SwitchExtras { table, beside_walks, beside_copies });
        let walker = load(extras).or_else(|_| load(None))?.into();
        Ok(Self { walker, outputs: outputs.into(), extras_outputs: extras_outputs.into(), rings })
    }
}

/// The filter that adds extras to the samples in some rings, and the events that it writes to.
pub struct ExtrasFilter {
    pub filter: SampleFilter,
    _outputs: Vec<(u32, Event)>,
}

impl ExtrasFilter {
    pub fn open(
        features: &Features,
        rings: &mut Rings,
        processes: Arc<ProcessTable>,
    ) -> io::Result<Self> {
        let outputs = rings.open_for_extras(&features.filter_output())?;
        // Switches come too often for their deep stacks to be copied whole.
        let with_memory = rings.source == LossSource::Samples;
        Ok(Self {
            filter: SampleFilter::load(processes, &outputs, with_memory)?,
            _outputs: outputs,
        })
    }
}
