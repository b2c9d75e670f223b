//! Names frames on threads of their own: loading debug information can take seconds, and samples
//! keep coming. Each module belongs to one thread, so that modules load side by side.

use crate::namer::{Namer, Source};
use std::cmp::Reverse;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{CodeBytes, Frame, FrameId, Module, ModuleId, Name, Writer};

/// The name of these threads, which those that they start inherit.
pub const NAMING_THREAD: &str = "names";
const MAX_THREADS: usize = 6;
/// How many frames are sent at a time.
const BATCH: usize = 64;
/// Instructions are kept for the functions with at least one in this many samples...
const CODE_SHARE: u64 = 200;
/// ...hottest first, up to this many bytes in all.
const CODE_BUDGET: u64 = 512 << 10;

enum Request {
    Module(ModuleId, Module, Source),
    Frames(Vec<(FrameId, Frame)>),
    FramesNow(Vec<(FrameId, Frame)>, Sender<Vec<(FrameId, Vec<Name>)>>),
    Barrier,
    Finish { self_samples: Vec<(Frame, u32)>, all_samples: u64 },
}

enum Answer {
    Names(Vec<(FrameId, Vec<Name>)>),
    Warning(Diagnostic),
    Done,
}

struct Worker {
    batch: Vec<(FrameId, Frame)>,
    requests: Sender<Request>,
    answers: Receiver<Answer>,
    /// It ends with its hottest functions, each after its samples.
    thread: JoinHandle<Vec<(u64, CodeBytes)>>,
}

struct KnownModule {
    module: Module,
    source: Source,
    /// The index of its worker, from its first frame on.
    worker: Option<usize>,
}

#[derive(Default)]
pub struct NamingThreads {
    modules: Vec<KnownModule>,
    workers: Vec<Worker>,
    /// How many modules have a worker.
    assigned: usize,
    /// What each thread calls first.
    pub prepare: Option<fn()>,
}

impl Worker {
    fn start(prepare: Option<fn()>) -> Self {
        let (requests, inbox) = mpsc::channel();
        let (outbox, answers) = mpsc::channel();
        let run = move || {
            prepare.into_iter().for_each(|prepare| prepare());
            serve(inbox, &outbox)
        };
        let thread = thread::Builder::new().name(NAMING_THREAD.into());
        let thread = thread.spawn(run).expect("a thread can be started");
        Self { batch: Vec::new(), requests, answers, thread }
    }

    fn send_batch(&mut self) {
        let batch = std::mem::take(&mut self.batch);
        if !batch.is_empty() {
            self.send(Request::Frames(batch));
        }
    }

    fn send(&self, request: Request) {
        // If the thread has died, `finish` says so.
        let _ = self.requests.send(request);
    }
}

impl NamingThreads {
    /// In the order of their ids.
    pub fn add_module(&mut self, module: Module, source: Source) {
        self.modules.push(KnownModule { module, source, worker: None });
    }

    /// Returns the index of the module's worker. A module that has none gets the next in turn.
    fn worker_of(&mut self, id: ModuleId) -> usize {
        let KnownModule { module, source, worker } = &mut self.modules[id.0 as usize];
        *worker.get_or_insert_with(|| {
            let index = self.assigned % MAX_THREADS;
            self.assigned += 1;
            let count = self.workers.len().max(index + 1);
            self.workers.resize_with(count, || Worker::start(self.prepare));
            self.workers[index].send(Request::Module(id, module.clone(), source.clone()));
            index
        })
    }

    /// Returns a list for each worker, with the items whose frames are its to name.
    fn share_out<T>(&mut self, items: Vec<T>, frame_of: fn(&T) -> &Frame) -> [Vec<T>; MAX_THREADS] {
        let mut shares = [const { Vec::new() }; _];
        items
            .into_iter()
            .for_each(|item| shares[self.worker_of(frame_of(&item).module)].push(item));
        shares
    }

    pub fn add_frame(&mut self, id: FrameId, frame: Frame) {
        // A module's first frame is sent at once, so that its debug information starts to load.
        let is_first = self.modules[frame.module.0 as usize].worker.is_none();
        let index = self.worker_of(frame.module);
        let worker = &mut self.workers[index];
        worker.batch.push((id, frame));
        if is_first || worker.batch.len() == BATCH {
            worker.send_batch();
        }
    }

