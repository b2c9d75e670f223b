//! Users take what `begin` prints for the sign that probes are in place, so it waits until they are.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

struct State {
    out: Box<dyn Write + Send>,
    /// None once it has been released.
    held: Option<Vec<u8>>,
}

/// A script's output, which can be buffered until [`DeferredOutput::release`].
#[derive(Clone)]
pub struct DeferredOutput(Arc<Mutex<State>>);

impl DeferredOutput {
    pub fn new(out: Box<dyn Write + Send>, is_held: bool) -> Self {
        Self(Arc::new(Mutex::new(State { out, held: is_held.then(Vec::new) })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn release(&self) -> io::Result<()> {
        let mut state = self.state();
        let held = state.held.take().unwrap_or_default();
        state.out.write_all(&held).and_then(|()| state.out.flush())
    }
}

impl Write for DeferredOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let State { out, held } = &mut *self.state();
        held.as_mut().map_or_else(|| out.write(bytes), |held| held.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.state().out.flush()
    }
}
