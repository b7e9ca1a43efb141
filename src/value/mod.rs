//! The data types, each choosing and converting its encoding as the target would. They know no
//! commands or replies.

mod context;
pub mod hash;
pub mod list;
pub mod set;
pub mod sorted_set;
pub mod stream;
pub mod string;
mod summary;
pub mod table;

pub use context::{Cause, Context, Conversion, Stopwatch};
pub use hash::Hash;
pub use list::List;
pub use set::Set;
pub use sorted_set::SortedSet;
pub use stream::Stream;
pub use string::Str;
pub use summary::{Encoding, Kind, Summary};

use crate::encoding::bloom::Bloom;
use crate::encoding::pack::Pack;
use crate::encoding::sds::Sds;
use crate::heap::prefetch;
use crate::target::{Cost, KeyShape, Price, Sample, Server, Shape, Target};

/// A value that no command reads, kept as the bytes it was saved as.
#[derive(Clone, Debug)]
pub struct Opaque {
    pub kind: Kind,
    /// What `TYPE` says: the module's name for it, or `array`.
    pub type_name: String,
    pub written_by: Server,
    pub record_type: u8,
    pub record: Vec<u8>,
    pub elements: u64,
    pub cost: Option<Cost>,
}

#[derive(Clone)]
pub enum Value {
    String(Str),
    List(Box<List>),
    Hash(Box<Hash>),
    Set(Box<Set>),
    SortedSet(Box<SortedSet>),
    Stream(Box<Stream>),
    Bloom(Box<Bloom>),
    Opaque(Box<Opaque>),
}

