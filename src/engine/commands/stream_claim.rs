//! Giving entries to a consumer, and taking over those that others have left pending.

use super::prelude::*;
use super::stream::{first_id, id, write_entry, write_id};
use super::stream_group::require_group;
use crate::value::Stream;
use crate::value::stream::{Group, GroupEditor, StreamId};

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    command("xclaim", -6, FAST_WRITE, claim, "key group consumer min-idle id [id ...] [IDLE min-idle] [TIME unix-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]", "Take over pending entries"),
    command("xautoclaim", -6, FAST_WRITE, claim_idle, "key group consumer min-idle first-id [COUNT count] [JUSTID]", "Take over entries that have been pending too long"),
];

/// One consumer's dealings with a group during one command. What it does depends on the time,
/// so it logs each effect as a command that does not.
pub struct Delivery<'a> {
    pub stream: &'a mut Stream,
    pub key: &'a [u8],
    group: &'a [u8],
    pub consumer: &'a [u8],
    pub now: i64,
    changes: usize,
    has_advanced: bool,
    log: Option<Vec<Vec<Vec<u8>>>>,
}

impl Delivery<'_> {
    /// The stream must have the group. The consumer is made if it is new.
    pub fn run<R>(
        keys: &mut Keyspace,
        key: &[u8],
        group: &[u8],
        consumer: &[u8],
        work: impl FnOnce(&mut Delivery) -> R,
    ) -> Result<R> {
        let (now, log, counts_reads) =
            (keys.now, keys.is_logging().then(Vec::new), keys.target().profile.stream_format >= 2);
        let outcome = keys.edit(key, |stream: &mut Stream, edit| {
            let mut delivery = Delivery {
                stream,
                key,
                group,
                consumer,
                now,
                changes: 0,
                has_advanced: false,
                log,
            };
            if delivery.editor().see_consumer(consumer, now) {
                delivery.note(|| {
                    [&b"XGROUP"[..], b"CREATECONSUMER", key, group, consumer]
                        .map(<[u8]>::to_vec)
                        .into()
                });
            }
            let result = work(&mut delivery);
            if delivery.has_advanced {
                let (last, read) = (
                    delivery.group().last_delivered.to_string(),
                    delivery.group().entries_read.map_or(-1, |read| read as i64).to_string(),
                );
                let words = [
                    &b"XGROUP"[..],
                    b"SETID",
                    key,
                    group,
                    last.as_bytes(),
                    b"ENTRIESREAD",
                    read.as_bytes(),
                ];
                delivery.note(|| {
                    words[..if counts_reads { 7 } else { 5 }]
                        .iter()
                        .map(|word| word.to_vec())
                        .collect()
                });
            }
            (edit.changes, edit.is_quiet) = (delivery.changes, true);
            Ok((result, delivery.log))
        })?;
        let (result, log) = outcome.expect("the stream was required");
        log.into_iter()
            .flatten()
            .for_each(|words| keys.log_as(&words.iter().map(Vec::as_slice).collect::<Vec<_>>()));
        Ok(result)
    }

    fn note(&mut self, words: impl FnOnce() -> Vec<Vec<u8>>) {
        self.changes += 1;
        if let Some(log) = &mut self.log {
            log.push(words());
        }
    }

    pub fn group(&self) -> &Group {
        self.stream.group(self.group).expect("the group was required")
    }

    fn editor(&mut self) -> GroupEditor<'_> {
        self.stream.edit_group(self.group).expect("the group was required")
    }

    pub fn advance(&mut self, last_delivered: StreamId, entries_read: Option<u64>) {
        let group = self.editor().group;
        (group.last_delivered, group.entries_read) = (last_delivered, entries_read);
        self.has_advanced = true;
    }

    pub fn give(&mut self, id: StreamId, delivered_at: i64, deliveries: u64) {
        let Self { key, group, consumer, .. } = *self;
        self.editor().assign(id, Some(consumer), delivered_at, deliveries);
        self.note(|| {
            let details =
                format!("0 {id} TIME {delivered_at} RETRYCOUNT {deliveries} FORCE JUSTID");
            [b"XCLAIM", key, group, consumer]
                .into_iter()
                .chain(details.split(' ').map(str::as_bytes))
                .map(<[u8]>::to_vec)
                .collect()
        });
    }

    pub fn mark_active(&mut self) {
        let (consumer, now) = (self.consumer, self.now);
        self.editor().mark_active(consumer, now);
    }

    /// Drops a pending entry whose data has been deleted, and returns whether it was such.
    fn drop_if_deleted(&mut self, id: StreamId) -> bool {
        let (is_deleted, key, group) = (self.stream.get(id).is_none(), self.key, self.group);
        if is_deleted && self.editor().acknowledge(id) {
            self.note(|| {
                [&b"XACK"[..], key, group, id.to_string().as_bytes()].map(<[u8]>::to_vec).into()
            });
        }
        is_deleted
    }

    fn take_over(
        &mut self,
        id: StreamId,
        delivered_at: i64,
        deliveries: u64,
        ids_only: bool,
        reply: &mut Reply,
    ) {
        self.give(id, delivered_at, deliveries);
        self.mark_active();
        match self.stream.get(id) {
            Some(entry) if !ids_only => write_entry(&entry, reply),
            _ => write_id(id, reply),
        }
    }
}

