//! A program under QEMU's user mode, driven through its gdb stub.

use crate::target::Target;
use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::{Duration, Instant};
use tracewright_abi::RuntimeAddress;
use tracewright_testkit::Scratch;
use tracewright_unwind::{Memory, Registers};

pub const TRAP: u8 = 5;

pub struct Stub {
    pub emulator: Child,
    target: &'static Target,
    socket: RefCell<BufReader<UnixStream>>,
    thread: String,
}

impl Stub {
    pub fn start(target: &'static Target, scratch: &Scratch, program: &str) -> Self {
        let path = scratch.path("stub");
        let libraries = format!("/usr/{}", target.triple);
        let mut command = scratch.command(target.emulator);
        command.env_clear().args(["-L", &libraries, "-g"]).arg(&path).arg(scratch.path(program));
        let mut emulator = command.spawn().expect("this test needs qemu-user");
        let deadline = Instant::now() + Duration::from_secs(60);
        let socket = loop {
            match UnixStream::connect(&path) {
                Ok(socket) => break socket,
                Err(_) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                Err(error) => panic!("{error}: {:?}", emulator.kill().and(emulator.wait())),
            }
        };
        socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        let socket = RefCell::new(BufReader::new(socket));
        let stub = Self { emulator, target, socket, thread: String::new() };
        // This settles the layout of the list of registers.
        stub.ask("qXfer:features:read:target.xml:0,ffb");
        stub
    }

    fn ask(&self, request: &str) -> String {
        let mut socket = self.socket.borrow_mut();
        let sum = request.bytes().fold(0, u8::wrapping_add);
        socket.get_mut().write_all(format!("+${request}#{sum:02x}").as_bytes()).unwrap();
        let mut reply = Vec::new();
        socket.skip_until(b'$').unwrap();
        socket.read_until(b'#', &mut reply).unwrap();
        socket.read_exact(&mut [0; 2]).unwrap();
        reply.pop();
        String::from_utf8(reply).unwrap()
    }

    pub fn read(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        Some(self.ask(&format!("m{address:x},{size:x}")))
            .filter(|it| it.len() == 2 * size)
            .map(|it| bytes(&it))
    }

    pub fn registers(&self) -> Registers {
        let Target { arch, general, link, pc_and_link, .. } = *self.target;
        let all = bytes(&self.ask("g"));
        let size = usize::from(arch.word_size());
        let [pc, link_value] = pc_and_link.map(|at| integer(&all[at..at + size]));
        let mut registers = Registers::new(arch, RuntimeAddress(pc));
        (0..general)
            .zip(all.chunks(size))
            .for_each(|(number, it)| registers.set(number, integer(it)));
        registers.set(link, link_value);
        registers
    }

    /// Runs one instruction, after entering the handler of any `signal`. Gives that of the stop.
    pub fn step(&mut self, signal: Option<u8>) -> u8 {
        let action = signal.map_or("s".into(), |signal| format!("S{signal:02x}"));
        self.resume(&format!("vCont;{action}:{}", self.thread))
    }

    pub fn run_to(&mut self, addresses: &[u64]) {
        addresses.iter().for_each(|at| assert_eq!(self.ask(&format!("Z0,{at:x},4")), "OK"));
        assert_eq!(self.resume("vCont;c"), TRAP);
        addresses.iter().for_each(|at| assert_eq!(self.ask(&format!("z0,{at:x},4")), "OK"));
    }

    fn resume(&mut self, request: &str) -> u8 {
        let reply = self.ask(request);
        let (signal, thread) = reply.split_once("thread:").expect("the program ended early");
        self.thread = thread.trim_end_matches(';').into();
        bytes(&signal[1..])[0]
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        let _ = self.emulator.kill().and_then(|()| self.emulator.wait());
    }
}

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn integer(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The stack as a sample has it, with nothing below the stack pointer. Fetched as it is needed.
pub struct Stack<'a> {
    pub stub: &'a Stub,
    pub sp: u64,
    pub blocks: RefCell<HashMap<u64, Option<Vec<u8>>>>,
}

impl Memory for Stack<'_> {
    fn read(&self, RuntimeAddress(address): RuntimeAddress, into: &mut [u8]) -> bool {
        const BLOCK: u64 = 512;
        let mut blocks = self.blocks.borrow_mut();
        let offset = address % BLOCK;
        let block = blocks
            .entry(address - offset)
            .or_insert_with_key(|&at| self.stub.read(at, BLOCK as usize));
        let found = block.as_ref().and_then(|it| it[offset as usize..].get(..into.len()));
        found.filter(|_| address >= self.sp).map(|it| into.copy_from_slice(it)).is_some()
    }
}
