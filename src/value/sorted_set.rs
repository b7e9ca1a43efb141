//! Sorted sets: member and score pairs in a pack, then a skiplist for order paired with a table
//! for scores. Every range is turned into indexes first, so the encodings differ only in how
//! they count, walk and remove.

use std::ops::Range;

use fastrand::Rng;

use super::table::Table;
use super::{Cause, Context, Encoding, sample_of};
use crate::encoding::dict::Hashed;
use crate::encoding::element::{Element, Text};
use crate::encoding::number::{format_double, parse_double_saturating, whole};
use crate::encoding::pack::{Offset, Pack, PackFormat};
use crate::encoding::skiplist::{Skiplist, height_at};
use crate::target::{Compact, Limit, Profile, Rules, Sample, Shape, TableKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Ascending,
    Descending,
}

#[derive(Clone)]
pub struct Ranked {
    pub list: Skiplist,
    pub scores: Table<f64>,
    /// How many members have ever been added, which picks the next one's height.
    pub added: u64,
}

#[derive(Clone)]
pub enum SortedSet {
    Packed(Pack),
    Skiplist(Box<Ranked>),
}

/// A score as a pack stores it. Text that spells an integer is stored as one.
pub fn score_text(score: f64, profile: &Profile) -> Text<'static> {
    match whole(score) {
        Some(int) if profile.pack == PackFormat::Listpack => Element::Int(int).text(),
        _ => format_double(score, profile.score_style),
    }
}

/// A packed score, if it is a number.
#[inline]
pub fn read_score(element: Element) -> Option<f64> {
    match element {
        Element::Int(int) => Some(int as f64),
        Element::Bytes(text) => parse_double_saturating(text),
    }
}

#[inline]
fn score_of(element: Element) -> f64 {
    read_score(element).expect("scores are checked on entry")
}

impl Ranked {
    fn insert(&mut self, member: &[u8], score: f64) {
        let height = height_at(self.added);
        self.added += 1;
        self.list.insert(score, member, height);
        self.scores.insert_with(Hashed::new(member), |target| {
            (score, target.skiplist_member(member.len(), height))
        });
    }
}

impl SortedSet {
    /// The set that a command starts with when it is about to add `count` members.
    pub fn for_members(first_len: usize, count: usize, rules: &Rules) -> Self {
        let plans = rules.profile().plans_for_commands;
        match obstacle(if plans { count } else { 1 }, first_len, rules) {
            None => Self::Packed(Pack::new(rules.profile().pack)),
            Some(_) => Self::Skiplist(empty_ranked(if plans { count } else { 0 }, rules)),
        }
    }

    /// A set of members that are distinct and in order, compact if they allow it.
    pub fn from_sorted<M: AsRef<[u8]>>(members: &[(M, f64)], context: &Context) -> Self {
        let longest = members.iter().map(|(member, _)| member.as_ref().len()).max().unwrap_or(0);
        if obstacle(members.len(), longest, &context.rules).is_none() {
            return Self::Packed(pack_sorted(members, context.rules.profile()));
        }
        let mut ranked = empty_ranked(members.len(), &context.rules);
        // From the back, each insert stays at the head.
        members.iter().rev().for_each(|(member, score)| ranked.insert(member.as_ref(), *score));
        Self::Skiplist(ranked)
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Packed(pack) => pack.len() / 2,
            Self::Skiplist(ranked) => ranked.list.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn shape(&self) -> Shape<'_> {
        match self {
            Self::Packed(pack) => Shape::Compact { kind: Compact::Pack, bytes: pack.byte_len() },
            Self::Skiplist(ranked) => ranked.scores.shape(TableKind::SortedSet),
        }
    }

    pub(super) fn sample(&self, samples: usize) -> Option<Sample> {
        let Self::Skiplist(ranked) = self else { return None };
        Some(sample_of(
            ranked.list.iter().take(samples).map(|node| {
                ranked.scores.target.skiplist_member(node.member().len(), node.height())
            }),
        ))
    }

    /// A lookup that leaves a rehash where it is.
    pub fn peek(&self, member: &[u8]) -> Option<f64> {
        match self {
            Self::Packed(pack) => pack.find(member, 2).map(|at| score_of(pack.get(pack.next(at)))),
            Self::Skiplist(ranked) => {
                ranked.scores.dict().peek(Hashed::new(member)).map(|entry| *entry.value())
            }
        }
    }

