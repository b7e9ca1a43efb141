//! What a value needs from its surroundings while it changes, and what it reports back.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::target::{Limit, Rules};

/// Measures how long work takes. It is handed in so that screens can repeat exactly.
#[derive(Clone, Copy)]
pub struct Stopwatch(pub fn() -> Duration);

impl Stopwatch {
    pub const REAL: Self = Self(|| {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed()
    });
    pub const STOPPED: Self = Self(|| Duration::ZERO);

    #[inline]
    pub fn read(self) -> Duration {
        self.0()
    }
}

/// Why a value changed its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// `reached` is the count or length that went over the limit.
    Over {
        limit: Limit,
        reached: usize,
    },
    /// A list is back within half of its limit.
    Shrunk,
    NotAnInteger,
    FieldTtl,
    /// A HyperLogLog's registers no longer fit the sparse form.
    TooManyRegisters,
    EditedInPlace,
    /// `SORT` reads a sorted set only as a skiplist.
    Sorted,
    /// The key's name or TTL no longer leaves room for the value in the same block.
    NoRoomBesideKey,
}

impl Cause {
    /// The cause, if `reached` is over the limit.
    #[inline]
    pub fn over(limit: Limit, reached: usize, rules: &Rules) -> Option<Self> {
        (reached as i64 > limit.value(&rules.limits)).then_some(Self::Over { limit, reached })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub from: &'static str,
    pub to: &'static str,
    pub cause: Cause,
    pub took: Duration,
}

pub struct Context {
    pub rules: Rules,
    pub rng: Rng,
    pub stopwatch: Stopwatch,
    /// Conversions that the caller has not collected yet.
    pub conversions: Vec<Conversion>,
}

impl Context {
    pub fn new(rules: Rules, seed: u64, stopwatch: Stopwatch) -> Self {
        Self { rules, rng: Rng::with_seed(seed), stopwatch, conversions: Vec::new() }
    }

    /// A context for building a new value while others are borrowed.
    pub fn fork(&mut self) -> Self {
        Self::new(self.rules, self.rng.u64(..), self.stopwatch)
    }

    /// Runs and records a conversion.
    pub fn convert<T>(
        &mut self,
        from: &'static str,
        to: &'static str,
        cause: Cause,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let started = self.stopwatch.read();
        let converted = work(self);
        self.conversions.push(Conversion {
            from,
            to,
            cause,
            took: self.stopwatch.read() - started,
        });
        converted
    }
}
