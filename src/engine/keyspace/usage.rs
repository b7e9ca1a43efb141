//! When, or how often, a key has been used, in 24 bits as in Redis.
//!
//! Under LRU the bits are a clock in seconds. Under LFU they are 16 bits of minutes and a counter
//! that rises ever more reluctantly and falls with time.

use fastrand::Rng;

use crate::rdb::Access;

const STAMP: u32 = (1 << 24) - 1;
const IS_FREQUENCY: u32 = 1 << 24;
/// The stamp is only the time of opening: the dump did not say.
const IS_UNRECORDED: u32 = 1 << 25;
const HAD_TTL: u32 = 1 << 26;
/// New keys start above zero, so that they are not the first to be evicted.
const FIRST_COUNT: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lfu {
    pub log_factor: u64,
    pub decay_minutes: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage(u32);

#[inline]
fn seconds(now: i64) -> u32 {
    (now / 1000) as u32 & STAMP
}

fn minutes(now: i64) -> u16 {
    (now / 60_000) as u16
}

impl Usage {
    #[inline]
    pub fn new(now: i64, lfu: Option<Lfu>) -> Self {
        Self::from_access(
            if lfu.is_some() { Access::Frequency(FIRST_COUNT) } else { Access::IdleSeconds(0) },
            now,
        )
    }

    #[inline]
    pub fn from_access(access: Access, now: i64) -> Self {
        Self(match access {
            Access::Unrecorded => IS_UNRECORDED | seconds(now),
            Access::IdleSeconds(idle) => {
                seconds(now).wrapping_sub(idle.min(STAMP.into()) as u32) & STAMP
            }
            Access::Frequency(count) => {
                IS_FREQUENCY | u32::from(minutes(now)) << 8 | u32::from(count)
            }
        })
    }

    /// What is really known of the key's use.
    pub fn access(self, now: i64) -> Access {
        match self.0 {
            bits if bits & IS_UNRECORDED != 0 => Access::Unrecorded,
            bits if bits & IS_FREQUENCY != 0 => Access::Frequency(bits as u8),
            _ => Access::IdleSeconds(self.idle_seconds(now)),
        }
    }

    fn idle_minutes(self, now: i64) -> u64 {
        minutes(now).wrapping_sub((self.0 >> 8) as u16).into()
    }

    pub fn idle_seconds(self, now: i64) -> u64 {
        if self.0 & IS_FREQUENCY == 0 {
            (seconds(now).wrapping_sub(self.0) & STAMP).into()
        } else {
            60 * self.idle_minutes(now)
        }
    }

    pub fn frequency(self, now: i64, lfu: Lfu) -> u8 {
        if self.0 & IS_FREQUENCY == 0 {
            return FIRST_COUNT;
        }
        let periods = self.idle_minutes(now).checked_div(lfu.decay_minutes).unwrap_or(0);
        (self.0 as u8).saturating_sub(periods.min(255) as u8)
    }

    pub fn stamp(self) -> u32 {
        self.0 & STAMP
    }

    #[inline]
    pub(super) fn touch(&mut self, now: i64, lfu: Option<Lfu>, rng: &mut Rng) {
        let access = lfu.map_or(Access::IdleSeconds(0), |lfu| {
            let count = self.frequency(now, lfu);
            let rises =
                rng.u64(..=u64::from(count.saturating_sub(FIRST_COUNT)) * lfu.log_factor) == 0;
            Access::Frequency(count.saturating_add(rises.into()))
        });
        *self = Self::from_access(access, now).with_had_ttl(self.had_ttl());
    }

    #[inline]
    pub(super) fn had_ttl(self) -> bool {
        self.0 & HAD_TTL != 0
    }

    #[inline]
    pub(super) fn with_had_ttl(self, had_ttl: bool) -> Self {
        Self(self.0 & !HAD_TTL | if had_ttl { HAD_TTL } else { 0 })
    }
}
