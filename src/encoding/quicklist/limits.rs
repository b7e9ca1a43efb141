//! When a quicklist node is full.

use super::NodeSize;
use crate::encoding::pack::PackFormat;
use crate::encoding::ziplist;

/// Under a limit by count, nodes are still kept to this many bytes.
const COUNTED_NODE_BYTES: usize = 8192;
/// The largest count that a node's header can be asked to hold.
const MAX_COUNT: i64 = (1 << 15) - 1;
/// What Redis assumes a listpack entry adds to its element.
const ENTRY_ALLOWANCE: usize = 8;

/// `list-max-listpack-size`: a count if positive, else -1 to -5 for 4 to 64 KiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fill(pub i64);

impl Fill {
    #[inline]
    pub fn max_bytes(self) -> usize {
        if self.0 >= 0 { COUNTED_NODE_BYTES } else { 2048 << self.0.unsigned_abs().min(5) }
    }

    #[inline]
    pub fn max_entries(self) -> Option<usize> {
        (self.0 >= 0).then(|| self.0.clamp(1, MAX_COUNT) as usize)
    }

    #[inline]
    pub fn allows(self, bytes: usize, entries: usize) -> bool {
        bytes <= self.max_bytes() && self.max_entries().is_none_or(|max| entries <= max)
    }

    /// Whether a node is within half the limit, which is when a list goes back to one listpack.
    pub fn allows_twice(self, bytes: usize, entries: usize) -> bool {
        match self.max_entries() {
            Some(max) => entries <= max / 2,
            None => bytes <= self.max_bytes() / 2,
        }
    }
}

/// The settings that a quicklist takes when it is made, and keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeRules {
    pub format: PackFormat,
    pub fill: Fill,
    /// How many nodes at each end stay raw. 0 turns compression off.
    pub compress_depth: usize,
    /// Elements of this length or more get a plain node.
    pub plain_from: usize,
    /// The bytes that the server expects to save by merging two nodes.
    pub merge_saving: usize,
}

impl NodeRules {
    /// The server judges by an estimate from the element's text, not by its encoded size.
    #[inline]
    pub fn has_room(&self, node: NodeSize, element_len: usize) -> bool {
        let allowance = match (self.format, element_len) {
            (PackFormat::Listpack, _) => ENTRY_ALLOWANCE,
            (PackFormat::Ziplist, len @ 0..64) => ziplist::link_bytes(len) + 1,
            (PackFormat::Ziplist, len @ 64..16_384) => ziplist::link_bytes(len) + 2,
            (PackFormat::Ziplist, len) => ziplist::link_bytes(len) + 5,
        };
        !node.is_plain
            && element_len < self.plain_from
            && self.fill.allows(node.raw_bytes + element_len + allowance, node.entries + 1)
    }

    pub fn can_merge(&self, a: NodeSize, b: NodeSize) -> bool {
        !a.is_plain
            && !b.is_plain
            && self
                .fill
                .allows(a.raw_bytes + b.raw_bytes - self.merge_saving, a.entries + b.entries)
    }

    #[inline]
    pub fn is_middle(&self, node: usize, nodes: usize) -> bool {
        self.compress_depth > 0 && node >= self.compress_depth && node + self.compress_depth < nodes
    }
}
