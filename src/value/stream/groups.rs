//! Consumer groups: who has been given which entry and has not yet acknowledged it.

use std::sync::Arc;

use super::StreamId;
use crate::encoding::rax::Rax;
use crate::target::{StreamMeter, Tree};

#[derive(Clone, Debug)]
pub struct Pending {
    pub id: StreamId,
    /// `None` for an entry that was released for anyone to claim.
    pub consumer: Option<Arc<[u8]>>,
    pub delivered_at: i64,
    pub deliveries: u64,
}

impl Pending {
    pub fn idle(&self, now: i64) -> i64 {
        now.saturating_sub(self.delivered_at)
    }
}

#[derive(Clone)]
pub struct Consumer {
    pub name: Arc<[u8]>,
    pub seen_at: i64,
    /// When it was last given an entry, or -1.
    pub active_at: i64,
    pub pending: Rax<StreamId>,
}

#[derive(Clone)]
pub struct Group {
    pub name: Box<[u8]>,
    pub last_delivered: StreamId,
    /// How many entries the group has read, if that can be known.
    pub entries_read: Option<u64>,
    pub pending: Rax<Pending>,
    pub consumers: Rax<Consumer>,
}

impl Group {
    /// The pending entries from `first` on, of one consumer or of all.
    pub fn pending_from<'a>(
        &'a self,
        first: StreamId,
        consumer: Option<&'a Consumer>,
    ) -> impl Iterator<Item = &'a Pending> {
        let seek = move |id: StreamId| match consumer {
            Some(consumer) => self.pending.get(&consumer.pending.ceiling(&id.key())?.key()),
            None => self.pending.ceiling(&id.key()),
        };
        std::iter::successors(seek(first), move |pending| seek(pending.id.next()?))
    }
}

/// The IDs that are pending in any group, with how many groups each is pending in. Kept only
/// for targets that have, and charge for, such a tree.
#[derive(Clone, Default)]
pub(super) struct PendingIndex(Option<Rax<u32>>);

impl PendingIndex {
    fn add(&mut self, id: StreamId, meter: &mut StreamMeter) {
        if meter.target().indexes_pending_ids() {
            let tree = self.0.get_or_insert_with(|| {
                meter.bookkeeping += meter.target().stream_tree(Tree::Ids);
                Rax::new(&mut meter.tree(Tree::Ids))
            });
            let groups = tree.get(&id.key()).map_or(1, |groups| groups + 1);
            if tree.insert(&id.key(), groups, &mut meter.tree(Tree::Ids)).is_none() {
                meter.bookkeeping += meter.target().stream_indexed_id();
            }
        }
    }

    fn remove(&mut self, id: StreamId, meter: &mut StreamMeter) {
        let Some(tree) = &mut self.0 else { return };
        match tree.get_mut(&id.key()) {
            Some(groups) if *groups > 1 => *groups -= 1,
            _ => {
                tree.remove(&id.key(), &mut meter.tree(Tree::Ids));
                meter.bookkeeping -= meter.target().stream_indexed_id();
            }
        }
    }
}

/// A group, with what is needed to keep the stream's price current while it changes.
pub struct GroupEditor<'a> {
    pub group: &'a mut Group,
    pub(super) index: &'a mut PendingIndex,
    pub(super) meter: &'a mut StreamMeter,
}

impl GroupEditor<'_> {
    /// Notes that a consumer was seen, and returns whether that created it.
    pub fn see_consumer(&mut self, name: &[u8], now: i64) -> bool {
        if let Some(consumer) = self.group.consumers.get_mut(name) {
            consumer.seen_at = now;
            return false;
        }
        self.meter.bookkeeping += self.meter.target().stream_consumer(name.len());
        let consumer = Consumer {
            name: name.into(),
            seen_at: now,
            active_at: -1,
            pending: Rax::new(&mut self.meter.tree(Tree::Ids)),
        };
        self.group.consumers.insert(name, consumer, &mut self.meter.tree(Tree::Names));
        true
    }

    pub fn mark_active(&mut self, name: &[u8], time: i64) {
        self.group
            .consumers
            .get_mut(name)
            .into_iter()
            .for_each(|consumer| consumer.active_at = time);
    }

    /// Returns how many entries the consumer had pending, which go with it.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.group.consumers.remove(name, &mut self.meter.tree(Tree::Names))?;
        consumer.pending.values().for_each(|id| _ = self.acknowledge(*id));
        consumer.pending.retire(&mut self.meter.tree(Tree::Ids));
        self.meter.bookkeeping -= self.meter.target().stream_consumer(name.len());
        Some(consumer.pending.len())
    }

    /// Records a delivery to a consumer that exists, taking the entry from whoever had it.
    pub fn assign(
        &mut self,
        id: StreamId,
        consumer: Option<&[u8]>,
        delivered_at: i64,
        deliveries: u64,
    ) {
        let ids = &mut self.meter.tree(Tree::Ids);
        let owner = consumer.and_then(|name| self.group.consumers.get_mut(name)).map(|owner| {
            owner.pending.insert(&id.key(), id, ids);
            Arc::clone(&owner.name)
        });
        match self.group.pending.insert(
            &id.key(),
            Pending { id, consumer: owner, delivered_at, deliveries },
            ids,
        ) {
            Some(earlier) if earlier.consumer.as_deref() != consumer => self.disown(&earlier),
            Some(_) => {}
            None => {
                self.meter.bookkeeping += self.meter.target().stream_pending();
                self.index.add(id, self.meter);
            }
        }
    }

    pub fn acknowledge(&mut self, id: StreamId) -> bool {
        let Some(pending) = self.group.pending.remove(&id.key(), &mut self.meter.tree(Tree::Ids))
        else {
            return false;
        };
        self.disown(&pending);
        self.meter.bookkeeping -= self.meter.target().stream_pending();
        self.index.remove(id, self.meter);
        true
    }

    fn disown(&mut self, pending: &Pending) {
        if let Some(owner) =
            pending.consumer.as_ref().and_then(|name| self.group.consumers.get_mut(name))
        {
            owner.pending.remove(&pending.id.key(), &mut self.meter.tree(Tree::Ids));
        }
    }

    /// Takes everything the group holds off the stream's price.
    pub(super) fn retire(&mut self) {
        while let Some(name) =
            self.group.consumers.first().map(|consumer| Arc::clone(&consumer.name))
        {
            self.remove_consumer(&name);
        }
        while let Some(id) = self.group.pending.first().map(|pending| pending.id) {
            self.acknowledge(id);
        }
        self.group.pending.retire(&mut self.meter.tree(Tree::Ids));
        self.group.consumers.retire(&mut self.meter.tree(Tree::Names));
        self.meter.bookkeeping -= self.meter.target().stream_group();
    }
}
