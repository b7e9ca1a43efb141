//! Managing consumer groups, and their pending entries.

use super::prelude::*;
use super::stream::{first_id, id, id_or_extreme, last_id, write_id};
use crate::value::Stream;
use crate::value::stream::{Group, GroupEditor, StreamId};

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    container("xgroup", "Manage consumer groups"),
    command("xgroup|create", -5, GROW, create, "key group <id|$> [MKSTREAM] [ENTRIESREAD count]", "Make a consumer group"),
    command("xgroup|setid", -5, WRITE, set_id, "key group <id|$> [ENTRIESREAD count]", "Set what a group has been given last"),
    command("xgroup|destroy", 4, WRITE, destroy, "key group", "Remove a group"),
    command("xgroup|createconsumer", 5, GROW, create_consumer, "key group consumer", "Add a consumer"),
    command("xgroup|delconsumer", 5, WRITE, delete_consumer, "key group consumer", "Remove a consumer and its pending entries"),
    help("xgroup|help"),
    command("xack", -4, FAST_WRITE, acknowledge, "key group id [id ...]", "Mark entries as dealt with"),
    command("xpending", -3, READ, pending, "key group [[IDLE min-idle] first-id last-id count [consumer]]", "List what has not been acknowledged"),
];

const NEEDS_KEY: Error = Error::fixed(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.",
);

pub fn no_group(key: &[u8], group: &[u8]) -> Error {
    Error::quoting(&[b"NOGROUP No such consumer group '", group, b"' for key name '", key, b"'"])
}

pub fn no_key_or_group(key: &[u8], group: &[u8], suffix: &str) -> Error {
    Error::quoting(&[
        b"NOGROUP No such key '",
        key,
        b"' or consumer group '",
        group,
        b"'",
        suffix.as_bytes(),
    ])
}

/// Checks that a stream has the group.
pub fn require_group(keys: &mut Keyspace, key: &[u8], group: &[u8], suffix: &str) -> Result {
    let has_group = keys.read(key, |stream: &mut Stream, _| stream.group(group).is_some())?;
    if has_group == Some(true) { Ok(()) } else { Err(no_key_or_group(key, group, suffix)) }
}

/// Whether to make the stream, and how many entries the group has read.
fn read_options(call: &Call, may_make_stream: bool) -> Result<(bool, Option<u64>)> {
    let (mut words, mut makes_stream, mut entries_read) = (Words(&call.args[5..]), false, None);
    while let Some(word) = words.keyword() {
        match &*word {
            b"MKSTREAM" if may_make_stream => makes_stream = true,
            b"ENTRIESREAD" if words.has(1) => match int(words.value()?)? {
                ..-1 => return Err("ERR value for ENTRIESREAD must be positive or -1".into()),
                read => entries_read = read.try_into().ok(),
            },
            _ => return Err(bad_options(call)),
        }
    }
    Ok((makes_stream, entries_read))
}

fn create(call: &mut Call) -> Result {
    let ((makes_stream, entries_read), is_too_long) =
        (read_options(call, true)?, (call.args.len() > 8).then(|| bad_options(call)));
    call.keys.upsert(
        call.args[2],
        |rules| Stream::new(rules.target),
        |stream, edit| {
            if edit.is_new && !makes_stream {
                return Err(NEEDS_KEY);
            }
            is_too_long.map_or(Ok(()), Err)?;
            let last = if call.args[4] == b"$" { stream.marks.last_id } else { id(call.args[4])? };
            edit.is_quiet = true;
            edit.changes = stream.create_group(call.args[3], last, entries_read).into();
            if edit.changes > 0 {
                Ok(())
            } else {
                Err("BUSYGROUP Consumer Group name already exists".into())
            }
        },
    )?;
    call.ok()
}

/// Runs `change` on the group that an `XGROUP` subcommand names. It is also given the stream's
/// last ID, and gives a count, or `None` if it changed nothing.
fn edit_group(
    call: &mut Call,
    change: impl FnOnce(&mut GroupEditor, StreamId) -> Result<Option<usize>>,
) -> Result<usize> {
    let (key, name) = (call.args[2], call.args[3]);
    let count = call.keys.edit(key, |stream: &mut Stream, edit| {
        let last = stream.marks.last_id;
        let count = change(&mut stream.edit_group(name).ok_or_else(|| no_group(key, name))?, last)?;
        (edit.changes, edit.is_quiet) = (count.is_some().into(), true);
        Ok(count.unwrap_or(0))
    })?;
    count.ok_or(NEEDS_KEY)
}

