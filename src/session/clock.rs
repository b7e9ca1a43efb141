//! The time that the engine is told.

use std::time::{SystemTime, UNIX_EPOCH};

/// Times are in microseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The wall clock, moved by this much.
    Running {
        offset: i64,
    },
    Stopped {
        at: i64,
    },
}

pub(super) fn micros_of(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64
}

impl Clock {
    pub const WALL: Self = Self::Running { offset: 0 };

    pub fn stopped_at_ms(unix_ms: i64) -> Self {
        Self::Stopped { at: unix_ms.saturating_mul(1000) }
    }

    #[inline]
    pub fn micros(self) -> i64 {
        match self {
            Self::Running { offset } => micros_of(SystemTime::now()).saturating_add(offset),
            Self::Stopped { at } => at,
        }
    }

    pub fn is_running(self) -> bool {
        matches!(self, Self::Running { .. })
    }

    pub fn stopped(self) -> Self {
        Self::Stopped { at: self.micros() }
    }

    /// Running on from where it stands.
    pub fn started(self) -> Self {
        if let Self::Stopped { at } = self {
            Self::Running { offset: at - Self::WALL.micros() }
        } else {
            self
        }
    }

    pub fn advanced(self, micros: i64) -> Self {
        match self {
            Self::Running { offset } => Self::Running { offset: offset.saturating_add(micros) },
            Self::Stopped { at } => Self::Stopped { at: at.saturating_add(micros) },
        }
    }
}

impl std::fmt::Display for Clock {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let time = jiff::Timestamp::from_microsecond(self.micros())
            .unwrap_or(jiff::Timestamp::MAX)
            .strftime("%Y-%m-%d %H:%M:%S UTC");
        write!(
            out,
            "clock {} {time}",
            if self.is_running() { "running, now" } else { "stopped at" }
        )
    }
}
