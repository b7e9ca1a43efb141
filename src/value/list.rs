//! Lists: one listpack while small, where the target allows that, else a quicklist.

use std::ops::{ControlFlow, Range};

use super::{Cause, Context, Encoding, sample_of};
use crate::encoding::element::{Element, Needle};
use crate::encoding::pack::Pack;
use crate::encoding::quicklist::{Contents, End, Node, Quicklist};
use crate::target::{Compact, Limit, NodeMeter, Rules, Sample, Shape};

#[derive(Clone)]
pub enum List {
    Packed(Pack),
    Quick(Box<Quicklist<NodeMeter>>),
}

pub fn empty_quicklist(rules: &Rules) -> Box<Quicklist<NodeMeter>> {
    Box::new(Quicklist::new(rules.list_nodes(), NodeMeter::new(rules.target)))
}

impl List {
    pub fn new(rules: &Rules) -> Self {
        if rules.profile().packs_lists_and_sets {
            Self::Packed(Pack::new(rules.profile().pack))
        } else {
            Self::Quick(empty_quicklist(rules))
        }
    }

    /// A list that was built as a quicklist, as one pack if it can be.
    pub fn from_quicklist(list: Box<Quicklist<NodeMeter>>, rules: &Rules) -> Self {
        match list.nodes().front() {
            Some(node @ Node::Raw(Contents::Packed(pack)))
                if list.nodes().len() == 1 && rules.unwraps(node.size()) =>
            {
                Self::Packed(pack.clone())
            }
            _ => Self::Quick(list),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Packed(pack) => pack.len(),
            Self::Quick(list) => list.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn shape(&self) -> Shape<'_> {
        match self {
            Self::Packed(pack) => Shape::Compact { kind: Compact::Pack, bytes: pack.byte_len() },
            Self::Quick(list) => {
                Shape::Quicklist { nodes: list.nodes().len(), cost: &list.meter().cost }
            }
        }
    }

    pub(super) fn sample(&self, samples: usize) -> Option<Sample> {
        let Self::Quick(list) = self else { return None };
        Some(sample_of(
            list.nodes()
                .iter()
                .take(samples)
                .map(|node| list.meter().target.quicklist_node(node.size())),
        ))
    }

    /// Shows `visit` the elements at `indexes`, starting from the given end of that range.
    pub fn walk(
        &self,
        indexes: Range<usize>,
        from: End,
        visit: impl FnMut(Element) -> ControlFlow<()>,
    ) {
        match (self, from) {
            (Self::Packed(pack), End::Head) => _ = pack.slice(indexes).try_for_each(visit),
            (Self::Packed(pack), End::Tail) => _ = pack.slice(indexes).rev().try_for_each(visit),
            (Self::Quick(list), _) => list.walk(indexes, from, visit),
        }
    }

    pub fn for_each(&self, indexes: Range<usize>, from: End, mut visit: impl FnMut(Element)) {
        self.walk(indexes, from, |element| {
            visit(element);
            ControlFlow::Continue(())
        });
    }

    pub fn position(&self, element: &[u8]) -> Option<usize> {
        let (needle, mut passed) = (Needle::new(element), 0);
        self.walk(0..self.len(), End::Head, |other| {
            if needle.matches(other) {
                return ControlFlow::Break(());
            }
            passed += 1;
            ControlFlow::Continue(())
        });
        (passed < self.len()).then_some(passed)
    }

    pub fn push(&mut self, end: End, elements: &[&[u8]], context: &mut Context) {
        self.make_room(elements, context);
        for element in elements {
            match (&mut *self, end) {
                (Self::Packed(pack), End::Head) => {
                    pack.insert(pack.start(), Element::Bytes(element))
                }
                (Self::Packed(pack), End::Tail) => pack.push_back(Element::Bytes(element)),
                (Self::Quick(list), _) => list.push(end, element),
            }
        }
    }

    /// Inserts beside the first `pivot`, and returns whether there was one. The server makes
    /// room before it looks, so even a miss can convert the list.
    pub fn insert(
        &mut self,
        pivot: &[u8],
        side: End,
        element: &[u8],
        context: &mut Context,
    ) -> bool {
        self.make_room(&[element], context);
        let Some(index) = self.position(pivot) else { return false };
        match self {
            Self::Packed(pack) => pack
                .insert(pack.seek(index + usize::from(side == End::Tail)), Element::Bytes(element)),
            Self::Quick(list) => list.insert(index, side, element),
        }
        true
    }

    /// As with [`List::insert`], an `index` of `None` can still convert the list.
    pub fn replace(&mut self, index: Option<usize>, element: &[u8], context: &mut Context) {
        self.make_room(&[element], context);
        let Some(index) = index else { return };
        match self {
            Self::Packed(pack) => pack.replace(pack.seek(index), Element::Bytes(element)),
            Self::Quick(list) => list.replace(index, element),
        }
        self.repack_if_small(context);
    }

    /// Removes `head` elements from the front and `tail` from the back.
    pub fn trim(&mut self, head: usize, tail: usize, context: &mut Context) {
        self.cut(head, tail);
        self.repack_if_small(context);
    }

    fn cut(&mut self, head: usize, tail: usize) {
        for indexes in [0..head, self.len() - head - tail..self.len() - head] {
            match self {
                _ if indexes.is_empty() => {}
                Self::Packed(pack) => pack.remove(pack.seek(indexes.start), indexes.len()),
                Self::Quick(list) => list.remove_range(indexes),
            }
        }
    }

    /// Shows `visit` up to `count` elements from one end, and removes them.
    pub fn pop(
        &mut self,
        end: End,
        count: usize,
        context: &mut Context,
        visit: impl FnMut(Element),
    ) {
        self.take(end, count, visit);
        self.repack_if_small(context);
    }

    /// Moves one element from an end to an end, and returns it.
    pub fn rotate(&mut self, from: End, to: End, context: &mut Context) -> Vec<u8> {
        let mut element = Vec::new();
        self.take(from, 1, |taken| element = taken.to_vec());
        self.push(to, &[&element], context);
        self.repack_if_small(context);
        element
    }

    fn take(&mut self, end: End, count: usize, visit: impl FnMut(Element)) {
        let (len, count) = (self.len(), count.min(self.len()));
        let (indexes, head) =
            if end == End::Head { (0..count, count) } else { (len - count..len, 0) };
        self.for_each(indexes, end, visit);
        self.cut(head, count - head);
    }

    /// Removes up to `limit` copies of `element`, searching from one end, and returns how many.
    pub fn remove_equal(
        &mut self,
        element: &[u8],
        from: End,
        limit: usize,
        context: &mut Context,
    ) -> usize {
        let (needle, mut removed) = (Needle::new(element), 0);
        let mut choose = |elements: &mut dyn DoubleEndedIterator<Item = Element>,
                          len: usize,
                          places: &mut Vec<usize>| {
            let matching =
                |(place, other): (usize, Element)| needle.matches(other).then_some(place);
            match from {
                End::Head => {
                    places.extend((0..len).zip(elements).filter_map(matching).take(limit - removed))
                }
                End::Tail => places.extend(
                    (0..len).rev().zip(elements.rev()).filter_map(matching).take(limit - removed),
                ),
            }
            removed += places.len();
            if removed == limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        match self {
            Self::Packed(pack) => {
                let mut places = Vec::new();
                let _ = choose(&mut pack.iter(), pack.len(), &mut places);
                pack.remove_each(&places);
            }
            Self::Quick(list) => list.prune(from, |contents, places| {
                choose(&mut contents.slice(0..contents.entries()), contents.entries(), places)
            }),
        }
        if removed > 0 {
            self.repack_if_small(context);
        }
        removed
    }

    /// The server judges by the new elements' lengths alone, without their overhead.
    #[inline]
    fn make_room(&mut self, elements: &[&[u8]], context: &mut Context) {
        let Self::Packed(pack) = self else { return };
        let fill = context.rules.limits.list_fill;
        let (bytes, entries) = (
            pack.byte_len() + elements.iter().map(|element| element.len()).sum::<usize>(),
            pack.len() + elements.len(),
        );
        if !fill.allows(bytes, entries) {
            let cause = Cause::Over {
                limit: Limit::ListSize,
                reached: if bytes > fill.max_bytes() { bytes } else { entries },
            };
            let pack = std::mem::replace(pack, Pack::new(pack.format()));
            *self = context.convert(
                Encoding::Listpack.name(),
                Encoding::Quicklist.name(),
                cause,
                |context| {
                    let mut list = empty_quicklist(&context.rules);
                    if !pack.is_empty() {
                        list.push_node(Contents::Packed(pack));
                    }
                    Self::Quick(list)
                },
            );
        }
    }

    /// Half the limit, so that a list at the limit does not convert back and forth.
    fn repack_if_small(&mut self, context: &mut Context) {
        if let Self::Quick(list) = self
            && context.rules.profile().packs_lists_and_sets
            && list.nodes().len() == 1
            && let Node::Raw(Contents::Packed(pack)) = &list.nodes()[0]
            && context.rules.limits.list_fill.allows_twice(pack.byte_len(), pack.len())
        {
            *self = context.convert(
                Encoding::Quicklist.name(),
                Encoding::Listpack.name(),
                Cause::Shrunk,
                |_| Self::Packed(pack.clone()),
            );
        }
    }
}