fn set_id(call: &mut Call) -> Result {
    let ((_, entries_read), arg) = (read_options(call, false)?, call.args[4]);
    let is_too_long = (call.args.len() > 7).then(|| bad_options(call));
    edit_group(call, |editor, last| {
        is_too_long.map_or(Ok(()), Err)?;
        editor.group.last_delivered = if arg == b"$" { last } else { id_or_extreme(arg, 0)? };
        editor.group.entries_read = entries_read;
        Ok(Some(1))
    })?;
    call.ok()
}

fn destroy(call: &mut Call) -> Result {
    let destroyed = call.keys.edit(call.args[2], |stream: &mut Stream, edit| {
        edit.is_quiet = true;
        Ok(edit.changed(stream.destroy_group(call.args[3]).into()))
    })?;
    call.keys.observers.wake((call.client.db, call.args[2].into()));
    call.count(destroyed.ok_or(NEEDS_KEY)?)
}

fn create_consumer(call: &mut Call) -> Result {
    let (name, now) = (call.args[4], call.keys.now);
    let created = edit_group(call, |editor, _| {
        Ok((editor.group.consumers.get(name).is_none() && editor.see_consumer(name, now))
            .then_some(1))
    })?;
    call.count(created)
}

fn delete_consumer(call: &mut Call) -> Result {
    let name = call.args[4];
    edit_group(call, |editor, _| Ok(editor.remove_consumer(name)))
        .and_then(|pending| call.count(pending))
}

fn acknowledge(call: &mut Call) -> Result {
    let acknowledged = call.keys.edit(call.args[1], |stream: &mut Stream, edit| {
        let Some(mut editor) = stream.edit_group(call.args[2]) else { return Ok(0) };
        let ids: Vec<_> = call.args[3..].iter().map(|arg| id(arg)).collect::<Result<_>>()?;
        edit.is_quiet = true;
        Ok(edit.changed(ids.into_iter().filter(|id| editor.acknowledge(*id)).count()))
    })?;
    call.count(acknowledged.unwrap_or(0))
}

fn summarise_pending(group: &Group, reply: &mut Reply) {
    reply.array(4);
    reply.count(group.pending.len());
    let Some((first, last)) = group.pending.first().zip(group.pending.last()) else {
        reply.null();
        reply.null();
        return reply.null_array();
    };
    write_id(first.id, reply);
    write_id(last.id, reply);
    let owners = group.consumers.values().filter(|consumer| !consumer.pending.is_empty());
    reply.counted_array(|reply| {
        owners
            .inspect(|owner| {
                reply.bulks([&owner.name[..], owner.pending.len().to_string().as_bytes()])
            })
            .count()
    });
}

fn pending(call: &mut Call) -> Result {
    let (key, name, now, mut words) =
        (call.args[1], call.args[2], call.keys.now, Words(&call.args[3..]));
    let query = match words.0.len() {
        0 => None,
        3..=6 => {
            let min_idle = if words.take_if("IDLE") { int(words.value()?)? } else { 0 };
            let [first, last, count] = words.values()?;
            Some((min_idle, int(count)?.max(0) as usize, first_id(first)?, last_id(last)?))
        }
        _ => return Err(Error::SYNTAX),
    };
    require_group(call.keys, key, name, "")?;
    let (group, reply) = (
        call.keys
            .peek::<Stream>(key)
            .and_then(|stream| stream.group(name))
            .expect("it was required"),
        &mut call.client.reply,
    );
    match (query, words.next().map(|name| group.consumers.get(name))) {
        (None, _) => summarise_pending(group, reply),
        (_, Some(None)) => reply.array(0),
        (Some((min_idle, count, first, last)), consumer) => {
            let in_range = group
                .pending_from(first, consumer.flatten())
                .take_while(|pending| pending.id <= last);
            let listed: Vec<_> = in_range
                .filter(|pending| min_idle == 0 || pending.idle(now) >= min_idle)
                .take(count)
                .collect();
            reply.array(listed.len());
            for pending in listed {
                reply.array(4);
                write_id(pending.id, reply);
                reply.bulk(pending.consumer.as_deref().unwrap_or_default());
                reply.int(pending.idle(now).max(0));
                reply.int(pending.deliveries as i64);
            }
        }
    }
    Ok(())
}