fn claim(call: &mut Call) -> Result {
    let (key, group, now) = (call.args[1], call.args[2], call.keys.now);
    require_group(call.keys, key, group, "")?;
    let min_idle = args::int_or(call.args[4], "ERR Invalid min-idle-time argument for XCLAIM")?;
    let ids: Vec<_> = call.args[5..].iter().map_while(|arg| id(arg).ok()).collect();
    let mut words = Words(&call.args[5 + ids.len()..]);
    let (mut time, mut deliveries, mut forces, mut ids_only, mut last) =
        (now, None, false, false, StreamId::MIN);
    while let Some(word) = words.next() {
        match (&*upper(word), words.has(1)) {
            (b"FORCE", _) => forces = true,
            (b"JUSTID", _) => ids_only = true,
            (b"IDLE", true) => {
                time = now.wrapping_sub(args::int_or(
                    words.value()?,
                    "ERR Invalid IDLE option argument for XCLAIM",
                )?)
            }
            (b"TIME", true) => {
                time = args::int_or(words.value()?, "ERR Invalid TIME option argument for XCLAIM")?
            }
            (b"RETRYCOUNT", true) => {
                deliveries = u64::try_from(args::int_or(
                    words.value()?,
                    "ERR Invalid RETRYCOUNT option argument for XCLAIM",
                )?)
                .ok()
            }
            (b"LASTID", true) => last = id(words.value()?)?,
            _ => return Err(Error::quoting(&[b"ERR Unrecognized XCLAIM option '", word, b"'"])),
        }
    }
    let (time, reply) =
        (if (0..=now).contains(&time) { time } else { now }, &mut call.client.reply);
    Delivery::run(call.keys, key, group, call.args[3], |delivery| {
        if last > delivery.group().last_delivered {
            delivery.advance(last, delivery.group().entries_read);
        }
        reply.counted_array(|reply| {
            let mut try_claim = |id: StreamId| {
                let earlier =
                    match (delivery.drop_if_deleted(id), delivery.group().pending.get(&id.key())) {
                        (false, Some(pending))
                            if min_idle <= 0 || pending.idle(now) >= min_idle =>
                        {
                            pending.deliveries
                        }
                        (false, None) if forces => 1,
                        _ => return false,
                    };
                delivery.take_over(
                    id,
                    time,
                    deliveries.unwrap_or(earlier.wrapping_add((!ids_only).into())),
                    ids_only,
                    reply,
                );
                true
            };
            ids.into_iter().filter(|id| try_claim(*id)).count()
        });
    })
}

fn claim_idle(call: &mut Call) -> Result {
    /// How many pending entries are looked at for each one wanted.
    const ATTEMPTS: usize = 10;
    const BAD_COUNT: &str = "ERR COUNT must be > 0";
    let (key, group, now) = (call.args[1], call.args[2], call.keys.now);
    let min_idle = args::int_or(call.args[4], "ERR Invalid min-idle-time argument for XAUTOCLAIM")?;
    let (first, mut words, mut count, mut ids_only) =
        (first_id(call.args[5])?, Words(&call.args[6..]), 100, false);
    while let Some(word) = words.keyword() {
        match &*word {
            b"COUNT" => {
                count = Some(args::at_least(words.value()?, 1, BAD_COUNT)?)
                    .filter(|count| *count < 1 << 59)
                    .ok_or(BAD_COUNT)?
            }
            b"JUSTID" => ids_only = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    require_group(call.keys, key, group, "")?;
    let reply = &mut call.client.reply;
    Delivery::run(call.keys, key, group, call.args[3], |delivery| {
        let seek = |delivery: &Delivery, from: Option<StreamId>| {
            delivery.group().pending.ceiling(&from?.key()).cloned()
        };
        let (mark, mut next, mut claimed, mut deleted) =
            (reply.mark(), seek(delivery, Some(first)), 0, Vec::new());
        for _ in 0..count * ATTEMPTS {
            let Some(pending) = next.take_if(|_| claimed + deleted.len() < count) else { break };
            if delivery.drop_if_deleted(pending.id) {
                deleted.push(pending.id.to_string());
            } else if min_idle <= 0 || pending.idle(now) >= min_idle {
                delivery.take_over(
                    pending.id,
                    now,
                    pending.deliveries.wrapping_add((!ids_only).into()),
                    ids_only,
                    reply,
                );
                claimed += 1;
            }
            next = seek(delivery, pending.id.next());
        }
        reply.insert_at(mark, |reply| {
            reply.array(3);
            write_id(next.map_or(StreamId::MIN, |pending| pending.id), reply);
            reply.array(claimed);
        });
        reply.bulks(deleted);
    })
}
