//! Sets: an intset, then a listpack where the target has one, then a table.

use fastrand::Rng;

use super::table::Table;
use super::{Cause, Context, Encoding, sample_of};
use crate::encoding::dict::Hashed;
use crate::encoding::element::Element;
use crate::encoding::intset::Intset;
use crate::encoding::pack::Pack;
use crate::target::{Compact, Limit, Rules, Sample, Shape, TableKind};

#[derive(Clone)]
pub enum Set {
    Ints(Intset),
    Packed(Pack),
    Table(Box<Table<()>>),
}

impl Default for Set {
    fn default() -> Self {
        Self::Ints(Intset::default())
    }
}

impl Set {
    /// The set that a command starts with when it is about to add `count` members.
    pub fn for_members(first: Element, count: usize, rules: &Rules) -> Self {
        let count = if rules.profile().plans_for_commands { count } else { 0 };
        if first.as_int().is_some() && count <= rules.limits.intset_entries {
            Self::default()
        } else {
            Self::for_text(count, rules)
        }
    }

    /// An empty set that is not an intset.
    pub fn for_text(count: usize, rules: &Rules) -> Self {
        if rules.profile().packs_lists_and_sets && count <= rules.limits.set_entries {
            return Self::Packed(Pack::new(rules.profile().pack));
        }
        let mut table = Table::new(rules.target);
        table.presize(count);
        Self::Table(Box::new(table))
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Ints(ints) => ints.len(),
            Self::Packed(pack) => pack.len(),
            Self::Table(table) => table.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn shape(&self) -> Shape<'_> {
        match self {
            Self::Ints(ints) => {
                Shape::Compact { kind: Compact::Intset, bytes: ints.as_bytes().len() }
            }
            Self::Packed(pack) => Shape::Compact { kind: Compact::Pack, bytes: pack.byte_len() },
            Self::Table(table) => table.shape(TableKind::Set),
        }
    }

    pub(super) fn sample(&self, samples: usize) -> Option<Sample> {
        let Self::Table(table) = self else { return None };
        Some(sample_of(
            table
                .dict()
                .iter()
                .take(samples)
                .map(|entry| table.target.set_member(entry.key().len())),
        ))
    }

    pub fn iter(&self) -> Box<dyn Iterator<Item = Element<'_>> + '_> {
        match self {
            Self::Ints(ints) => Box::new(ints.iter().map(Element::Int)),
            Self::Packed(pack) => Box::new(pack.iter()),
            Self::Table(table) => {
                Box::new(table.dict().iter().map(|entry| Element::Bytes(entry.key())))
            }
        }
    }

    /// A lookup that leaves a rehash where it is.
    pub fn peek(&self, member: Element) -> bool {
        match self {
            Self::Ints(ints) => member.as_int().is_some_and(|int| ints.contains(int)),
            Self::Packed(pack) => pack.find(&member.text(), 1).is_some(),
            Self::Table(table) => table.dict().peek(Hashed::new(&member.text())).is_some(),
        }
    }

    pub fn contains(&mut self, member: &[u8]) -> bool {
        match self {
            Self::Table(table) => table.find(Hashed::new(member)).is_some(),
            _ => self.peek(Element::Bytes(member)),
        }
    }

