//! What the keyspace holds for one key. It is kept to 24 bytes, so that a key costs this process
//! about what it costs Redis.

use super::usage::Usage;
use crate::encoding::dict::Entry;
use crate::target::{KeyShape, Precision, Target};
use crate::value::{Encoding, Kind, Summary, Value};

/// The figures by which keys are listed and ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Brief {
    pub kind: Kind,
    pub encoding: Encoding,
    pub is_exact: bool,
    pub elements: u64,
    /// What `MEMORY USAGE key SAMPLES 0` gives.
    pub usage: u64,
    /// What the key really takes on the target.
    pub heap: u64,
}

impl From<&Summary> for Brief {
    #[inline]
    fn from(summary: &Summary) -> Self {
        let Summary { kind, encoding, elements, price } = *summary;
        Self {
            kind,
            encoding,
            elements,
            is_exact: price.precision == Precision::Exact,
            usage: price.usage(),
            heap: price.cost.heap(),
        }
    }
}

/// A stored value whose figures are small enough to need no block of their own.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct SmallStub {
    offset: [u8; 6],
    elements: u16,
    usage: u16,
    heap: u16,
    kind: Kind,
    encoding: Encoding,
    is_exact: bool,
}

/// A value, or where it lies in the dump until something first touches it.
pub(super) enum Slot {
    Loaded(Value),
    Small(SmallStub),
    Large(Box<(u64, Brief)>),
}

impl Slot {
    #[inline]
    pub fn stored(offset: u64, brief: Brief) -> Self {
        let Brief { kind, encoding, is_exact, elements, usage, heap } = brief;
        match offset.to_le_bytes() {
            [offset @ .., 0, 0] if elements | usage | heap <= u16::MAX.into() => {
                Self::Small(SmallStub {
                    offset,
                    elements: elements as u16,
                    usage: usage as u16,
                    heap: heap as u16,
                    kind,
                    encoding,
                    is_exact,
                })
            }
            _ => Self::Large(Box::new((offset, brief))),
        }
    }
}

/// A key's value, as far as it has been read.
#[derive(Clone, Copy)]
pub enum Held<'a> {
    Loaded(&'a Value),
    Stored { offset: u64, brief: Brief },
}

pub struct Record {
    pub(super) slot: Slot,
    pub(super) usage: Usage,
    /// The key's place in its database's list of deadlines.
    pub(super) deadline: u32,
}

const _: () = assert!(size_of::<Record>() == 24);

pub(super) const NO_DEADLINE: u32 = u32::MAX;

pub type KeyEntry = Entry<Record>;

impl Record {
    #[inline]
    pub fn held(&self) -> Held<'_> {
        match &self.slot {
            Slot::Loaded(value) => Held::Loaded(value),
            Slot::Large(stub) => Held::Stored { offset: stub.0, brief: stub.1 },
            Slot::Small(stub) => {
                let SmallStub {
                    offset: [a, b, c, d, e, f],
                    elements,
                    usage,
                    heap,
                    kind,
                    encoding,
                    is_exact,
                } = *stub;
                let brief = Brief {
                    kind,
                    encoding,
                    is_exact,
                    elements: elements.into(),
                    usage: usage.into(),
                    heap: heap.into(),
                };
                Held::Stored { offset: u64::from_le_bytes([a, b, c, d, e, f, 0, 0]), brief }
            }
        }
    }

    #[inline]
    pub fn loaded(&self) -> Option<&Value> {
        if let Slot::Loaded(value) = &self.slot { Some(value) } else { None }
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    #[inline]
    pub fn key_shape(&self, name_len: usize) -> KeyShape {
        KeyShape { name_len, has_ttl: self.deadline != NO_DEADLINE, had_ttl: self.usage.had_ttl() }
    }

    #[inline]
    pub fn brief(&self, name_len: usize, target: &Target) -> Brief {
        match self.held() {
            Held::Loaded(value) => Brief::from(&value.summary(self.key_shape(name_len), target)),
            Held::Stored { brief, .. } => brief,
        }
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        match self.held() {
            Held::Loaded(value) => value.kind(),
            Held::Stored { brief, .. } => brief.kind,
        }
    }
}
