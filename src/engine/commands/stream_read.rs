//! Reading what is new in streams, alone or as one of a group.

use std::time::Duration;

use super::prelude::*;
use super::stream::{id, or_unlimited, write_entries, write_entry, write_id};
use super::stream_claim::Delivery;
use super::stream_group::require_group;
use crate::engine::blocking::Awaits;
use crate::value::sorted_set::Order::{Ascending, Descending};
use crate::value::stream::StreamId;
use crate::value::{Kind, Stream};

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    command("xread", -4, READ.and(Flags::BLOCKING), read, "[COUNT count] [BLOCK block-ms] STREAMS key [key ...] <id|$> [id ...]", "Read entries after an ID"),
    command("xreadgroup", -7, WAIT, read, "GROUP group consumer [COUNT count] [BLOCK block-ms] [NOACK] STREAMS key [key ...] id-or-new [id-or-new ...]", "Read as one consumer of a group; the ID > asks for new entries"),
];

#[derive(Default)]
struct Request<'a> {
    count: usize,
    wait: Option<Option<Duration>>,
    /// The group and the consumer.
    reader: Option<[&'a [u8]; 2]>,
    skips_pending: bool,
    keys: &'a [&'a [u8]],
    ids: &'a [&'a [u8]],
}

impl<'a> Request<'a> {
    fn read(call: &Call<'a>) -> Result<Self> {
        let (mut request, mut words, is_group) =
            (Self::default(), Words(&call.args[1..]), call.command.has(WRITE));
        let group_only = |option: &str| {
            format!(
                "ERR The {option} option is only supported by XREADGROUP. You called XREAD instead."
            )
            .into()
        };
        loop {
            match &*words.keyword().ok_or(Error::SYNTAX)? {
                b"BLOCK" => {
                    request.wait = Some(args::timeout(
                        args::int_or(
                            words.value()?,
                            "ERR timeout is not an integer or out of range",
                        )?,
                        call.keys.now,
                    )?)
                }
                b"COUNT" => request.count = int(words.value()?)?.max(0) as usize,
                b"GROUP" if words.has(2) && !is_group => return Err(group_only("GROUP")),
                b"GROUP" => request.reader = Some(words.values()?),
                b"NOACK" if !is_group => return Err(group_only("NOACK")),
                b"NOACK" => request.skips_pending = true,
                b"STREAMS" if words.has(1) => break,
                _ => return Err(Error::SYNTAX),
            }
        }
        (request.keys, request.ids) = words.0.split_at(words.0.len() / 2);
        if request.keys.len() != request.ids.len() {
            let (name, symbol) = (call.command.name, if is_group { '>' } else { '$' });
            return Err(format!("ERR Unbalanced '{name}' list of streams: for each stream key an ID or '{symbol}' must be specified.").into());
        }
        if is_group && request.reader.is_none() {
            Err("ERR Missing GROUP option for XREADGROUP".into())
        } else {
            Ok(request)
        }
    }

    /// The ID after which to read, or `None` for what the group has not been given.
    fn position(&self, keys: &mut Keyspace, key: &[u8], arg: &[u8]) -> Result<Option<StreamId>> {
        let last = keys.read(key, |stream: &mut Stream, _| stream.marks.last_id)?;
        self.reader.map_or(Ok(()), |[group, _]| {
            require_group(keys, key, group, " in XREADGROUP with GROUP option")
        })?;
        match (arg, self.reader) {
            (b"$", None) => Ok(Some(last.unwrap_or_default())),
            (b"$", Some(_)) => Err("ERR The $ ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer by specifying a proper ID, or use the > ID to get new messages. The $ ID would just return an empty result set.".into()),
            (b">", None) => Err("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.".into()),
            (b">", Some(_)) => Ok(None),
            // The highest ID is how Redis itself marks ">".
            _ => id(arg).map(|id| Some(id).filter(|id| self.reader.is_none() || *id != StreamId::MAX)),
        }
    }
}

fn begin_stream(key: &[u8], reply: &mut Reply) {
    if !reply.is_resp3() {
        reply.array(2);
    }
    reply.bulk(key);
}

