//! A chain of small packs, raw at the ends and LZF-compressed in the middle.
//!
//! ```text
//! [ head: raw ] ⇄ [ LZF ] ⇄ [ LZF ] ⇄ [ tail: raw ]        compress depth 1
//! ```
//!
//! Nodes fill, split and merge where Redis's do. Redis chains them with pointers; we keep them
//! in a ring, in the same order, and the target's prices count the pointers.

mod limits;
mod node;

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

pub use limits::{Fill, NodeRules};
pub use node::{Contents, Node, NodeSize, compress_node};

use super::Meter;
use super::element::Element;
use super::pack::Pack;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Head,
    Tail,
}

#[derive(Clone)]
pub struct Quicklist<M> {
    nodes: VecDeque<Node>,
    len: usize,
    rules: NodeRules,
    meter: M,
    /// Whether a node has come or gone since the ends were last made raw.
    ends_unsettled: bool,
}

impl<M: Meter<NodeSize>> Quicklist<M> {
    pub fn new(rules: NodeRules, meter: M) -> Self {
        Self { nodes: VecDeque::new(), len: 0, rules, meter, ends_unsettled: false }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn nodes(&self) -> &VecDeque<Node> {
        &self.nodes
    }

    pub fn rules(&self) -> &NodeRules {
        &self.rules
    }

    pub fn meter(&self) -> &M {
        &self.meter
    }

    /// The node that holds element `index`, and the element's place in it.
    pub fn locate(&self, index: usize) -> (usize, usize) {
        let entries = |node: usize| self.nodes[node].size().entries;
        let (mut node, mut first) =
            if index < self.len / 2 { (0, 0) } else { (self.nodes.len(), self.len) };
        while first > index {
            node -= 1;
            first -= entries(node);
        }
        while first + entries(node) <= index {
            first += entries(node);
            node += 1;
        }
        (node, index - first)
    }

    /// Shows `visit` the elements at `indexes`, starting from the given end of that range.
    pub fn walk(
        &self,
        indexes: Range<usize>,
        from: End,
        mut visit: impl FnMut(Element) -> ControlFlow<()>,
    ) {
        if indexes.is_empty() {
            return;
        }
        let (mut node, place) =
            self.locate(if from == End::Head { indexes.start } else { indexes.end - 1 });
        let (mut left, mut place) = (indexes.len(), Some(place));
        while left > 0 {
            let (contents, entries) =
                (self.nodes[node].contents(), self.nodes[node].size().entries);
            let span = match from {
                End::Head => place.take().unwrap_or(0)..entries,
                End::Tail => 0..place.take().map_or(entries, |place| place + 1),
            };
            let count = span.len().min(left);
            let flow = match from {
                End::Head => {
                    contents.slice(span.start..span.start + count).try_for_each(&mut visit)
                }
                End::Tail => {
                    contents.slice(span.end - count..span.end).rev().try_for_each(&mut visit)
                }
            };
            left = if flow.is_break() { 0 } else { left - count };
            node = if from == End::Head { node + 1 } else { node.wrapping_sub(1) };
        }
    }

    pub fn push_node(&mut self, contents: Contents) {
        self.link(self.nodes.len(), contents);
        self.settle(0..0);
    }

    #[inline]
    pub fn push(&mut self, end: End, element: &[u8]) {
        let outer = if end == End::Head { 0 } else { self.nodes.len().wrapping_sub(1) };
        if self.has_room(outer, element) {
            self.push_into(outer, end, element);
        } else {
            self.link_alone(if end == End::Head { 0 } else { self.nodes.len() }, element);
            self.settle(0..0);
        }
    }

    /// Inserts on the given side of element `pivot`.
    pub fn insert(&mut self, pivot: usize, side: End, element: &[u8]) {
        let (node, place) = self.locate(pivot);
        let (after, size) = (usize::from(side == End::Tail), self.nodes[node].size());
        let place = place + after;
        let at_edge = place == after * size.entries;
        let neighbour = (node + 2 * after).wrapping_sub(1);
        // Redis 6.2 does not notice these two edges, and splits off an empty half.
        let edge_missed = self.rules.format == super::pack::PackFormat::Ziplist
            && (side == End::Tail || node == 0);
        if self.has_room(node, element) {
            self.edit(node, |pack| pack.insert(pack.seek(place), Element::Bytes(element)));
        } else if element.len() >= self.rules.plain_from && !at_edge {
            self.split(node, place);
            self.link_alone(node + 1, element);
        } else if !at_edge || edge_missed {
            self.split(node, place);
            self.push_into(
                node + after,
                if side == End::Tail { End::Head } else { End::Tail },
                element,
            );
            self.merge_around(node + 1 - after);
        } else if self.has_room(neighbour, element) {
            self.push_into(
                neighbour,
                if side == End::Tail { End::Head } else { End::Tail },
                element,
            );
        } else {
            self.link_alone(node + after, element);
        }
        self.settle(node.saturating_sub(3)..node + 4);
    }

    /// Replaces an element in place, even if that takes its node over the limit.
    pub fn replace(&mut self, index: usize, element: &[u8]) {
        let (node, place) = self.locate(index);
        let size = self.nodes[node].size();
        if size.is_plain {
            self.insert(index, End::Tail, element);
            self.unlink(node);
        } else if element.len() < self.rules.plain_from {
            self.edit(node, |pack| pack.replace(pack.seek(place), Element::Bytes(element)));
        } else {
            if place + 1 < size.entries {
                self.split(node, place + 1);
            }
            self.link_alone(node + 1, element);
            self.remove_within(node, place..place + 1);
            if place > 0 {
                self.merge_around(node + 1);
            }
        }
        self.settle(node.saturating_sub(3)..node + 4);
    }

    /// Nodes that become empty go; the rest never merge.
    pub fn remove_range(&mut self, indexes: Range<usize>) {
        if indexes.is_empty() {
            return;
        }
        let (first, mut place) = self.locate(indexes.start);
        let (mut node, mut left) = (first, indexes.len());
        while left > 0 {
            let count = left.min(self.nodes[node].size().entries - place);
            node += usize::from(self.remove_within(node, place..place + count));
            (place, left) = (0, left - count);
        }
        self.settle(first..node);
    }

    /// Offers each node's contents to `prune`, starting from one end, until it breaks. `prune`
    /// lists the places of the elements to remove, in the order in which to remove them.
    pub fn prune(
        &mut self,
        from: End,
        mut prune: impl FnMut(&Contents, &mut Vec<usize>) -> ControlFlow<()>,
    ) {
        let (mut done, mut places) = (0, Vec::new());
        while done < self.nodes.len() {
            let node = if from == End::Head { done } else { self.nodes.len() - 1 - done };
            let flow = prune(&self.nodes[node].contents(), &mut places);
            if places.len() == self.nodes[node].size().entries {
                self.unlink(node);
                self.settle(0..0);
            } else {
                if !places.is_empty() {
                    self.edit(node, |pack| pack.remove_each(&places));
                    self.settle(node..node + 1);
                }
                done += 1;
            }
            places.clear();
            if flow.is_break() {
                break;
            }
        }
    }

    #[inline]
    fn has_room(&self, node: usize, element: &[u8]) -> bool {
        self.nodes.get(node).is_some_and(|node| self.rules.has_room(node.size(), element.len()))
    }

    #[inline]
    fn push_into(&mut self, node: usize, end: End, element: &[u8]) {
        self.edit(node, |pack| match end {
            End::Head => pack.insert(pack.start(), Element::Bytes(element)),
            End::Tail => pack.push_back(Element::Bytes(element)),
        });
    }

    /// Returns whether the node is still there.
    fn remove_within(&mut self, node: usize, places: Range<usize>) -> bool {
        let survives = places.len() < self.nodes[node].size().entries;
        if survives {
            self.edit(node, |pack| pack.remove(pack.seek(places.start), places.len()));
        } else {
            self.unlink(node);
        }
        survives
    }

    fn split(&mut self, node: usize, place: usize) {
        let rest = self.edit(node, |pack| pack.split_off(place));
        self.link(node + 1, Contents::Packed(rest));
    }

    /// Tries the pair before `center`, the pair after it, then `center` with each neighbour.
    fn merge_around(&mut self, mut center: usize) {
        center -= usize::from(center >= 2 && self.merge_with_next(center - 2));
        self.merge_with_next(center + 1);
        center -= usize::from(center >= 1 && self.merge_with_next(center - 1));
        self.merge_with_next(center);
    }

    fn merge_with_next(&mut self, node: usize) -> bool {
        let fits = self
            .nodes
            .get(node + 1)
            .is_some_and(|next| self.rules.can_merge(self.nodes[node].size(), next.size()));
        if fits && let Contents::Packed(next) = self.unlink(node + 1).decompress() {
            self.edit(node, |pack| pack.append(next));
        }
        fits
    }

    fn link_alone(&mut self, node: usize, element: &[u8]) {
        let contents = if element.len() >= self.rules.plain_from {
            Contents::Plain(element.to_vec())
        } else {
            Contents::Packed(Pack::from_elements(self.rules.format, [Element::Bytes(element)]))
        };
        self.link(node, contents);
    }

    fn link(&mut self, index: usize, contents: Contents) {
        let node = Node::Raw(contents);
        self.len += node.size().entries;
        self.meter.add(node.size());
        self.nodes.insert(index, node);
        self.ends_unsettled = true;
    }

    fn unlink(&mut self, index: usize) -> Node {
        let node = self.nodes.remove(index).expect("the node exists");
        self.len -= node.size().entries;
        self.meter.remove(node.size());
        self.ends_unsettled = true;
        node
    }

    #[inline]
    fn change<R>(&mut self, index: usize, change: impl FnOnce(&mut Node) -> R) -> R {
        let node = &mut self.nodes[index];
        let before = node.size();
        let result = change(node);
        self.len = self.len + node.size().entries - before.entries;
        self.meter.remove(before);
        self.meter.add(node.size());
        result
    }

    #[inline]
    fn edit<R>(&mut self, node: usize, edit: impl FnOnce(&mut Pack) -> R) -> R {
        self.change(node, |node| match node.decompress() {
            Contents::Packed(pack) => edit(pack),
            Contents::Plain(_) => unreachable!("a plain node is replaced, never edited"),
        })
    }

    /// Restores "raw ends, compressed middle" for the `edited` nodes and for those near the
    /// ends, which a change in the node count moves across the boundary.
    fn settle(&mut self, edited: Range<usize>) {
        let (depth, nodes) = (self.rules.compress_depth, self.nodes.len());
        if depth == 0 {
            return;
        }
        // One edit adds at most two nodes.
        let reach =
            if std::mem::take(&mut self.ends_unsettled) { (depth + 2).min(nodes) } else { 0 };
        for node in
            (0..reach).chain(edited.start..edited.end.min(nodes)).chain(nodes - reach..nodes)
        {
            if self.rules.is_middle(node, nodes) {
                self.change(node, Node::compress);
            } else {
                self.change(node, |node| _ = node.decompress());
            }
        }
    }
}

#[cfg(test)]
mod tests;