    /// A member of a set that is not empty.
    pub fn random(&self, rng: &mut Rng) -> Element<'_> {
        match self {
            Self::Ints(ints) => Element::Int(ints.get(rng.usize(..ints.len()))),
            Self::Packed(pack) => pack.get(pack.seek(rng.usize(..pack.len()))),
            Self::Table(table) => {
                Element::Bytes(table.dict().random(rng).expect("the set is not empty").key())
            }
        }
    }

    /// Adds the members of one command, and returns how many were new.
    pub fn insert_all(&mut self, members: &[&[u8]], context: &mut Context) -> usize {
        let limit = match self {
            Self::Ints(_) => Some(Limit::IntsetEntries),
            Self::Packed(_) => Some(Limit::SetEntries),
            Self::Table(table) => {
                table.prefetch(members.iter().copied());
                None
            }
        };
        let Rules { limits, target } = &context.rules;
        if let Some(limit) = limit.filter(|limit| {
            target.profile.plans_for_commands && members.len() as i64 > limit.value(limits)
        }) {
            self.make_table(members.len(), Cause::Over { limit, reached: members.len() }, context);
        }
        members.iter().filter(|member| self.insert(Element::Bytes(member), context)).count()
    }

    pub fn insert(&mut self, member: Element, context: &mut Context) -> bool {
        match self {
            Self::Table(table) => return insert_into(table, &member.text()),
            Self::Ints(ints) => match member.as_int() {
                Some(int) => {
                    let (is_new, len) = (ints.insert(int), ints.len());
                    if is_new && len > context.rules.limits.intset_entries {
                        self.make_table(
                            len,
                            Cause::Over { limit: Limit::IntsetEntries, reached: len },
                            context,
                        );
                    }
                    return is_new;
                }
                None => self.leave_intset(member.text_len(), context),
            },
            Self::Packed(pack) if pack.find(&member.text(), 1).is_some() => return false,
            Self::Packed(pack) => {
                match packed_obstacle(pack.len() + 1, member.text_len(), &context.rules) {
                    Some(cause) => self.make_table(self.len() + 1, cause, context),
                    None => {
                        pack.push_back(member);
                        return true;
                    }
                }
            }
        }
        self.insert(member, context)
    }

    pub fn remove(&mut self, member: &[u8]) -> bool {
        match self {
            Self::Ints(ints) => Element::Bytes(member).as_int().is_some_and(|int| ints.remove(int)),
            Self::Packed(pack) => pack.find(member, 1).map(|at| pack.remove(at, 1)).is_some(),
            Self::Table(table) => {
                let removed = table.remove(Hashed::new(member)).is_some();
                if removed {
                    table.entries -= table.target.set_member(member.len());
                    table.shrink_if_sparse();
                }
                removed
            }
        }
    }

    /// The same members as an intset, if they can be one.
    pub fn to_intset(&self, rules: &Rules) -> Option<Self> {
        if self.len() > rules.limits.intset_entries {
            return None;
        }
        let mut ints = Intset::default();
        self.iter().try_for_each(|member| member.as_int().map(|int| _ = ints.insert(int)))?;
        Some(Self::Ints(ints))
    }

    fn leave_intset(&mut self, member_len: usize, context: &mut Context) {
        let (profile, len) = (context.rules.profile(), self.len());
        let longest = self.iter().map(Element::text_len).fold(member_len, usize::max);
        if profile.packs_lists_and_sets
            && packed_obstacle(len + 1, longest, &context.rules).is_none()
        {
            let (from, to) = (Encoding::Intset.name(), Encoding::Listpack.name());
            *self = context.convert(from, to, Cause::NotAnInteger, |_| {
                Self::Packed(Pack::from_elements(profile.pack, self.iter()))
            });
        } else {
            self.make_table(
                len + usize::from(profile.plans_for_commands),
                Cause::NotAnInteger,
                context,
            );
        }
    }

    fn make_table(&mut self, capacity: usize, cause: Cause, context: &mut Context) {
        let from = Encoding::of(&self.shape(), &context.rules.target).name();
        *self = context.convert(from, Encoding::Hashtable.name(), cause, |context| {
            let mut table = Table::new(context.rules.target);
            table.presize(capacity);
            self.iter().for_each(|member| _ = insert_into(&mut table, &member.text()));
            Self::Table(Box::new(table))
        });
    }
}

#[inline]
fn insert_into(table: &mut Table<()>, member: &[u8]) -> bool {
    table.insert_with(Hashed::new(member), |target| ((), target.set_member(member.len())))
}

fn packed_obstacle(len: usize, member_len: usize, rules: &Rules) -> Option<Cause> {
    Cause::over(Limit::SetEntries, len, rules).or(Cause::over(Limit::SetValue, member_len, rules))
}
