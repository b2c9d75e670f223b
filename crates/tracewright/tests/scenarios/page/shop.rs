//! A made-up recording of two seconds, with every kind of record that the page shows. It is the
//! same in every run, and costs far less than recording a program.

use crate::lab::Lab;
use std::fs::File;
use tracewright_recording::{
    Body, CodeBytes, Ending, Frame, FrameId, Holder, Holders, Info, Lock, LockKind, Module,
    ModuleId, ModuleKind, Name, Origin, Record, StackEnd, StackId, State, Thread, Wait, WaitEnd,
    Writer,
};
use tracewright_schema::{EventType, Values};

pub const MS: u64 = 1_000_000;
pub const LENGTH: u64 = 2000 * MS;
/// Each thread's name. Their ids count from `PID`.
pub const THREADS: [&str; 3] = ["cashier", "packer", "porter"];
pub const PID: u32 = 100;

/// What the line of the source with this number says, after its number.
pub const HOSTILE_LINE: u32 = 21;
pub const HOSTILE: &str = "</script><img src=x onerror=alert(1)> /*DATA*/";

/// Two functions whose names differ only deep inside their template arguments.
pub fn push_back(item: &str) -> String {
    let element =
        format!("std::pair<std::basic_string<char, std::char_traits<char> >, shop::{item}>");
    format!("std::vector<{element}, std::allocator<{element} > >::push_back({element} const&)")
}

/// Seeded random numbers.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 += 1;
        let mixed = self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16) % limit
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len() as u64) as usize]
    }
}

struct Shop {
    writer: Writer,
    program: ModuleId,
    libc: ModuleId,
    source: String,
    next_address: u64,
}

impl Shop {
    fn new(lab: &Lab, name: &str, info: Info) -> Self {
        let mut writer = Writer::new(File::create(lab.path(name)).unwrap()).unwrap();
        writer.describe(&Info { sample_period: Some(MS), ..info });
        let [program, libc] = ["/shop", "/libc.so.6"].map(|path| {
            writer.add_module(&Module { kind: ModuleKind::Elf, path: path.into(), build_id: None })
        });
        let source = lab.path("shop.cpp").display().to_string();
        Self { writer, program, libc, source, next_address: 0 }
    }

    fn finish(self) {
        self.writer.finish(&Ending { time: LENGTH, source_was_cut: false }).unwrap();
    }

    /// Makes a frame of these functions and lines, innermost first. Line 0 is in the C library.
    fn frame(&mut self, places: &[(&str, u32)]) -> FrameId {
        let module = if places[0].1 == 0 { self.libc } else { self.program };
        self.next_address += 1;
        let address = self.next_address;
        let frame = Frame::new(module, address, false);
        let frame = self.writer.intern_frame(frame);
        let name = |&(function, line): &(&str, u32)| Name {
            function: function.into(),
            file: (line > 0).then(|| self.source.as_str().into()),
            line: (line > 0).then_some(line),
            ..Name::default()
        };
        let names: Vec<_> = places.iter().map(name).collect();
        self.writer.name_frame(frame, &names);
        frame
    }

    /// The frames come outermost first.
    fn stack(&mut self, end: StackEnd, frames: &[FrameId]) -> StackId {
        let empty = StackId::empty(end);
        frames.iter().fold(empty, |caller, &frame| self.writer.intern_stack(caller, frame))
    }

    fn record(&mut self, time: u64, thread: usize, body: Body) {
        let thread = Thread { pid: PID, tid: PID + thread as u32 };
        self.writer.record(&Record { time, thread, body });
    }
}

/// A lab whose `trace.twr` is the shop, beside its source, `shop.cpp`.
pub fn recorded() -> Lab {
    let lab = Lab::new();
    let line =
        |it| format!("\tline_{it}(); // {}\n", if it == HOSTILE_LINE { HOSTILE } else { "" });
    lab.write("shop.cpp", (1..=80).map(line).collect::<String>());
    let info = Info {
        machine: "x86_64".into(),
        has_tracepoints: true,
        has_off_cpu: true,
        has_locks: true,
        ..Info::default()
    };
    let mut shop = Shop::new(&lab, "trace.twr", info);
    const NOP: u8 = 0x90;
    shop.writer.add_code(&CodeBytes { module: shop.program, start: 0, bytes: vec![NOP; 40] });
    for (thread, comm) in THREADS.into_iter().enumerate() {
        shop.record(0, thread, Body::Rename { comm });
    }
    add_work(&mut shop);
    shop.finish();
    lab
}

