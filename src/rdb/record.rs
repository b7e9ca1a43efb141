//! The codes that say what each record of a dump holds.

use crate::encoding::pack::PackFormat::{self, Listpack, Ziplist};
use crate::target::{Profile, Server};

pub(super) const REDIS_MAGIC: &str = "REDIS";
pub(super) const VALKEY_MAGIC: &str = "VALKEY";
pub(super) const HEADER_BYTES: usize = 9;
/// Valkey numbers its formats from here, leaving those below to Redis.
pub(super) const FIRST_VALKEY_VERSION: u16 = 80;

pub(super) mod opcode {
    /// Module metadata of the next key on Redis; a slot import in progress on Valkey.
    pub const KEY_META_OR_SLOT_IMPORT: u8 = 243;
    pub const SLOT_SIZES: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const EARLY_FUNCTION: u8 = 246;
    pub const MODULE_AUX: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const TABLE_SIZES: u8 = 251;
    pub const EXPIRY_MS: u8 = 252;
    pub const EXPIRY_SECONDS: u8 = 253;
    pub const SELECT_DB: u8 = 254;
    pub const END: u8 = 255;
}

pub(super) const PLAIN_NODE: u64 = 1;
pub(super) const PACKED_NODE: u64 = 2;

/// The server and format version that a dump's first bytes name.
pub(super) fn parse_header(bytes: &[u8]) -> Option<(Server, u16)> {
    let header = std::str::from_utf8(bytes.get(..HEADER_BYTES)?).ok()?;
    let version = |magic| header.strip_prefix(magic)?.parse().ok().filter(|version| *version > 0);
    version(REDIS_MAGIC)
        .map(|version| (Server::Redis, version))
        .or(version(VALKEY_MAGIC).map(|version| (Server::Valkey, version)))
}

/// Whether these are the first bytes of a dump, even of one that is cut short within them.
pub fn has_magic(bytes: &[u8]) -> bool {
    [REDIS_MAGIC, VALKEY_MAGIC].iter().any(|magic| bytes.starts_with(magic.as_bytes()))
}

/// Where a hash that is saved field by field keeps the fields' expiry times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TtlLayout {
    None,
    /// Before each field. Written only by previews of Redis 7.4.
    Absolute,
    /// Before each field, counted from a minimum that comes first.
    Relative,
    /// After each value, as Valkey does.
    Trailing,
}

/// The layout of a saved value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record {
    String,
    LinkedList,
    ZiplistList,
    Quicklist(PackFormat),
    Set,
    Intset,
    PackedSet,
    SortedSet {
        binary_scores: bool,
    },
    PackedSortedSet(PackFormat),
    Hash(TtlLayout),
    Zipmap,
    PackedHash(PackFormat),
    PackedHashWithTtls {
        has_minimum: bool,
    },
    /// The number is the stream format, 1 to 5.
    Stream(u8),
    Module,
    Array,
}

/// Each record's code, and the format version that brought it.
const RECORDS: [(u8, Record, u16); 28] = [
    (0, Record::String, 1),
    (1, Record::LinkedList, 1),
    (2, Record::Set, 1),
    (3, Record::SortedSet { binary_scores: false }, 1),
    (4, Record::Hash(TtlLayout::None), 1),
    (5, Record::SortedSet { binary_scores: true }, 8),
    (7, Record::Module, 8),
    (9, Record::Zipmap, 2),
    (10, Record::ZiplistList, 2),
    (11, Record::Intset, 2),
    (12, Record::PackedSortedSet(Ziplist), 2),
    (13, Record::PackedHash(Ziplist), 4),
    (14, Record::Quicklist(Ziplist), 7),
    (15, Record::Stream(1), 9),
    (16, Record::PackedHash(Listpack), 10),
    (17, Record::PackedSortedSet(Listpack), 10),
    (18, Record::Quicklist(Listpack), 10),
    (19, Record::Stream(2), 10),
    (20, Record::PackedSet, 11),
    (21, Record::Stream(3), 11),
    (22, Record::Hash(TtlLayout::Absolute), 12),
    (23, Record::PackedHashWithTtls { has_minimum: false }, 12),
    (24, Record::Hash(TtlLayout::Relative), 12),
    (25, Record::PackedHashWithTtls { has_minimum: true }, 12),
    (26, Record::Stream(4), 13),
    (27, Record::Stream(5), 14),
    (28, Record::Array, 14),
    (22, Record::Hash(TtlLayout::Trailing), FIRST_VALKEY_VERSION),
];

/// The last format that the two servers have in common.
const SHARED_VERSION: u16 = 11;

fn belongs_to(server: Server, since: u16) -> bool {
    since <= SHARED_VERSION || (since >= FIRST_VALKEY_VERSION) == (server == Server::Valkey)
}

impl Record {
    #[inline]
    pub fn from_code(code: u8, server: Server) -> Option<Self> {
        RECORDS
            .iter()
            .find(|(own, _, since)| *own == code && belongs_to(server, *since))
            .map(|(_, record, _)| *record)
    }

    fn row(self) -> &'static (u8, Self, u16) {
        RECORDS.iter().find(|(_, record, _)| *record == self).expect("every record is listed")
    }

    pub fn code(self) -> u8 {
        self.row().0
    }

    pub fn is_read_by(self, profile: &Profile) -> bool {
        let since = self.row().2;
        belongs_to(profile.server, since) && since <= profile.rdb_version
    }
}
