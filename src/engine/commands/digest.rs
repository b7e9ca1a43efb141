//! Fingerprints of data that do not depend on its encoding. They equal a real server's.

use super::prelude::*;
use crate::encoding::number::{DoubleStyle, format_double};
use crate::encoding::quicklist::End;
use crate::engine::keyspace::KeyEntry;
use crate::rdb::dump_payload;
use crate::value::Value;
use crate::value::sorted_set::Order;
use crate::value::stream::StreamId;

#[derive(Clone, Copy, Default)]
pub struct Digest([u8; 20]);

impl Digest {
    /// Adds something whose order does not matter.
    fn toggle(&mut self, bytes: &[u8]) {
        self.0
            .iter_mut()
            .zip(sha1_smol::Sha1::from(bytes).digest().bytes())
            .for_each(|(own, other)| *own ^= other);
    }

    /// Adds something whose order matters.
    fn chain(&mut self, bytes: &[u8]) {
        self.toggle(bytes);
        self.0 = sha1_smol::Sha1::from(self.0).digest().bytes();
    }

    fn of(parts: &[&[u8]]) -> Self {
        let mut digest = Self::default();
        parts.iter().for_each(|part| digest.chain(part));
        digest
    }

    /// Adds a key's value, and whether it has a TTL.
    pub fn with_value(mut self, entry: &KeyEntry, keys: &Keyspace) -> Result<Self> {
        let value = keys.value_of(entry.value(), entry.key().len())?;
        let type_code: u32 = match *value {
            Value::String(_) => 0,
            Value::List(_) => 1,
            Value::Set(_) => 2,
            Value::SortedSet(_) => 3,
            Value::Hash(_) => 4,
            Value::Bloom(_) | Value::Opaque(_) => 5,
            Value::Stream(_) => 6,
        };
        self.chain(&type_code.to_be_bytes());
        match &*value {
            Value::String(string) => self.chain(&string.text()),
            Value::List(list) => {
                list.for_each(0..list.len(), End::Head, |element| self.chain(&element.text()))
            }
            Value::Set(set) => set.iter().for_each(|member| self.toggle(&member.text())),
            Value::SortedSet(set) => set.iter().for_each(|(member, score)| {
                self.toggle(
                    &Self::of(&[&member.text(), &format_double(score, DoubleStyle::Compact)]).0,
                )
            }),
            Value::Hash(hash) => {
                for field in hash.iter() {
                    let mut pair = Self::of(&[&field.name.text(), &field.value.text()]);
                    field.expires_at.iter().for_each(|_| pair.toggle(b"!!hexpire!!"));
                    self.toggle(&pair.0);
                }
            }
            Value::Stream(stream) => {
                for entry in stream.range(StreamId::MIN..=StreamId::MAX, Order::Ascending) {
                    self.chain(format!("{}.{}", entry.id.ms, entry.id.seq).as_bytes());
                    entry
                        .fields()
                        .flat_map(<[_; 2]>::from)
                        .for_each(|element| self.chain(&element.text()));
                }
            }
            other => self.chain(
                &dump_payload(other, keys.target().profile, false)
                    .map_err(|error| format!("ERR {error}"))?,
            ),
        }
        if entry.value().key_shape(0).has_ttl {
            self.toggle(b"!!expire!!");
        }
        Ok(self)
    }

    pub fn of_everything(keys: &Keyspace) -> Result<Self> {
        let mut all = Self::default();
        for (index, db) in keys.dbs().iter().enumerate().filter(|(_, db)| !db.keys().is_empty()) {
            all.chain(&(index as u32).to_be_bytes());
            for entry in db.keys().iter() {
                all.toggle(&Self::of(&[entry.key()]).with_value(entry, keys)?.0);
            }
        }
        Ok(all)
    }

    pub fn hex(self) -> String {
        self.0.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}
