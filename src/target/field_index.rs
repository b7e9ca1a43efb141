//! The price of the index by which a hash table finds its expiring fields.
//!
//! Redis reports nothing for it. Valkey reports it: a vector while there are under 128 fields,
//! then a radix tree of groups, each keyed by a time before which all its fields expire.

use super::{Accounting, Cost, TableModel, Target};
use crate::encoding::Meter;
use crate::encoding::rax::{Rax, RaxPart};

const MAX_VECTOR: usize = 127;
/// Groups start out this many milliseconds wide, and can split down to the narrow width.
const WIDE: i64 = 8192;
const NARROW: i64 = 16;

fn window_end(time: i64, width: i64) -> i64 {
    (time & !(width - 1)).saturating_add(width)
}

#[derive(Clone)]
struct Group {
    key: i64,
    /// The expiry times, while the group is a vector.
    times: Vec<i64>,
    /// A group that filled up within one narrow window.
    table: Option<TableModel>,
}

#[derive(Clone, Copy)]
struct Bill {
    target: Target,
    bytes: u64,
    spread: u64,
}

impl Meter<RaxPart> for Bill {
    fn add(&mut self, node: RaxPart) {
        self.bytes += self.target.rax_node(node).reported;
    }

    fn remove(&mut self, node: RaxPart) {
        self.bytes -= self.target.rax_node(node).reported;
    }
}

impl Bill {
    fn group(&self, group: &Group) -> (u64, u64) {
        match (group.table, group.times.len() as u64) {
            (Some(table), _) => {
                let (cost, (below, above)) = self.target.table(table.shape(), true);
                (cost.reported, below.max(above))
            }
            (None, 0 | 1) => (0, 0),
            (None, len) => (self.target.class(8 + 8 * len), 0),
        }
    }
}

#[derive(Clone)]
pub struct FieldIndex {
    len: usize,
    vector: Group,
    tree: Option<Rax<Group>>,
    bill: Bill,
}

impl std::fmt::Debug for FieldIndex {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "FieldIndex({})", self.len)
    }
}

impl FieldIndex {
    pub fn new(target: Target) -> Self {
        Self {
            len: 0,
            vector: Group { key: 0, times: Vec::new(), table: None },
            tree: None,
            bill: Bill { target, bytes: 0, spread: 0 },
        }
    }

    fn is_reported(&self) -> bool {
        self.bill.target.profile.accounting == Accounting::Buckets
    }

    pub fn insert(&mut self, time: i64) {
        self.len += 1;
        if !self.is_reported() {
            return;
        }
        if self.tree.is_none() {
            if self.vector.times.len() < MAX_VECTOR {
                return self.vector.times.push(time);
            }
            self.tree = Some(Rax::new(&mut self.bill));
            let mut times = std::mem::take(&mut self.vector.times);
            times.sort_unstable();
            let key = window_end(times[MAX_VECTOR - 1], WIDE);
            if window_end(times[0], WIDE) == key {
                self.put(Group { key, times, table: None });
            } else {
                times.into_iter().for_each(|time| self.place(time));
            }
        }
        self.place(time);
    }

    pub fn remove(&mut self, time: i64) {
        self.len -= 1;
        let mut taken = self.take(time);
        let group = taken.as_mut().unwrap_or(&mut self.vector);
        if let Some(table) = &mut group.table {
            table.remove();
        } else if let Some(at) = group.times.iter().position(|other| *other == time) {
            group.times.swap_remove(at);
        }
        if let Some(group) = taken
            .filter(|group| group.table.map_or(group.times.len(), |table| table.shape().len) > 0)
        {
            self.put(group);
        }
        if self.len == 0 {
            *self = Self::new(self.bill.target);
        }
    }

    fn place(&mut self, time: i64) {
        let mut group = self.take(time).unwrap_or(Group {
            key: window_end(time, WIDE),
            times: Vec::new(),
            table: None,
        });
        if let Some(table) = &mut group.table {
            table.insert();
        } else if group.times.len() < MAX_VECTOR {
            group.times.push(time);
        } else {
            self.relieve(group);
            return self.place(time);
        }
        self.put(group);
    }

    /// Narrows a full group, splits it, or failing both turns it into a table.
    fn relieve(&mut self, mut group: Group) {
        group.times.sort_unstable();
        let end = |index: usize| window_end(group.times[index], NARROW);
        let boundary = (1..MAX_VECTOR)
            .filter(|at| end(at - 1) != end(*at))
            .min_by_key(|at| at.abs_diff(MAX_VECTOR / 2));
        if end(MAX_VECTOR - 1) < group.key {
            group.key = end(MAX_VECTOR - 1);
        } else if let Some(at) = boundary {
            let key = end(at - 1);
            self.put(Group { key, times: group.times.drain(..at).collect(), table: None });
        } else {
            let mut table = TableModel::new(&self.bill.target);
            group.times.drain(..).for_each(|_| table.insert());
            group.table = Some(table);
        }
        self.put(group);
    }

    /// Takes out the group that a field expiring at `time` belongs to.
    fn take(&mut self, time: i64) -> Option<Group> {
        let tree = self.tree.as_mut()?;
        let key = tree
            .ceiling(&time.saturating_add(1).to_be_bytes())
            .map(|group| group.key)
            .filter(|key| *key <= window_end(time, WIDE))?;
        let group = tree.remove(&key.to_be_bytes(), &mut self.bill)?;
        let (bytes, spread) = self.bill.group(&group);
        (self.bill.bytes, self.bill.spread) = (self.bill.bytes - bytes, self.bill.spread - spread);
        Some(group)
    }

    fn put(&mut self, group: Group) {
        let (bytes, spread) = self.bill.group(&group);
        (self.bill.bytes, self.bill.spread) = (self.bill.bytes + bytes, self.bill.spread + spread);
        self.tree.as_mut().expect("groups go in a tree").insert(
            &group.key.to_be_bytes(),
            group,
            &mut self.bill,
        );
    }

    /// The cost, and by how much a real server's may differ.
    pub(super) fn price(&self) -> (Cost, u64) {
        if !self.is_reported() {
            // As measured: a chain through the fields up to 16 of them, then a tree of segments.
            let tree = if self.len > 16 { self.len as u64 * 9 / 2 } else { 0 };
            return (Cost { expiry: 40 + tree, ..Cost::ZERO }, 0);
        }
        let expiry = if self.tree.is_some() {
            self.bill.target.sizes.rax + self.bill.bytes
        } else {
            self.bill.group(&self.vector).0
        };
        (Cost { expiry, reported: expiry, ..Cost::ZERO }, self.bill.spread)
    }
}