    /// For the recorder's own use. They are not written.
    pub fn names_now(&mut self, frames: Vec<(FrameId, Frame)>) -> Vec<(FrameId, Vec<Name>)> {
        let (sender, names) = mpsc::channel();
        let shares = self.share_out(frames, |(_, frame)| frame);
        for (worker, frames) in self.workers.iter().zip(shares).filter(|it| !it.1.is_empty()) {
            worker.send(Request::FramesNow(frames, sender.clone()));
        }
        drop(sender);
        names.iter().flatten().collect()
    }

    pub fn collect(&mut self, writer: &mut Writer, waits: bool) {
        self.workers.iter_mut().for_each(Worker::send_batch);
        for worker in &self.workers {
            if waits {
                worker.send(Request::Barrier);
                let answers = worker.answers.iter().take_while(|it| !matches!(it, Answer::Done));
                answers.for_each(|answer| write(writer, answer));
            } else {
                worker.answers.try_iter().for_each(|answer| write(writer, answer));
            }
        }
    }

    pub fn finish(mut self, writer: &mut Writer, mut self_samples: Vec<(Frame, u32)>) {
        self_samples.retain(|&(_, samples)| samples > 0);
        let all_samples = self_samples.iter().map(|&(_, samples)| u64::from(samples)).sum();
        let shares = self.share_out(self_samples, |(frame, _)| frame);
        for (worker, self_samples) in self.workers.iter_mut().zip(shares) {
            worker.send_batch();
            worker.send(Request::Finish { self_samples, all_samples });
        }
        let mut hot_code = Vec::new();
        for worker in self.workers {
            worker.answers.iter().for_each(|answer| write(writer, answer));
            match worker.thread.join() {
                Ok(code) => hot_code.extend(code),
                Err(_) => {
                    let advice = "this is a fault in Tracewright";
                    writer.warn(Diagnostic::new("naming frames failed", advice));
                }
            }
        }
        write_hottest(writer, hot_code);
    }
}

fn write_hottest(writer: &mut Writer, mut functions: Vec<(u64, CodeBytes)>) {
    functions.sort_by_key(|(samples, code)| (Reverse(*samples), code.module, code.start));
    let mut budget = CODE_BUDGET;
    for (_, code) in functions {
        if let Some(left) = budget.checked_sub(code.bytes.len() as u64) {
            budget = left;
            writer.add_code(&code);
        }
    }
}

fn write(writer: &mut Writer, answer: Answer) {
    match answer {
        Answer::Names(all) => all.iter().for_each(|(id, names)| writer.name_frame(*id, names)),
        Answer::Warning(warning) => writer.warn(warning),
        Answer::Done => {}
    }
}

fn serve(inbox: Receiver<Request>, outbox: &Sender<Answer>) -> Vec<(u64, CodeBytes)> {
    // Nobody is listening only when the recording has been given up.
    let send = |answer| drop(outbox.send(answer));
    let name = |namer: &mut Namer, frames: &[(FrameId, Frame)]| {
        send(Answer::Names(frames.iter().map(|(id, frame)| (*id, namer.name(frame))).collect()));
        namer.warnings.drain(..).map(Answer::Warning).for_each(send);
    };
    let mut namer = Namer::default();
    for request in inbox {
        match request {
            Request::Module(id, module, source) => namer.add_module(id, module, source),
            Request::Frames(frames) => name(&mut namer, &frames),
            Request::FramesNow(frames, asker) => {
                drop(
                    asker.send(frames.iter().map(|(id, frame)| (*id, namer.name(frame))).collect()),
                );
            }
            Request::Barrier => send(Answer::Done),
            Request::Finish { self_samples, all_samples } => {
                let is_hot =
                    |samples, size| samples * CODE_SHARE >= all_samples && size <= CODE_BUDGET;
                return namer.sampled_code(&self_samples, is_hot);
            }
        }
    }
    Vec::new()
}
