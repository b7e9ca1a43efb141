//! Keys in order of `MEMORY USAGE`, without an index.
//!
//! Only a window of the order is ever held: the keys on either side of an anchor. A pass over
//! the keyspace finds them, a slice at a time, and the keys that commands then change are
//! patched in. So ranking costs commands nothing, and its memory does not grow with the data.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use crate::encoding::dict::Hashed;
use crate::engine::keyspace::{Brief, Changes, DbKey};
use crate::engine::{Keyspace, glob};
use crate::value::Value;

/// How many keys are held on each side of the anchor.
pub const REACH: usize = 1024;

/// Largest first, then by database and name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place<'a>(Reverse<u64>, usize, &'a [u8]);

impl<'a> Place<'a> {
    #[inline]
    pub fn new(usage: u64, db: usize, key: &'a [u8]) -> Self {
        Self(Reverse(usage), db, key)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub db: usize,
    pub key: Box<[u8]>,
    pub brief: Brief,
    pub expires_at: Option<i64>,
}

impl Row {
    #[inline]
    pub fn place(&self) -> Place<'_> {
        Place::new(self.brief.usage, self.db, &self.key)
    }

    pub fn is(&self, (db, key): &DbKey) -> bool {
        self.db == *db && self.key == *key
    }

    pub fn find(keyspace: &Keyspace, (db, key): &DbKey) -> Option<Self> {
        let record = keyspace.dbs().get(*db)?.keys().peek(Hashed::new(key))?.value();
        Some(Self {
            db: *db,
            key: key.clone(),
            brief: record.brief(key.len(), keyspace.target()),
            expires_at: keyspace.dbs()[*db].expiry(record),
        })
    }
}

impl Ord for Row {
    fn cmp(&self, other: &Self) -> Ordering {
        self.place().cmp(&other.place())
    }
}

impl PartialOrd for Row {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The smallest few of all that is pushed.
pub struct Leaders<T> {
    heap: BinaryHeap<T>,
    limit: usize,
}

impl<T: Ord> Leaders<T> {
    pub fn new(limit: usize) -> Self {
        Self { heap: BinaryHeap::new(), limit }
    }

    /// What a newcomer has to beat, once there is no more room.
    #[inline]
    pub fn worst(&self) -> Option<&T> {
        self.heap.peek().filter(|_| self.heap.len() >= self.limit)
    }

    pub fn push(&mut self, item: T) {
        self.heap.push(item);
        if self.heap.len() > self.limit {
            self.heap.pop();
        }
    }

    pub fn into_sorted(self) -> Vec<T> {
        self.heap.into_sorted_vec()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Anchor {
    #[default]
    Top,
    At(Row),
    Bottom,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    pub anchor: Anchor,
    pub pattern: Option<Vec<u8>>,
}

impl Query {
    #[inline]
    pub fn wants(&self, key: &[u8]) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| glob::matches(pattern, key))
    }
}

/// A run of neighbours in the order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    /// What it is the answer to.
    pub query: Query,
    pub rows: Vec<Row>,
    /// How many keys come before and after it.
    pub above: usize,
    pub below: usize,
    /// The size of the very first key.
    pub largest: u64,
}

impl Window {
    pub fn total(&self) -> usize {
        self.above + self.rows.len() + self.below
    }
}

struct Pass {
    query: Query,
    db: usize,
    position: usize,
    before: Leaders<Reverse<Row>>,
    after: Leaders<Row>,
    counts: [usize; 2],
    largest: u64,
}

impl Pass {
    fn new(query: Query, reach: usize) -> Self {
        Self {
            query,
            db: 0,
            position: 0,
            before: Leaders::new(reach),
            after: Leaders::new(reach),
            counts: [0; 2],
            largest: 0,
        }
    }

    /// Looks at up to `buckets` buckets, and returns whether the pass is complete.
    fn advance(&mut self, keyspace: &Keyspace, buckets: usize) -> bool {
        /// Entries are gathered from this many buckets while their values are fetched.
        const GROUP: usize = 64;
        let mut entries = Vec::new();
        for _ in 0..buckets / GROUP {
            let Some(db) = keyspace.dbs().get(self.db) else { return true };
            if db.keys().bucket_at(self.position).is_none() {
                (self.db, self.position) = (self.db + 1, 0);
                continue;
            }
            for entry in (self.position..self.position + GROUP)
                .map_while(|position| db.keys().bucket_at(position))
                .flatten()
            {
                entry.value().loaded().into_iter().for_each(Value::prefetch);
                entries.push(entry);
            }
            self.position += GROUP;
            for entry in entries.drain(..).filter(|entry| self.query.wants(entry.key())) {
                let (key, brief) =
                    (entry.key(), entry.value().brief(entry.key().len(), keyspace.target()));
                let place = Place::new(brief.usage, self.db, key);
                let is_before = match &self.query.anchor {
                    Anchor::Top => false,
                    Anchor::At(anchor) => place < anchor.place(),
                    Anchor::Bottom => true,
                };
                self.counts[usize::from(!is_before)] += 1;
                self.largest = self.largest.max(brief.usage);
                let row = || Row {
                    db: self.db,
                    key: key.into(),
                    brief,
                    expires_at: db.expiry(entry.value()),
                };
                if is_before && self.before.worst().is_none_or(|worst| place > worst.0.place()) {
                    self.before.push(Reverse(row()));
                } else if !is_before && self.after.worst().is_none_or(|worst| place < worst.place())
                {
                    self.after.push(row());
                }
            }
        }
        false
    }

