//! The limits that docs/scripts.md states.

pub const NESTING: usize = 200;
pub const TOKENS: usize = 1_000_000;
pub const POINTS: usize = 10_000;
/// Expressions and statements, with a handler counted again for each of its points.
pub const NODES: usize = 2_000_000;
/// Turns of loops and calls of functions, in one run of a handler.
pub const STEPS: usize = 10_000_000;
pub const CALL_DEPTH: usize = 200;
/// Of the host's stack. Calls from deep inside expressions reach this before `CALL_DEPTH`.
pub const STACK_BYTES: usize = 1 << 20;
pub const TEXT_BYTES: usize = 65_536;
pub const ARRAY_ENTRIES: usize = 1_000_000;
pub const ARRAY_TEXT_BYTES: usize = 256 << 20;
pub const LINEAR_BUCKETS: i128 = 1024;
pub const SHORTEST_PERIOD_NS: u64 = 100_000;
pub const WAITING_WARNINGS: usize = 1000;
