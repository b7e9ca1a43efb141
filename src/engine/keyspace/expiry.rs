//! Removing what has expired: when it is touched, and in sweeps between commands.

use super::record::Slot;
use super::{Db, Freeing, Keyspace};
use crate::encoding::dict::Hashed;
use crate::engine::Result;
use crate::value::Value;

/// One sweep looks at this many deadlines in a database, which takes microseconds.
const SWEEP_LOOKS: usize = 100_000;
/// And removes at most this many keys, which takes a few milliseconds.
const SWEEP_REMOVALS: usize = 5000;

impl Db {
    #[inline]
    pub(super) fn move_field_deadline(&mut self, key: &[u8], from: Option<i64>, to: Option<i64>) {
        if let Some(time) = from {
            self.field_deadlines.remove(&(time, key.into()));
        }
        self.field_deadlines.extend(to.map(|time| (time, key.into())));
    }
}

impl Keyspace {
    /// Whether a deadline has passed. A key lives through its last millisecond.
    #[inline]
    pub fn is_past(&self, deadline: i64) -> bool {
        deadline < self.now && !self.is_replaying
    }

    /// Whether a TTL that is being set is over before it starts.
    pub fn is_over(&self, deadline: i64) -> bool {
        deadline <= self.now && !self.is_replaying
    }

    /// Whether the key is alive. One that has expired is removed.
    #[inline]
    pub fn exists(&mut self, key: &[u8]) -> bool {
        let Some(record) = self.record(key) else { return false };
        if self.db().expiry(record).is_some_and(|deadline| self.is_past(deadline)) {
            self.stats.expired += 1;
            self.log(&[b"DEL", key]);
            self.discard(key, Freeing::Now);
            return false;
        }
        record
            .loaded()
            .and_then(Value::soonest_field_expiry)
            .is_none_or(|deadline| !self.is_past(deadline) || self.expire_fields(key))
    }

    /// Leaves the key loaded and free of expired fields, or gone.
    #[cold]
    pub(super) fn make_ready(&mut self, key: &[u8]) -> Result {
        if self.exists(key) {
            self.load(key)?;
            self.exists(key);
        }
        Ok(())
    }

    /// Returns whether any field is left.
    #[cold]
    fn expire_fields(&mut self, key: &[u8]) -> bool {
        let (db, target) = (&mut self.dbs[self.selected], self.context.rules.target);
        let record = db.keys.peek_mut(Hashed::new(key)).expect("the key is there").value_mut();
        let before = record.brief(key.len(), &target).heap;
        let Slot::Loaded(Value::Hash(hash)) = &mut record.slot else {
            unreachable!("only a loaded hash has field TTLs")
        };
        let (soonest, mut expired) = (hash.soonest_expiry().map(|(time, _)| time), Vec::new());
        while let Some(name) = hash
            .soonest_expiry()
            .filter(|(time, _)| *time < self.now)
            .map(|(_, name)| name.to_vec())
        {
            hash.remove(&name);
            expired.push(name);
        }
        let (is_empty, next) = (hash.is_empty(), hash.soonest_expiry().map(|(time, _)| time));
        db.heap = db.heap + record.brief(key.len(), &target).heap - before;
        db.move_field_deadline(key, soonest, next);
        expired.iter().for_each(|name| self.log(&[b"HDEL", key, name]));
        if is_empty {
            self.discard(key, Freeing::Now);
        }
        self.observers.key_changed(self.selected, key);
        !is_empty
    }

    /// Removes some of what has expired, and returns whether it stopped short.
    pub fn sweep(&mut self) -> bool {
        let mut budget = SWEEP_REMOVALS;
        for db in 0..self.dbs.len() {
            self.in_db(db, |keyspace| keyspace.sweep_selected(&mut budget));
        }
        budget == 0
    }

    /// Removes all that has expired.
    pub fn sweep_all(&mut self) {
        let most = self.dbs.iter().map(Db::expiring).max().unwrap_or(0);
        (0..=most / SWEEP_LOOKS).for_each(|_| while self.sweep() {});
    }

    fn sweep_selected(&mut self, budget: &mut usize) {
        for _ in 0..self.db().deadlines.len().min(SWEEP_LOOKS) {
            if *budget == 0 || self.db().deadlines.is_empty() {
                break;
            }
            // Going backwards, the deadline that a removal moves here has been looked at already.
            let db = &mut self.dbs[self.selected];
            db.sweep_cursor = db.sweep_cursor.wrapping_sub(1).min(db.deadlines.len() - 1);
            if db.deadlines[db.sweep_cursor].at < self.now {
                let key = db.owner_of_deadline(db.sweep_cursor).key().to_vec();
                *budget -= usize::from(!self.exists(&key));
            }
        }
        while *budget > 0
            && self.db().field_deadlines.first().is_some_and(|(time, _)| self.is_past(*time))
        {
            let (_, key) =
                self.dbs[self.selected].field_deadlines.pop_first().expect("there is a first");
            self.exists(&key);
            *budget -= 1;
        }
    }
}