impl Value {
    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Self::String(_) => Kind::String,
            Self::List(_) => Kind::List,
            Self::Hash(_) => Kind::Hash,
            Self::Set(_) => Kind::Set,
            Self::SortedSet(_) => Kind::SortedSet,
            Self::Stream(_) => Kind::Stream,
            Self::Bloom(_) => Kind::Bloom,
            Self::Opaque(opaque) => opaque.kind,
        }
    }

    pub fn type_name(&self) -> &str {
        if let Self::Opaque(opaque) = self { &opaque.type_name } else { self.kind().name() }
    }

    /// The element count, or a string's length in bytes.
    #[inline]
    pub fn elements(&self) -> u64 {
        match self {
            Self::String(string) => string.len() as u64,
            Self::List(list) => list.len() as u64,
            Self::Hash(hash) => hash.len() as u64,
            Self::Set(set) => set.len() as u64,
            Self::SortedSet(set) => set.len() as u64,
            Self::Stream(stream) => stream.len(),
            Self::Bloom(bloom) => bloom.items(),
            Self::Opaque(opaque) => opaque.elements,
        }
    }

    /// Whether this is a collection that has lost its last element, and so its key.
    #[inline]
    pub fn is_spent(&self) -> bool {
        matches!(self, Self::List(_) | Self::Hash(_) | Self::Set(_) | Self::SortedSet(_))
            && self.elements() == 0
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape<'_> {
        match self {
            Self::String(string) => string.shape(),
            Self::List(list) => list.shape(),
            Self::Hash(hash) => hash.shape(),
            Self::Set(set) => set.shape(),
            Self::SortedSet(set) => set.shape(),
            Self::Stream(stream) => Shape::Stream(stream.meter()),
            Self::Bloom(bloom) => {
                Shape::Bloom { layers: bloom.layers().len(), bit_bytes: bloom.bit_bytes() }
            }
            Self::Opaque(opaque) => opaque.cost.as_ref().map_or(Shape::Unknown, Shape::Array),
        }
    }

    pub fn encoding(&self, target: &Target) -> Encoding {
        Encoding::of(&self.shape(), target)
    }

    pub fn summary(&self, key: KeyShape, target: &Target) -> Summary {
        Summary::new(self.kind(), self.elements(), key, self.shape(), target)
    }

    /// What `MEMORY USAGE key SAMPLES 0` gives, and what the key really takes.
    pub fn bytes(&self, key: KeyShape, target: &Target) -> (u64, u64) {
        let price = target.price(key, self.shape());
        (price.usage(), price.cost.heap())
    }

    #[inline]
    pub fn soonest_field_expiry(&self) -> Option<i64> {
        if let Self::Hash(hash) = self { hash.soonest_expiry().map(|(time, _)| time) } else { None }
    }

    /// The price as the server estimates it from the first `samples` items.
    pub fn sampled_price(&self, key: KeyShape, target: &Target, samples: usize) -> Price {
        let sample = match self {
            Self::List(list) => list.sample(samples),
            Self::Hash(hash) => hash.sample(samples),
            Self::Set(set) => set.sample(samples),
            Self::SortedSet(set) => set.sample(samples),
            Self::Stream(stream) => Some(stream.sample(samples)),
            _ => None,
        };
        target.price_from(key, self.shape(), sample)
    }

    /// Whether merely reading the value can change its price, by moving a rehash along.
    #[inline]
    pub fn is_rehashing(&self) -> bool {
        match self {
            Self::Hash(hash) => {
                matches!(&**hash, Hash::Table(table) if table.fields.is_rehashing())
            }
            Self::Set(set) => matches!(&**set, Set::Table(table) if table.is_rehashing()),
            Self::SortedSet(set) => {
                matches!(&**set, SortedSet::Skiplist(ranked) if ranked.scores.is_rehashing())
            }
            _ => false,
        }
    }

    /// The one pack that a compact value is.
    pub fn pack(&self) -> Option<&Pack> {
        match self {
            Self::List(list) if let List::Packed(pack) = &**list => Some(pack),
            Self::Set(set) if let Set::Packed(pack) = &**set => Some(pack),
            Self::SortedSet(set) if let SortedSet::Packed(pack) = &**set => Some(pack),
            Self::Hash(hash) => hash.layout().ok().map(|(pack, _)| pack),
            _ => None,
        }
    }

    /// A copy as `COPY` makes it: the same encoding, without the room kept for growth.
    pub fn duplicate(&self, target: &Target) -> Self {
        let mut copy = self.clone();
        match &mut copy {
            Self::String(Str::Raw(sds)) => *sds = Sds::new(sds.as_bytes(), target.sds()),
            Self::String(string) if let Str::Shared { int } = *string => *string = Str::Int { int },
            Self::Hash(hash) => {
                if let Hash::Table(table) = &mut **hash {
                    table.fields.fit();
                }
            }
            Self::Set(set) => {
                if let Set::Table(table) = &mut **set {
                    table.fit();
                }
            }
            Self::SortedSet(set) => {
                if let SortedSet::Skiplist(ranked) = &mut **set {
                    ranked.scores.fit();
                }
            }
            Self::Stream(stream) => stream.close_last_block(),
            _ => {}
        }
        copy
    }

    /// Starts loading what pricing this value will read.
    #[inline]
    pub fn prefetch(&self) {
        match self {
            Self::String(Str::Embstr(block)) => block.prefetch(),
            Self::String(Str::Raw(sds)) => sds.prefetch(),
            Self::List(list) => prefetch(&raw const **list),
            Self::Hash(hash) => prefetch(&raw const **hash),
            Self::Set(set) => prefetch(&raw const **set),
            Self::SortedSet(set) => prefetch(&raw const **set),
            _ => {}
        }
    }

    /// Roughly how many blocks freeing the value releases.
    pub fn blocks(&self) -> u64 {
        match self.shape() {
            Shape::Quicklist { nodes, .. } => nodes as u64,
            Shape::Table { .. } | Shape::Stream(_) => self.elements(),
            _ => 1,
        }
    }
}

fn sample_of(costs: impl Iterator<Item = Cost>) -> Sample {
    costs.fold(Sample::default(), |sample, cost| Sample {
        count: sample.count + 1,
        reported: sample.reported + cost.reported,
        ..sample
    })
}

/// A type that a [`Value`] can hold.
pub trait Typed: Into<Value> {
    fn of(value: &Value) -> Option<&Self>;
    fn of_mut(value: &mut Value) -> Option<&mut Self>;
}

macro_rules! typed {
    ($($variant:ident: $type:ty),*) => {$(
        impl From<$type> for Value {
            #[inline]
            fn from(inner: $type) -> Self {
                Self::$variant(inner.into())
            }
        }

        impl Typed for $type {
            #[inline]
            fn of(value: &Value) -> Option<&Self> {
                if let Value::$variant(inner) = value { Some(inner) } else { None }
            }

            #[inline]
            fn of_mut(value: &mut Value) -> Option<&mut Self> {
                if let Value::$variant(inner) = value { Some(inner) } else { None }
            }
        }
    )*};
}

typed!(String: Str, List: List, Hash: Hash, Set: Set, SortedSet: SortedSet, Stream: Stream, Bloom: Bloom);

impl Typed for Value {
    #[inline]
    fn of(value: &Value) -> Option<&Self> {
        Some(value)
    }

    #[inline]
    fn of_mut(value: &mut Value) -> Option<&mut Self> {
        Some(value)
    }
}