    #[inline]
    pub fn score(&mut self, member: &[u8]) -> Option<f64> {
        match self {
            Self::Skiplist(ranked) => ranked.scores.find(Hashed::new(member)).copied(),
            Self::Packed(_) => self.peek(member),
        }
    }

    pub fn rank(&mut self, member: &[u8]) -> Option<(usize, f64)> {
        let score = self.score(member)?;
        Some((self.count_while(|other, name| precedes(other, name, score, member)), score))
    }

    /// How many members `passes` accepts, given that they come first.
    pub fn count_while(&self, mut passes: impl FnMut(f64, Element) -> bool) -> usize {
        match self {
            Self::Packed(pack) => pack
                .iter()
                .pairs()
                .take_while(|(member, score)| passes(score_of(*score), *member))
                .count(),
            Self::Skiplist(ranked) => {
                ranked.list.count_while(|node| passes(node.score(), Element::Bytes(node.member())))
            }
        }
    }

    pub fn slice(
        &self,
        indexes: Range<usize>,
        order: Order,
    ) -> Box<dyn Iterator<Item = (Element<'_>, f64)> + '_> {
        match (self, order) {
            _ if indexes.is_empty() => Box::new(std::iter::empty()),
            (Self::Packed(pack), Order::Ascending) => Box::new(
                pack.slice(2 * indexes.start..2 * indexes.end)
                    .pairs()
                    .map(|(member, score)| (member, score_of(score))),
            ),
            (Self::Packed(pack), Order::Descending) => {
                let mut elements = pack.slice(2 * indexes.start..2 * indexes.end).rev();
                Box::new(
                    std::iter::from_fn(move || elements.next().zip(elements.next()))
                        .map(|(score, member)| (member, score_of(score))),
                )
            }
            (Self::Skiplist(ranked), _) => {
                let first = ranked.list.get(if order == Order::Ascending {
                    indexes.start
                } else {
                    indexes.end - 1
                });
                let nodes = std::iter::successors(first, move |node| {
                    if order == Order::Ascending { node.next() } else { node.previous() }
                });
                Box::new(
                    nodes
                        .take(indexes.len())
                        .map(|node| (Element::Bytes(node.member()), node.score())),
                )
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Element<'_>, f64)> {
        self.slice(0..self.len(), Order::Ascending)
    }

    /// A member of a set that is not empty.
    pub fn random(&self, rng: &mut Rng) -> (Element<'_>, f64) {
        let picked = match self {
            Self::Packed(_) => Some(rng.usize(..self.len()))
                .and_then(|index| self.slice(index..index + 1, Order::Ascending).next()),
            Self::Skiplist(ranked) => ranked
                .scores
                .dict()
                .random(rng)
                .map(|entry| (Element::Bytes(entry.key()), *entry.value())),
        };
        picked.expect("the set is not empty")
    }

    /// Converts up front if one command brings more members than a pack may hold.
    pub fn expect<'a>(
        &mut self,
        members: impl ExactSizeIterator<Item = &'a [u8]>,
        scores: &[f64],
        context: &mut Context,
    ) {
        let count = members.len();
        if let Self::Skiplist(ranked) = self {
            /// A smaller list is in the cache anyway, and more paths than this would not stay there.
            const WORTH_WARMING: usize = 8192;
            const MAX_PATHS: usize = 256;
            ranked.scores.prefetch(members);
            if count > 1 && ranked.list.len() > WORTH_WARMING {
                ranked.list.warm(&scores[..count.min(MAX_PATHS)]);
            }
        } else if let Some(cause) = obstacle(count, 0, &context.rules)
            .filter(|_| context.rules.profile().plans_for_commands)
        {
            self.make_skiplist(count, cause, context);
        }
    }

    /// Adds a member that is not in the set.
    pub fn insert(&mut self, member: &[u8], score: f64, context: &mut Context) {
        if let Self::Packed(_) = self
            && let Some(cause) = obstacle(self.len() + 1, member.len(), &context.rules)
        {
            let capacity =
                if context.rules.profile().plans_for_commands { self.len() + 1 } else { 0 };
            self.make_skiplist(capacity, cause, context);
        }
        match self {
            Self::Packed(pack) => insert_packed(pack, member, score, context.rules.profile()),
            Self::Skiplist(ranked) => ranked.insert(member, score),
        }
    }

    /// Moves a member from its `old` score to another.
    pub fn update(&mut self, member: &[u8], old: f64, score: f64, context: &mut Context) {
        match self {
            Self::Packed(pack) => {
                pack.remove(pack.find(member, 2).expect("the member is there"), 2);
                insert_packed(pack, member, score, context.rules.profile());
            }
            Self::Skiplist(ranked) => {
                let height = ranked.list.remove(old, member);
                ranked.list.insert(score, member, height);
                *ranked.scores.peek_mut(Hashed::new(member)).expect("the member is there") = score;
            }
        }
    }

    pub fn remove(&mut self, member: &[u8]) -> bool {
        match self {
            Self::Packed(pack) => pack.find(member, 2).map(|at| pack.remove(at, 2)).is_some(),
            Self::Skiplist(ranked) => {
                let Some(score) = ranked.scores.remove(Hashed::new(member)) else { return false };
                ranked.scores.entries -= ranked
                    .scores
                    .target
                    .skiplist_member(member.len(), ranked.list.remove(score, member));
                ranked.scores.shrink_if_sparse();
                true
            }
        }
    }

    pub fn remove_range(&mut self, indexes: Range<usize>) {
        match self {
            _ if indexes.is_empty() => {}
            Self::Packed(pack) => pack.remove(pack.seek(2 * indexes.start), 2 * indexes.len()),
            Self::Skiplist(ranked) => {
                let Ranked { list, scores, .. } = &mut **ranked;
                list.remove_range(indexes, |node| {
                    scores.remove(Hashed::new(node.member()));
                    scores.entries -=
                        scores.target.skiplist_member(node.member().len(), node.height());
                });
                scores.shrink_if_sparse();
            }
        }
    }

    pub fn make_skiplist(&mut self, capacity: usize, cause: Cause, context: &mut Context) {
        let from = Encoding::of(&self.shape(), &context.rules.target).name();
        *self = context.convert(from, Encoding::Skiplist.name(), cause, |context| {
            let mut ranked = empty_ranked(capacity, &context.rules);
            self.iter().for_each(|(member, score)| ranked.insert(&member.text(), score));
            Self::Skiplist(ranked)
        });
    }
}

pub fn pack_sorted<M: AsRef<[u8]>>(members: &[(M, f64)], profile: &Profile) -> Pack {
    let mut pack = Pack::new(profile.pack);
    for (member, score) in members {
        pack.push_back(Element::Bytes(member.as_ref()));
        pack.push_back(Element::Bytes(&score_text(*score, profile)));
    }
    pack
}

/// The order of a sorted set. Scores are never NaN, and the two zeros are equal.
pub fn compare<M: AsRef<[u8]>>(a: &(M, f64), b: &(M, f64)) -> std::cmp::Ordering {
    a.1.partial_cmp(&b.1).expect("a score is a number").then_with(|| a.0.as_ref().cmp(b.0.as_ref()))
}

fn empty_ranked(capacity: usize, rules: &Rules) -> Box<Ranked> {
    let mut scores = Table::new(rules.target);
    scores.presize(capacity);
    Box::new(Ranked { list: Skiplist::default(), scores, added: 0 })
}

#[inline]
fn obstacle(len: usize, member_len: usize, rules: &Rules) -> Option<Cause> {
    Cause::over(Limit::ZsetEntries, len, rules).or(Cause::over(Limit::ZsetValue, member_len, rules))
}

#[inline]
fn precedes(score: f64, member: Element, other_score: f64, other_member: &[u8]) -> bool {
    score < other_score || (score == other_score && *member.text() < *other_member)
}

fn insert_packed(pack: &mut Pack, member: &[u8], score: f64, profile: &Profile) {
    let mut elements = pack.iter();
    let at: Offset = loop {
        let at = elements.offset();
        if !elements
            .next()
            .zip(elements.next())
            .is_some_and(|(name, other)| precedes(score_of(other), name, score, member))
        {
            break at;
        }
    };
    pack.insert(at, Element::Bytes(member));
    pack.insert(pack.next(at), Element::Bytes(&score_text(score, profile)));
}
