//! How far slow work has come, and a request to stop it, shared between threads.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

#[derive(Default)]
struct Shared {
    done: AtomicU64,
    total: AtomicU64,
    is_cancelled: Arc<AtomicBool>,
}

#[derive(Clone, Default)]
pub struct Progress(Arc<Shared>);

impl Progress {
    /// Notes the progress, and says whether to go on.
    pub fn report(&self, done: u64, total: u64) -> Result<(), Cancelled> {
        self.0.done.store(done, Relaxed);
        self.0.total.store(total, Relaxed);
        if self.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    /// The share that is done, once there has been a report.
    pub fn fraction(&self) -> Option<f64> {
        let total = self.0.total.load(Relaxed);
        (total > 0).then(|| (self.0.done.load(Relaxed) as f64 / total as f64).min(1.0))
    }

    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    /// Setting this cancels, which is all that a signal handler can do.
    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.0.is_cancelled)
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Relaxed)
    }

    /// Gets ready for the next piece of work.
    pub fn reset(&self) {
        self.0.total.store(0, Relaxed);
        self.0.is_cancelled.store(false, Relaxed);
    }
}
