//! Amounts of modelled memory.

use std::ops::{Add, AddAssign, Mul, RangeInclusive, SubAssign};

/// What the server reports for something, and what it really takes, by purpose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// What `MEMORY USAGE` counts. It is no part of the sum below.
    pub reported: u64,
    pub data: u64,
    pub names: u64,
    pub headers: u64,
    pub tables: u64,
    pub expiry: u64,
    /// Room that is kept for growth.
    pub spare: u64,
    /// What the allocator adds to reach a size class.
    pub rounding: u64,
}

impl Cost {
    pub const ZERO: Self = Self {
        reported: 0,
        data: 0,
        names: 0,
        headers: 0,
        tables: 0,
        expiry: 0,
        spare: 0,
        rounding: 0,
    };

    #[inline]
    pub fn heap(&self) -> u64 {
        self.data
            + self.names
            + self.headers
            + self.tables
            + self.expiry
            + self.spare
            + self.rounding
    }

    /// The parts of [`Cost::heap`], with the words that users see.
    pub fn parts(&self) -> [(&'static str, u64); 7] {
        [
            ("payload", self.data),
            ("key names", self.names),
            ("headers", self.headers),
            ("tables", self.tables),
            ("expiry", self.expiry),
            ("spare room", self.spare),
            ("rounding", self.rounding),
        ]
    }

    #[inline]
    pub(super) fn headers(headers: u64) -> Self {
        Self { headers, ..Self::ZERO }
    }

    #[inline]
    pub(super) fn reporting(self, reported: u64) -> Self {
        Self { reported, ..self }
    }

    /// A block that the server counts at the size it asked for.
    #[inline]
    pub(super) fn unrounded(self) -> Self {
        self.reporting(self.reported - self.rounding)
    }

    #[inline]
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            reported: combine(self.reported, other.reported),
            data: combine(self.data, other.data),
            names: combine(self.names, other.names),
            headers: combine(self.headers, other.headers),
            tables: combine(self.tables, other.tables),
            expiry: combine(self.expiry, other.expiry),
            spare: combine(self.spare, other.spare),
            rounding: combine(self.rounding, other.rounding),
        }
    }
}

impl Add for Cost {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, u64::add)
    }
}

impl Mul<u64> for Cost {
    type Output = Self;

    #[inline]
    fn mul(self, times: u64) -> Self {
        self.zip(self, |part, _| part * times)
    }
}

impl AddAssign for Cost {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Cost {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = self.zip(other, std::ops::Sub::sub);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Exact,
    /// A real server is itself random here, and lands within this many bytes of the figure.
    Random {
        below: u64,
        above: u64,
    },
    /// The prices are a neighbouring version's, or were derived with no server to check them.
    Unverified,
    /// The structure is our own, so no server has a figure for it.
    Own,
    /// Only the module that owns the value could say. The figure covers the key alone.
    Unknown,
}

impl Precision {
    /// The word used in machine-readable output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Random { .. } | Self::Unverified => "expected",
            Self::Own | Self::Unknown => "unknown",
        }
    }

    /// The same precision with a further source of randomness.
    #[inline]
    pub(super) fn widened(self, more_below: u64, more_above: u64) -> Self {
        match self {
            Self::Exact if more_below + more_above > 0 => {
                Self::Random { below: more_below, above: more_above }
            }
            Self::Random { below, above } => {
                Self::Random { below: below + more_below, above: above + more_above }
            }
            other => other,
        }
    }
}

/// The price of one key with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Price {
    pub cost: Cost,
    pub precision: Precision,
}

impl Price {
    /// What `MEMORY USAGE` gives.
    #[inline]
    pub fn usage(&self) -> u64 {
        self.cost.reported
    }

    /// Where a real server's figure lies, if that is known.
    pub fn range(&self) -> Option<RangeInclusive<u64>> {
        match self.precision {
            Precision::Exact => Some(self.usage()..=self.usage()),
            Precision::Random { below, above } => {
                Some(self.usage().saturating_sub(below)..=self.usage() + above)
            }
            _ => None,
        }
    }
}