    fn finish(self) -> Window {
        let (before, after) = (self.before.into_sorted(), self.after.into_sorted());
        let (above, below) = (self.counts[0] - before.len(), self.counts[1] - after.len());
        let mut rows: Vec<_> = before.into_iter().rev().map(|row| row.0).chain(after).collect();
        // A table that grew during the pass can show a key twice.
        rows.dedup();
        Window { query: self.query, rows, above, below, largest: self.largest }
    }
}

/// The `count` largest keys.
pub fn top(keyspace: &Keyspace, count: usize) -> Vec<Row> {
    let mut pass = Pass::new(Query::default(), count);
    pass.advance(keyspace, usize::MAX);
    pass.finish().rows
}

/// Keeps a window current.
#[derive(Default)]
pub struct Ranking {
    window: Arc<Window>,
    pass: Option<Pass>,
    /// Keys that changed during the pass, which may have looked at them too early.
    missed: Vec<DbKey>,
    is_current: bool,
}

impl Ranking {
    /// A few milliseconds of work.
    const SLICE: usize = 300_000;

    pub fn window(&self) -> Arc<Window> {
        Arc::clone(&self.window)
    }

    /// Does a slice of the work that `query` and the latest changes call for, and returns whether
    /// a pass is still under way.
    pub fn update(&mut self, keyspace: &mut Keyspace, query: &Query) -> bool {
        let changes = keyspace.observers.changes.replace(Changes::default()).unwrap_or_default();
        self.is_current &= !changes.is_overflowing;
        self.patch(keyspace, &changes.keys);
        let running = self.pass.as_ref().map_or(&self.window.query, |pass| &pass.query);
        if running != query || (!self.is_current && self.pass.is_none()) {
            (self.pass, self.missed, self.is_current) =
                (Some(Pass::new(query.clone(), REACH)), Vec::new(), true);
        } else if self.pass.is_some() && self.is_current {
            self.missed.extend(changes.keys);
        }
        if let Some(pass) = &mut self.pass {
            // Entries move during a rehash, so a pass that spans several slices can miss some.
            let is_complete = pass.advance(keyspace, Self::SLICE);
            self.is_current &=
                is_complete || keyspace.dbs().iter().all(|db| db.keys().rehashing().is_none());
            if let Some(pass) = self.pass.take_if(|_| is_complete) {
                self.window = Arc::new(pass.finish());
                let missed = std::mem::take(&mut self.missed);
                self.patch(keyspace, &missed);
            }
        }
        self.pass.is_some()
    }

    fn patch(&mut self, keyspace: &Keyspace, changed: &[DbKey]) {
        if changed.is_empty() {
            return;
        }
        let window = Arc::make_mut(&mut self.window);
        let (first, last) = (
            window.rows.first().filter(|_| window.above > 0).cloned(),
            window.rows.last().filter(|_| window.below > 0).cloned(),
        );
        let changed: BTreeSet<_> = changed
            .iter()
            .filter(|key| window.query.wants(&key.1))
            .map(|key| (key.0, &key.1[..]))
            .collect();
        window.rows.retain(|row| !changed.contains(&(row.db, &row.key[..])));
        let fresh =
            changed.iter().filter_map(|(db, key)| Row::find(keyspace, &(*db, (*key).into())));
        window.rows.extend(fresh.filter(|row| {
            first.as_ref().is_none_or(|first| row >= first)
                && last.as_ref().is_none_or(|last| row <= last)
        }));
        window.rows.sort();
        if window.above == 0 && window.query.pattern.is_none() {
            window.rows.truncate(2 * REACH);
            window.below = keyspace.total_keys().saturating_sub(window.rows.len());
            window.largest = window.rows.first().map_or(0, |row| row.brief.usage);
            self.is_current &= window.below == 0 || window.rows.len() >= REACH / 2;
        } else {
            // The counts outside the window cannot be patched.
            self.is_current = false;
        }
    }
}
