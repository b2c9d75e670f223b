//! Names frames on a thread of its own: loading debug information can take seconds, and samples
//! keep coming.

use crate::namer::{Namer, Source};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{CodeBytes, Frame, FrameId, Module, Name, Writer};

/// Small enough that a module's debug information starts to load early.
const BATCH: usize = 64;

enum Request {
    Module(Module, Source),
    Frames(Vec<(FrameId, Frame)>),
    FramesNow(Vec<(FrameId, Frame)>, Sender<Vec<(FrameId, Vec<Name>)>>),
    Barrier,
    Finish { self_samples: Vec<(Frame, u32)> },
}

enum Answer {
    Names(Vec<(FrameId, Vec<Name>)>),
    Warning(Diagnostic),
    Code(CodeBytes),
    Done,
}

pub struct NamingThread {
    batch: Vec<(FrameId, Frame)>,
    requests: Sender<Request>,
    answers: Receiver<Answer>,
    thread: JoinHandle<()>,
}

impl NamingThread {
    pub fn start() -> Self {
        let (requests, inbox) = mpsc::channel();
        let (outbox, answers) = mpsc::channel();
        let thread = thread::Builder::new().name("names".into());
        let thread = thread.spawn(move || serve(inbox, &outbox)).expect("a thread can be started");
        Self { batch: Vec::new(), requests, answers, thread }
    }

    pub fn add_module(&mut self, module: Module, source: Source) {
        self.send(Request::Module(module, source));
    }

    pub fn add_frame(&mut self, id: FrameId, frame: Frame) {
        self.batch.push((id, frame));
        if self.batch.len() == BATCH {
            self.send_batch();
        }
    }

    /// For the recorder's own use. They are not written.
    pub fn names_now(&self, frames: Vec<(FrameId, Frame)>) -> Vec<(FrameId, Vec<Name>)> {
        let (sender, names) = mpsc::channel();
        self.send(Request::FramesNow(frames, sender));
        names.recv().unwrap_or_default()
    }

    pub fn collect(&mut self, writer: &mut Writer, waits: bool) {
        self.send_batch();
        if waits {
            self.send(Request::Barrier);
            let answers = self.answers.iter().take_while(|answer| !matches!(answer, Answer::Done));
            answers.for_each(|answer| write(writer, answer));
        } else {
            self.answers.try_iter().for_each(|answer| write(writer, answer));
        }
    }

    pub fn finish(mut self, writer: &mut Writer, self_samples: Vec<(Frame, u32)>) {
        self.send_batch();
        self.send(Request::Finish { self_samples });
        self.answers.iter().for_each(|answer| write(writer, answer));
        if self.thread.join().is_err() {
            writer.warn(Diagnostic::new("naming frames failed", "this is a fault in Tracewright"));
        }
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

fn write(writer: &mut Writer, answer: Answer) {
    match answer {
        Answer::Names(all) => all.iter().for_each(|(id, names)| writer.name_frame(*id, names)),
        Answer::Warning(warning) => writer.warn(warning),
        Answer::Code(code) => writer.add_code(&code),
        Answer::Done => {}
    }
}

fn serve(inbox: Receiver<Request>, outbox: &Sender<Answer>) {
    // Nobody is listening only when the recording has been given up.
    let send = |answer| drop(outbox.send(answer));
    let name = |namer: &mut Namer, frames: &[(FrameId, Frame)]| {
        send(Answer::Names(frames.iter().map(|(id, frame)| (*id, namer.name(frame))).collect()));
        namer.warnings.drain(..).map(Answer::Warning).for_each(send);
    };
    let mut namer = Namer::default();
    let mut waiting = Vec::new();
    for request in inbox {
        match request {
            Request::Module(module, source) => namer.add_module(module, source),
            Request::Frames(mut frames) => {
                waiting.extend(frames.extract_if(.., |(_, frame)| namer.should_wait(frame)));
                name(&mut namer, &frames);
            }
            Request::FramesNow(frames, asker) => {
                drop(
                    asker.send(frames.iter().map(|(id, frame)| (*id, namer.name(frame))).collect()),
                );
            }
            Request::Barrier => send(Answer::Done),
            Request::Finish { self_samples } => {
                name(&mut namer, &waiting);
                namer.hot_code(&self_samples).into_iter().map(Answer::Code).for_each(send);
                break;
            }
        }
    }
}