/// Replies with the entries after `after`, if there are any, and returns their IDs.
fn write_new(
    stream: &Stream,
    key: &[u8],
    after: StreamId,
    count: usize,
    reply: &mut Reply,
) -> Vec<StreamId> {
    let mut ids = Vec::new();
    if let Some(first) =
        after.next().filter(|_| stream.edge(Descending).is_some_and(|last| last.id > after))
    {
        begin_stream(key, reply);
        write_entries(
            stream
                .range(first..=StreamId::MAX, Ascending)
                .take(count)
                .inspect(|entry| ids.push(entry.id)),
            reply,
        );
    }
    ids
}

fn has_news(keys: &Keyspace, key: &[u8], group: &[u8]) -> bool {
    let newest =
        |stream: &Stream| Some(stream.edge(Descending)?.id > stream.group(group)?.last_delivered);
    keys.peek(key).and_then(newest) == Some(true)
}

fn deliver_new(delivery: &mut Delivery, request: &Request, reply: &mut Reply) -> bool {
    let ids = write_new(
        delivery.stream,
        delivery.key,
        delivery.group().last_delivered,
        or_unlimited(request.count),
        reply,
    );
    for id in &ids {
        let read = delivery.stream.marks.read_after(delivery.group(), *id);
        delivery.advance(*id, read);
        if !request.skips_pending {
            delivery.give(*id, delivery.now, 1);
            delivery.mark_active();
        }
    }
    !ids.is_empty()
}

fn deliver_again(delivery: &mut Delivery, after: StreamId, count: usize, reply: &mut Reply) {
    let (group, first) = (delivery.group(), after.next().unwrap_or(after));
    let own = group.pending_from(first, group.consumers.get(delivery.consumer)).take(count);
    let history: Vec<_> = own.map(|pending| (pending.id, pending.deliveries)).collect();
    begin_stream(delivery.key, reply);
    reply.array(history.len());
    for (id, deliveries) in history {
        if delivery.stream.get(id).inspect(|entry| write_entry(entry, reply)).is_some() {
            delivery.give(id, delivery.now, deliveries.wrapping_add(1));
        } else {
            reply.array(2);
            write_id(id, reply);
            reply.null_array();
        }
    }
}

fn read(call: &mut Call) -> Result {
    let request = Request::read(call)?;
    let positions: Vec<_> = request
        .keys
        .iter()
        .zip(request.ids)
        .map(|(key, id)| request.position(call.keys, key, id))
        .collect::<Result<_>>()?;
    let (count, reply) = (or_unlimited(request.count), &mut call.client.reply);
    let (mark, mut answered) = (reply.mark(), 0);
    for (key, after) in request.keys.iter().zip(&positions) {
        let has_answered = match (request.reader, *after) {
            (None, after) => call.keys.peek::<Stream>(key).is_some_and(|stream| {
                !write_new(stream, key, after.unwrap_or_default(), count, reply).is_empty()
            }),
            (Some([group, _]), None)
                if !call.keys.target().profile.sees_idle_consumers
                    && !has_news(call.keys, key, group) =>
            {
                false
            }
            (Some([group, consumer]), after) => {
                Delivery::run(call.keys, key, group, consumer, |delivery| {
                    after.map(|after| deliver_again(delivery, after, count, reply)).is_some()
                        || deliver_new(delivery, &request, reply)
                })?
            }
        };
        answered += usize::from(has_answered);
    }
    match request.wait {
        _ if answered > 0 => reply.insert_at(mark, |reply| {
            if reply.is_resp3() { reply.map(answered) } else { reply.array(answered) }
        }),
        None => reply.null_array(),
        Some(timeout) => {
            call.block(
                request.keys,
                if request.reader.is_some() { Awaits::Change } else { Awaits::Value(Kind::Stream) },
                timeout,
            )?;
            // When the command runs again, `$` must still mean the ID that was last now.
            let ids =
                call.client.blocked.iter_mut().flat_map(|blocked| blocked.args.iter_mut().rev());
            ids.zip(positions.iter().rev()).for_each(|(arg, after)| {
                after.iter().for_each(|id| *arg = id.to_string().into_bytes())
            });
        }
    }
    Ok(())
}
