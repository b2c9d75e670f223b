//! The choice of what samples and plants probes, which `record` and `run` share.

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Engine {
    /// Perf events for samples where they are allowed; the agent for probes, and as root the kernel for what it cannot reach
    Auto,
    /// CPU timers and jumps in the program itself; stacks of any depth
    Agent,
    /// Perf events, and uprobes, which need root
    Kernel,
}

impl From<Engine> for tracewright_capture::Engine {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Auto => Self::Auto,
            Engine::Agent => Self::Agent,
            Engine::Kernel => Self::Kernel,
        }
    }
}
