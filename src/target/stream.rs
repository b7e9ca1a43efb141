//! The running price of a stream.

use super::{Accounting, Cost, Sample, Target};
use crate::encoding::Meter;
use crate::encoding::listpack;
use crate::encoding::rax::RaxPart;

const ID_BYTES: u64 = 16;
const RAX_NODE_HEADER: u64 = 4;

/// What a radix tree is keyed by, which decides whether the server reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tree {
    Ids,
    Names,
}

#[derive(Clone, Copy, Debug)]
pub struct StreamMeter {
    target: Target,
    blocks: u64,
    block_cost: Cost,
    /// Trees, groups, consumers and pending entries.
    pub bookkeeping: Cost,
}

pub struct TreeMeter<'a> {
    target: &'a Target,
    tree: Tree,
    cost: &'a mut Cost,
}

impl Target {
    pub(super) fn rax_node(&self, node: RaxPart) -> Cost {
        let pointer = self.sizes.pointer;
        let label = (RAX_NODE_HEADER + node.label_bytes as u64).next_multiple_of(pointer);
        self.block(Cost {
            tables: label + pointer * (node.children as u64 + u64::from(node.is_key)),
            ..Cost::ZERO
        })
    }

    /// Whether a stream keeps one more tree, of the IDs that are pending in any group.
    pub fn indexes_pending_ids(&self) -> bool {
        self.profile.accounting == Accounting::Totals
    }

    /// A block of entries, in an allocation of at least `reserve` bytes.
    pub fn stream_block(&self, bytes: usize, reserve: usize) -> Cost {
        let (headers, spare) =
            (listpack::HEADER_BYTES as u64 + 1, reserve.saturating_sub(bytes) as u64);
        let block = self.block(Cost {
            data: (bytes as u64).saturating_sub(headers),
            headers,
            spare,
            ..Cost::ZERO
        });
        match self.profile.accounting {
            Accounting::Lengths | Accounting::Totals => block.reporting(bytes as u64),
            Accounting::Classes | Accounting::Buckets => block,
        }
    }

    /// A tree's own struct.
    pub fn stream_tree(&self, tree: Tree) -> Cost {
        let cost = self.structure(self.sizes.rax);
        match (self.profile.accounting, tree) {
            (Accounting::Totals, _) | (Accounting::Buckets, Tree::Ids) => cost,
            _ => cost.reporting(0),
        }
    }

    /// A group, with the structs of its trees of pending entries and of consumers.
    pub fn stream_group(&self) -> Cost {
        self.structure(self.sizes.group)
            + self.stream_tree(Tree::Ids)
            + self.stream_tree(Tree::Names)
    }

    /// A consumer, with the struct of its tree of pending entries.
    pub fn stream_consumer(&self, name_len: usize) -> Cost {
        let name = self.string(name_len as u64);
        let name = if self.profile.accounting == Accounting::Totals {
            name
        } else {
            name.reporting(name_len as u64)
        };
        self.structure(self.sizes.consumer) + name + self.stream_tree(Tree::Ids)
    }

    pub fn stream_pending(&self) -> Cost {
        self.structure(self.sizes.pending)
            + Cost::headers(if self.indexes_pending_ids() { 24 } else { 0 })
    }

    /// The list, which goes unreported, of the groups that an indexed ID is pending in.
    pub fn stream_indexed_id(&self) -> Cost {
        Cost::headers(48)
    }

    /// A producer of idempotent entries.
    pub fn stream_producer(&self) -> Cost {
        self.structure(24)
    }

    /// One ID that a producer is remembered to have sent.
    pub fn stream_remembered_id(&self, len: usize) -> Cost {
        self.block(Cost { data: len as u64, headers: 32, ..Cost::ZERO })
    }
}

impl StreamMeter {
    pub fn new(target: Target) -> Self {
        let bookkeeping = target.structure(target.sizes.stream) + target.stream_tree(Tree::Ids);
        Self { target, blocks: 0, block_cost: Cost::ZERO, bookkeeping }
    }

    pub fn target(&self) -> Target {
        self.target
    }

    pub fn tree(&mut self, tree: Tree) -> TreeMeter<'_> {
        TreeMeter { target: &self.target, tree, cost: &mut self.bookkeeping }
    }

    #[inline]
    pub fn add_block(&mut self, bytes: usize, reserve: usize) {
        self.blocks += 1;
        self.block_cost += self.target.stream_block(bytes, reserve);
    }

    #[inline]
    pub fn remove_block(&mut self, bytes: usize, reserve: usize) {
        self.blocks -= 1;
        self.block_cost -= self.target.stream_block(bytes, reserve);
    }

    pub(super) fn total(&self, sample: Option<Sample>) -> Cost {
        self.bookkeeping
            + match sample.filter(|sample| sample.count < self.blocks) {
                Some(sample) => self.block_cost.reporting(
                    sample.reported / sample.count * (self.blocks - 1) + sample.last_reported,
                ),
                None => self.block_cost,
            }
    }
}

impl TreeMeter<'_> {
    fn node(&self, node: RaxPart) -> Cost {
        let block = self.target.rax_node(node);
        match (self.target.profile.accounting, self.tree) {
            (Accounting::Totals, _) | (Accounting::Buckets, Tree::Ids) => block,
            (_, Tree::Names) => block.reporting(0),
            // These servers guess 30 words a node, several times what most nodes take.
            (_, Tree::Ids) => block.reporting(
                RAX_NODE_HEADER
                    + 30 * self.target.sizes.pointer
                    + ID_BYTES * u64::from(node.is_key),
            ),
        }
    }
}

impl Meter<RaxPart> for TreeMeter<'_> {
    fn add(&mut self, node: RaxPart) {
        *self.cost += self.node(node);
    }

    fn remove(&mut self, node: RaxPart) {
        *self.cost -= self.node(node);
    }
}