/// Writes a recording of samples alone. Each is its functions, outermost first, and its weight.
pub fn write_samples(lab: &Lab, name: &str, samples: impl IntoIterator<Item = (Vec<String>, u64)>) {
    let mut shop = Shop::new(lab, name, Info::default());
    for (functions, weight) in samples {
        let frames: Vec<_> = functions.iter().map(|name| shop.frame(&[(name, 1)])).collect();
        let stack = shop.stack(StackEnd::Complete, &frames);
        shop.record(MS, 0, Body::Sample { stack, weight, counted: None });
    }
    shop.finish();
}

fn add_work(shop: &mut Shop) {
    let start = shop.frame(&[("start_thread", 0)]);
    let serve = [10, 12].map(|line| shop.frame(&[("serve", line)]));
    let callees = [
        shop.frame(&[("price", 20)]),
        shop.frame(&[("price", HOSTILE_LINE)]),
        shop.frame(&[("round", 30), ("price", 23)]),
        shop.frame(&[("pack", 40)]),
        shop.frame(&[(&push_back("Order"), 60), ("pack", 41)]),
        shop.frame(&[(&push_back("Receipt"), 60)]),
        shop.frame(&[("malloc", 0)]),
    ];
    let locking = shop.frame(&[("std::mutex::lock", 70), ("reserve", 50)]);
    let restock = shop.frame(&[("restock", 55)]);
    let waiting = shop.stack(StackEnd::Complete, &[start, serve[0], locking]);
    let holding = shop.stack(StackEnd::Complete, &[start, restock]);
    let locks = ["shelf", "till"].map(|name| {
        let origin = Origin::Variable(shop.frame(&[(name, 1)]));
        shop.writer.intern_lock(Lock { kind: LockKind::Mutex, origin })
    });
    let [sold, spilled, order] =
        ["event.6.shop.sold.u64.worker.u64.seq", "event.3.shop.spilled", "span.6.shop.order"].map(
            |it| {
                shop.writer.add_event_type(&EventType::from_signature(it, [].into_iter()).unwrap())
            },
        );
    let none = Values { words: &[], data: &[] };

    let mut dice = Dice(1);
    for turn in 0..200 {
        let time = turn * 10 * MS;
        let thread = turn as usize % 2;
        let mut random_stack = |shop: &mut Shop| {
            let is_cut = dice.below(10) == 0;
            let mut frames = if is_cut { vec![] } else { vec![start, *dice.pick(&serve)] };
            frames.extend((0..=dice.below(4)).map(|_| *dice.pick(&callees)));
            shop.stack(if is_cut { StackEnd::CopyLimit } else { StackEnd::Complete }, &frames)
        };
        shop.record(time, thread, Body::Event { event_type: order, values: none, stack: None });
        for step in 1..=3 {
            let stack = random_stack(shop);
            shop.record(
                time + step * MS,
                thread,
                Body::Sample { stack, weight: MS, counted: None },
            );
        }
        let stack = random_stack(shop);
        let sleep =
            Body::StateInterval { state: State::Sleeping, duration: 2 * MS, stack, waker: None };
        shop.record(time + 5 * MS, thread, sleep);

        let mut packed = Vec::new();
        let lock = locks[usize::from(turn % 5 == 0)];
        let holder = match turn % 5 {
            0 => Holder { tid: PID + 2, stack: Some(holding) },
            _ => Holder { tid: PID + 1 - thread as u32, stack: Some(stack) },
        };
        let holders = Holders::pack(&[(holder, 1)], &mut packed);
        let duration = if turn % 5 == 0 { 3 * MS } else { MS / 2 };
        let wait = Wait { lock, duration, stack: waiting, end: WaitEnd::Taken, holders };
        shop.record(time + 8 * MS, thread, Body::Wait(wait));

        let values = Values { words: &[turn % 2 + 173, turn / 2], data: &[] };
        shop.record(time + 8 * MS, thread, Body::Event { event_type: sold, values, stack: None });
        let unwound = turn == 150;
        if turn < 199 {
            let leave = Body::Leave { event_type: order, duration: 9 * MS, unwound, result: none };
            shop.record(time + 9 * MS, thread, leave);
        }
        if turn == 99 {
            let event = Body::Event { event_type: spilled, values: none, stack: Some(holding) };
            shop.record(time + 10 * MS, 2, event);
        }
    }
}
