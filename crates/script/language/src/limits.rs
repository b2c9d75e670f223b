//! The limits that docs/reference/scripts.md states.

/// How deeply expressions, statements, macros and aliases may nest.
pub const NESTING: usize = 200;
/// Tokens in a script, once its arguments and macros have been expanded.
pub const TOKENS: usize = 1_000_000;
/// Probe points in a script, once its aliases have been expanded.
pub const POINTS: usize = 10_000;
/// Expressions and statements, with a handler counted again for each of its points.
pub const NODES: usize = 2_000_000;
/// Loop iterations and function calls in one run of a handler. A fuzzer has no time for many.
pub const STEPS: usize = if cfg!(fuzzing) { 1000 } else { 10_000_000 };
/// How deeply calls of the script's functions may nest.
pub const CALL_DEPTH: usize = 200;
/// How much of the host's stack those calls may use. Calls from deep inside expressions reach this
/// before `CALL_DEPTH`.
pub const STACK_BYTES: usize = 1 << 20;
/// The length of one string.
pub const TEXT_BYTES: usize = 65_536;
/// The capacity of an array that is declared without a size.
pub const ARRAY_ENTRIES: usize = 1_000_000;
/// The total length of the strings in one array, in its keys and its values.
pub const ARRAY_TEXT_BYTES: usize = 256 << 20;
pub const LINEAR_BUCKETS: i128 = 1024;
pub const SHORTEST_PERIOD_NS: u64 = 100_000;
/// Warnings that the host has not taken yet. Further ones are dropped.
pub const PENDING_WARNINGS: usize = 1000;
/// How many locals are said to have no value.
pub const UNSET_WARNINGS: usize = 20;
/// Points marked `!` that one later point yields to.
pub const SUFFICIENT_POINTS: usize = 1000;
pub const SPECULATIONS: usize = 10_000;
pub const SPECULATION_BYTES: usize = 64 << 20;
pub const RUNNING_COMMANDS: usize = 64;

// The next limits bound the analysis in `reads`. Past them, an address counts as unknown.
pub const FORMULA_SIZE: usize = 64;
pub const FORMULAS_PER_VALUE: usize = 64;
pub const KNOWN_READS: usize = 256;
pub const UNROLLED_ITERATIONS: usize = 64;
pub const ANALYSIS_CALL_DEPTH: usize = 8;
/// How long a chain of target values may be, where each is an input of the next.
pub const TARGET_VALUE_DEPTH: usize = 8;
/// Steps in one handler, after which calls are no longer followed and loops no longer unrolled.
pub const ANALYSIS_STEPS_PER_HANDLER: usize = 100_000;
/// Steps in the whole script, which is refused past this.
pub const ANALYSIS_STEPS_PER_SCRIPT: usize = 20_000_000;

/// When a string is copied, compared, hashed or printed, this many bytes count as one of the
/// [`STEPS`].
pub const COPIED_BYTES_PER_STEP: usize = 256;
/// When a string is given to a built-in function, this many bytes count as one of the [`STEPS`].
pub const SCANNED_BYTES_PER_STEP: usize = 8;
