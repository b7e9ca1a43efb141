//! Frees large values on another thread, as `UNLINK` and `FLUSHALL ASYNC` do.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Sender, channel};

/// Whether memory is freed before the command returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freeing {
    Now,
    Later,
}

impl Freeing {
    pub fn later_if(is_lazy: bool) -> Self {
        if is_lazy { Self::Later } else { Self::Now }
    }
}

type Garbage = (Box<dyn Send>, u64);

#[derive(Default)]
pub struct Disposal {
    queue: Option<Sender<Garbage>>,
    queued: u64,
    freed: Arc<AtomicU64>,
}

impl Disposal {
    pub(super) fn free_later(&mut self, garbage: impl Send + 'static, objects: u64) {
        let queue = self.queue.get_or_insert_with(|| {
            let ((sender, receiver), freed) = (channel::<Garbage>(), Arc::clone(&self.freed));
            std::thread::spawn(move || {
                for (garbage, objects) in receiver {
                    drop(garbage);
                    freed.fetch_add(objects, Relaxed);
                }
            });
            sender
        });
        self.queued += objects;
        queue.send((Box::new(garbage), objects)).expect("the thread runs until the queue closes");
    }

    pub fn freed(&self) -> u64 {
        self.freed.load(Relaxed)
    }

    pub fn pending(&self) -> u64 {
        self.queued - self.freed()
    }
}
