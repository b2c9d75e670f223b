//! The limits that docs/scripts.md states.

pub const NESTING: usize = 200;
pub const TOKENS: usize = 1_000_000;
pub const POINTS: usize = 10_000;
/// Expressions and statements, with a handler counted again for each of its points.
pub const NODES: usize = 2_000_000;
/// Turns of loops and calls of functions, in one run of a handler. A fuzzer has no time for many.
pub const STEPS: usize = if cfg!(fuzzing) { 1000 } else { 10_000_000 };
pub const CALL_DEPTH: usize = 200;
/// Of the host's stack. Calls from deep inside expressions reach this before `CALL_DEPTH`.
pub const STACK_BYTES: usize = 1 << 20;
pub const TEXT_BYTES: usize = 65_536;
pub const ARRAY_ENTRIES: usize = 1_000_000;
pub const ARRAY_TEXT_BYTES: usize = 256 << 20;
pub const LINEAR_BUCKETS: i128 = 1024;
pub const SHORTEST_PERIOD_NS: u64 = 100_000;
pub const PENDING_WARNINGS: usize = 1000;
/// Points marked `!` that one later point yields to.
pub const SUFFICIENT_POINTS: usize = 1000;
pub const SPECULATIONS: usize = 10_000;
pub const SPECULATION_BYTES: usize = 64 << 20;
pub const RUNNING_COMMANDS: usize = 64;

// Past these, an address is not known before the hit.
pub const FORMULA_SIZE: usize = 64;
pub const FORMULAS_PER_VALUE: usize = 64;
pub const KNOWN_READS: usize = 256;
pub const UNROLLED_ITERATIONS: usize = 64;
pub const ANALYSIS_CALL_DEPTH: usize = 8;
/// Needs whose inputs are other needs.
pub const TARGET_VALUE_DEPTH: usize = 8;
/// Operations followed closely in one handler.
pub const ANALYSIS_STEPS_PER_HANDLER: usize = 100_000;
/// Operations followed in the whole script, which is refused past this.
pub const ANALYSIS_STEPS_PER_SCRIPT: usize = 20_000_000;

/// Of a string that is copied, compared, hashed or printed, so many bytes count as one of the [`STEPS`].
pub const COPIED_BYTES_PER_STEP: usize = 256;
/// The same, for one that a function goes through.
pub const SCANNED_BYTES_PER_STEP: usize = 8;
