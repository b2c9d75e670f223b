//! Writes a perf.data with one mapping and one sample, as another machine's perf would.

pub struct PerfFile {
    pub machine: &'static str,
    pub is_32_bit: bool,
    pub register_mask: u64,
    pub registers: Vec<u64>,
    pub path: &'static str,
    pub start: u64,
    pub build_id: Vec<u8>,
}

const THREAD: u64 = 7 << 32 | 7;

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn padded(bytes: &[u8], size: usize) -> Vec<u8> {
    bytes.iter().copied().chain(std::iter::repeat(0)).take(size).collect()
}

fn record(kind: u64, misc: u64, parts: &[Vec<u8>]) -> Vec<u8> {
    let body = parts.concat();
    [words(&[kind | misc << 32 | (8 + body.len() as u64) << 48]), body].concat()
}

/// The header, one event, `data`, and the one feature that names the machine.
pub fn file(machine: &str, mask: u64, data: &[u8], encode: fn(u64) -> [u8; 8]) -> Vec<u8> {
    const TID_TIME_REGISTERS_AND_STACK: u64 = 0x3006;
    let words = |values: &[u64]| -> Vec<u8> { values.iter().copied().flat_map(encode).collect() };
    let (magic, size) = (u64::from_le_bytes(*b"PERFILE2"), data.len() as u64);
    let header = words(&[magic, 104, 112, 104, 112, 216, size, 0, 0, 1 << 6, 0, 0, 0]);
    let cpu_clock = words(&[
        1 | 96 << 32,
        0,
        1_000_000,
        TID_TIME_REGISTERS_AND_STACK,
        0,
        0,
        0,
        0,
        0,
        0,
        mask,
        64,
        0,
        0,
    ]);
    let name = [padded(&[64], 4), padded(machine.as_bytes(), 64)].concat();
    [header, cpu_clock, data.to_vec(), words(&[216 + size + 16, 68]), name].concat()
}

impl PerfFile {
    pub fn bytes(&self) -> Vec<u8> {
        const USER: u64 = 2;
        const HAS_BUILD_ID: u64 = 1 << 14;
        let place = words(&[THREAD, self.start, 64 << 10, 0]);
        let identity = [padded(&[20], 4), self.build_id.clone(), words(&[5])].concat();
        let mapping =
            record(10, USER | HAS_BUILD_ID, &[place, identity, padded(self.path.as_bytes(), 64)]);
        let head = words(&[THREAD, 1000, if self.is_32_bit { 1 } else { 2 }]);
        let sample = record(
            9,
            USER,
            &[head, words(&self.registers), words(&[64]), vec![0; 64], words(&[64])],
        );
        file(self.machine, self.register_mask, &[mapping, sample].concat(), u64::to_le_bytes)
    }
}
