//! The price of a whole key, from the shape of its value.

use super::parts::EMBEDDED_VALUE_OVERHEAD;
use super::{
    Accounting, Bits, Cost, FieldIndex, Precision, Price, StreamMeter, TableShape, Target,
};
use crate::encoding::intset;
use crate::encoding::sds::SdsShape;
use crate::encoding::skiplist::MAX_HEIGHT;

/// The longest string that shares a block with its object, where the key has no say.
const MAX_EMBSTR: u64 = 44;
/// Keys this long are given a place for a TTL from the start.
const LONG_KEY: u64 = 128;
const TTL_BYTES: u64 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyShape {
    pub name_len: usize,
    pub has_ttl: bool,
    /// A key that embeds its TTL keeps the place after `PERSIST`.
    pub had_ttl: bool,
}

impl KeyShape {
    #[inline]
    pub fn new(name_len: usize, has_ttl: bool) -> Self {
        Self { name_len, has_ttl, had_ttl: has_ttl }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compact {
    Pack,
    PackWithTtls,
    Intset,
}

#[derive(Clone, Copy, Debug)]
pub enum TableKind<'a> {
    Set,
    Hash(Option<&'a FieldIndex>),
    SortedSet,
}

/// All that a value's price depends on.
#[derive(Clone, Copy, Debug)]
pub enum Shape<'a> {
    Int {
        is_shared: bool,
    },
    Embstr {
        len: usize,
    },
    Raw(SdsShape),
    Compact {
        kind: Compact,
        bytes: usize,
    },
    Quicklist {
        nodes: usize,
        cost: &'a Cost,
    },
    Table {
        kind: TableKind<'a>,
        table: TableShape,
        entries: &'a Cost,
    },
    Stream(&'a StreamMeter),
    /// Priced in full by an [`ArraySizer`](super::ArraySizer).
    Array(&'a Cost),
    Bloom {
        layers: usize,
        bit_bytes: u64,
    },
    Unknown,
}

/// The first few items of a value, from which the server scales up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub count: u64,
    pub reported: u64,
    /// For a stream: its last block, which is counted as it is.
    pub last_reported: u64,
}

impl Target {
    #[inline]
    pub fn holds_as_int(&self, int: i64) -> bool {
        self.bits() == Bits::SixtyFour || i32::try_from(int).is_ok()
    }

    /// Whether a string of `len` bytes shares a block with its object.
    #[inline]
    pub fn embeds(&self, key: KeyShape, len: usize) -> bool {
        match self.profile.accounting {
            Accounting::Lengths | Accounting::Classes => len as u64 <= MAX_EMBSTR,
            Accounting::Totals => key.name_len + len <= 41,
            Accounting::Buckets => {
                let name = key.name_len as u64;
                let needed =
                    9 + name + self.packed_overhead(name) + len as u64 + EMBEDDED_VALUE_OVERHEAD;
                let block = |had_ttl| {
                    self.keyed_object(KeyShape { had_ttl, ..key }, Some(len as u64)).reported
                };
                // A block that happens to have the room takes a TTL where it stands.
                needed <= 128
                    && (!key.had_ttl || needed + TTL_BYTES <= 128 || block(true) == block(false))
            }
        }
    }

    /// The longest string that is an `embstr` under this key.
    pub fn embstr_limit(&self, key: KeyShape) -> Option<usize> {
        (0..128).take_while(|len| self.embeds(key, *len)).last()
    }

    /// An object with the key's name, and perhaps its string value, inside it.
    #[inline]
    fn keyed_object(&self, key: KeyShape, embedded: Option<u64>) -> Cost {
        let names = key.name_len as u64;
        let expiry = if key.had_ttl || names >= LONG_KEY { TTL_BYTES } else { 0 };
        let object = Cost {
            names,
            expiry,
            headers: self.sizes.object + 1 + self.packed_overhead(names),
            ..Cost::ZERO
        };
        self.block(match embedded {
            None => object,
            // Here the value starts where its pointer would have been.
            Some(data) if self.profile.accounting == Accounting::Buckets => {
                let stored = (data + EMBEDDED_VALUE_OVERHEAD).max(self.sizes.pointer);
                Cost {
                    data,
                    headers: object.headers + stored - data - self.sizes.pointer,
                    ..object
                }
            }
            Some(data) => {
                Cost { data, headers: object.headers + EMBEDDED_VALUE_OVERHEAD, ..object }
            }
        })
    }

    /// The keyspace entry, the name and the expiry entry, where those are blocks of their own.
    #[inline]
    fn separate_key(&self, key: KeyShape) -> Cost {
        let (name, entry) = (self.string(key.name_len as u64), 3 * self.sizes.pointer);
        let expiry = if key.has_ttl { self.class(entry) } else { 0 };
        Cost { data: 0, names: name.data, expiry, ..name }
            + self.block(Cost { tables: entry, ..Cost::ZERO }).unrounded()
    }

    #[inline]
    fn separate_object(&self, shape: &Shape) -> Cost {
        let object = self.sizes.object;
        match *shape {
            Shape::Int { is_shared: true } => Cost::ZERO.reporting(object),
            Shape::Embstr { len } => {
                let block = self.block(Cost {
                    data: len as u64,
                    headers: object + EMBEDDED_VALUE_OVERHEAD,
                    ..Cost::ZERO
                });
                if self.profile.accounting == Accounting::Lengths {
                    block.reporting(object + len as u64 + 2)
                } else {
                    block
                }
            }
            _ => self.structure(object),
        }
    }

    /// The price by `MEMORY USAGE key SAMPLES 0`.
    #[inline(always)]
    pub fn price(&self, key: KeyShape, shape: Shape) -> Price {
        self.price_from(key, shape, None)
    }

    #[inline(always)]
    pub fn price_from(&self, key: KeyShape, shape: Shape, sample: Option<Sample>) -> Price {
        let (outside, object) = if self.profile.accounting.embeds_keys() {
            (
                Cost::ZERO,
                self.keyed_object(
                    key,
                    if let Shape::Embstr { len } = shape { Some(len as u64) } else { None },
                ),
            )
        } else {
            (self.separate_key(key), self.separate_object(&shape))
        };
        let precision = if self.is_verified() { Precision::Exact } else { Precision::Unverified };
        let price = match shape {
            Shape::Int { .. } | Shape::Embstr { .. } => Price { cost: object, precision },
            Shape::Raw(sds) => Price { cost: object + self.sds_block(sds), precision },
            Shape::Compact { kind, bytes } => {
                Price { cost: object + self.compact(kind, bytes as u64), precision }
            }
            _ => self.price_large(Price { cost: object, precision }, shape, sample),
        };
        Price { cost: price.cost + outside, ..price }
    }

    #[inline]
    fn compact(&self, kind: Compact, bytes: u64) -> Cost {
        let pack = self.profile.pack.empty_bytes() as u64;
        match kind {
            Compact::Pack => self.packed_block(bytes, pack),
            Compact::Intset => self.packed_block(bytes, intset::HEADER_BYTES as u64),
            Compact::PackWithTtls => {
                self.packed_block(bytes, pack)
                    + self.structure(self.sizes.listpackex)
                    + self.expiring_hash()
            }
        }
    }

    fn price_large(&self, object: Price, shape: Shape, sample: Option<Sample>) -> Price {
        let sample = sample.filter(|_| self.profile.accounting != Accounting::Totals);
        let Price { cost: object, precision } = object;
        match shape {
            Shape::Quicklist { nodes, cost } => Price {
                cost: self.scaled(
                    object + self.structure(self.sizes.quicklist),
                    *cost,
                    nodes as u64,
                    sample,
                ),
                precision,
            },
            Shape::Table { kind, table, entries } => {
                let (frame, spread) = self.table(
                    table,
                    !matches!(kind, TableKind::Set) || !self.profile.packs_lists_and_sets,
                );
                let cost = self.scaled(
                    object + frame + self.table_extras(kind),
                    *entries,
                    table.len as u64,
                    sample,
                );
                let precision = precision.widened(spread.0, spread.1);
                match kind {
                    TableKind::Hash(Some(index)) => {
                        let (more, spread) = index.price();
                        Price {
                            cost: cost + more + self.expiring_hash(),
                            precision: precision.widened(spread, spread),
                        }
                    }
                    TableKind::SortedSet => {
                        let (below, above) = self.height_spread(table.len as u64, entries);
                        Price { cost, precision: precision.widened(below, above) }
                    }
                    _ => Price { cost, precision },
                }
            }
            Shape::Stream(meter) => Price { cost: object + meter.total(sample), precision },
            Shape::Array(cost) => Price { cost: object + *cost, precision },
            Shape::Bloom { layers, bit_bytes } => {
                let cost = Cost { data: bit_bytes, headers: 40 + 48 * layers as u64, ..Cost::ZERO };
                Price { cost: object + cost.reporting(cost.heap()), precision: Precision::Own }
            }
            _ => Price { cost: object, precision: Precision::Unknown },
        }
    }

    /// The server multiplies a mean by the count in floating point, which can lose a byte even
    /// when it has looked at every item.
    fn scaled(&self, fixed: Cost, items: Cost, count: u64, sample: Option<Sample>) -> Cost {
        let (seen, seen_bytes) =
            sample.map_or((count, items.reported), |sample| (sample.count, sample.reported));
        if seen == 0 || self.profile.accounting == Accounting::Totals {
            return fixed + items;
        }
        (fixed + items).reporting(
            (fixed.reported as f64 + seen_bytes as f64 / seen as f64 * count as f64) as u64,
        )
    }

    fn table_extras(&self, kind: TableKind) -> Cost {
        let sorted_set = self.sizes.sorted_set;
        match (kind, self.profile.accounting) {
            (TableKind::SortedSet, Accounting::Totals) => {
                Cost::headers(sorted_set).reporting(sorted_set)
            }
            (TableKind::SortedSet, Accounting::Buckets) => {
                Cost::headers(sorted_set + 112).reporting(sorted_set)
            }
            (TableKind::SortedSet, _) => {
                let head = self.sizes.skiplist_node + 2 * self.sizes.pointer * MAX_HEIGHT as u64;
                Cost::headers(sorted_set).reporting(sorted_set) + self.block(Cost::headers(head))
            }
            (TableKind::Hash(_), Accounting::Buckets) => Cost::headers(16).reporting(8),
            (_, Accounting::Totals) => Cost::headers(8),
            _ => Cost::ZERO,
        }
    }

    /// A hash's share of the database-wide index of hashes with field TTLs, as measured.
    fn expiring_hash(&self) -> Cost {
        Cost {
            expiry: if self.profile.accounting == Accounting::Buckets { 23 } else { 6 },
            ..Cost::ZERO
        }
    }

    /// How far random tower heights take a real figure from the mean: five deviations, and
    /// above that room for one very tall tower.
    fn height_spread(&self, len: u64, entries: &Cost) -> (u64, u64) {
        // A member inside its node can be lifted into the next class, up to a quarter larger.
        let lift = if self.profile.accounting.embeds_keys() {
            entries.reported / len.max(1) / 8
        } else {
            0
        };
        let deviation = lift.max(13);
        let spread = (5.0 * deviation as f64 * (len as f64).sqrt()) as u64;
        (spread.min(2 * deviation * len), spread + 128)
    }
}
