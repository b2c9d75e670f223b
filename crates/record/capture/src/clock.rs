pub use tracewright_kernel::clock::*;
