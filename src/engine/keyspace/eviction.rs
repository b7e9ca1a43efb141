//! Making room under `maxmemory`.
//!
//! As in Redis nothing is kept in order of use. A few keys are sampled for each eviction, and
//! the best candidates seen so far wait in a small pool.

use super::{DbKey, Freeing, Keyspace};

const POOL_SIZE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    VolatileLru,
    VolatileLfu,
    VolatileRandom,
    VolatileTtl,
    AllKeysLru,
    AllKeysLfu,
    AllKeysRandom,
    NoEviction,
}

impl Policy {
    pub const ALL: [Self; 8] = [
        Self::VolatileLru,
        Self::VolatileLfu,
        Self::VolatileRandom,
        Self::VolatileTtl,
        Self::AllKeysLru,
        Self::AllKeysLfu,
        Self::AllKeysRandom,
        Self::NoEviction,
    ];
    pub const NAMES: [&'static str; 8] = [
        "volatile-lru",
        "volatile-lfu",
        "volatile-random",
        "volatile-ttl",
        "allkeys-lru",
        "allkeys-lfu",
        "allkeys-random",
        "noeviction",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn is_lru(self) -> bool {
        matches!(self, Self::VolatileLru | Self::AllKeysLru)
    }

    pub fn is_lfu(self) -> bool {
        matches!(self, Self::VolatileLfu | Self::AllKeysLfu)
    }

    fn is_volatile(self) -> bool {
        self as usize <= Self::VolatileTtl as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Eviction {
    /// 0 for no limit.
    pub max_memory: u64,
    pub policy: Policy,
    pub samples: usize,
}

#[derive(Default)]
pub(super) struct Pool {
    /// Sorted, with the best victim last.
    candidates: Vec<(u64, DbKey)>,
    /// The random policies take the databases in turn.
    next_db: usize,
}

impl Keyspace {
    /// Evicts until the data fits, and returns whether it does.
    pub fn make_room(&mut self, eviction: Eviction) -> bool {
        while self.used_memory() > eviction.max_memory {
            let Some((db, key)) = self.pick_victim(eviction) else { return false };
            self.stats.evicted += 1;
            self.in_db(db, |keyspace| {
                keyspace.log(&[b"DEL", &key]);
                keyspace.discard(&key, Freeing::Now);
            });
        }
        true
    }

    fn pick_victim(&mut self, eviction: Eviction) -> Option<DbKey> {
        let is_volatile = eviction.policy.is_volatile();
        let has_victims =
            |db: &super::Db| if is_volatile { db.expiring() > 0 } else { !db.keys.is_empty() };
        if eviction.policy == Policy::NoEviction || !self.dbs.iter().any(has_victims) {
            return None;
        } else if matches!(eviction.policy, Policy::VolatileRandom | Policy::AllKeysRandom) {
            let index = (1..)
                .map(|step| (self.eviction_pool.next_db + step) % self.dbs.len())
                .find(|db| has_victims(&self.dbs[*db]))?;
            self.eviction_pool.next_db = index;
            let (db, rng) = (&self.dbs[index], &mut self.context.rng);
            let entry = if is_volatile {
                db.owner_of_deadline(rng.usize(..db.expiring()))
            } else {
                db.keys.random(rng)?
            };
            return Some((index, entry.key().into()));
        }
        loop {
            for db in 0..self.dbs.len() {
                if has_victims(&self.dbs[db]) {
                    self.sample_into_pool(db, eviction);
                }
            }
            while let Some((_, (db, key))) = self.eviction_pool.candidates.pop() {
                // A candidate may have gone, or lost its TTL, since it was sampled.
                if self.in_db(db, |keyspace| {
                    if is_volatile {
                        keyspace.expiry(&key).is_some()
                    } else {
                        keyspace.record(&key).is_some()
                    }
                }) {
                    return Some((db, key));
                }
            }
        }
    }

    fn sample_into_pool(&mut self, index: usize, Eviction { policy, samples, .. }: Eviction) {
        let (db, rng, pool) =
            (&self.dbs[index], &mut self.context.rng, &mut self.eviction_pool.candidates);
        let sampled: Vec<_> = match db.expiring() {
            _ if !policy.is_volatile() => db.keys.sample(samples, rng).collect(),
            few if few <= samples => {
                (0..few).map(|deadline| db.owner_of_deadline(deadline)).collect()
            }
            many => (0..samples).map(|_| db.owner_of_deadline(rng.usize(..many))).collect(),
        };
        for entry in sampled {
            let score = match self.lfu {
                Some(lfu) => (u8::MAX - entry.value().usage.frequency(self.now, lfu)).into(),
                None if policy.is_lru() => entry.value().usage.idle_seconds(self.now),
                None => i64::MAX.abs_diff(db.expiry(entry.value()).unwrap_or(i64::MAX)),
            };
            let place = pool.partition_point(|(other, _)| *other < score);
            if pool.len() < POOL_SIZE || place > 0 {
                pool.insert(place, (score, (index, entry.key().into())));
                pool.drain(..pool.len().saturating_sub(POOL_SIZE));
            }
        }
    }
}
