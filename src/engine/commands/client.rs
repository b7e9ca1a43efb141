//! Looking at and managing connections.

use super::prelude::*;
use crate::engine::blocking::{interrupt, release};
use crate::engine::client::{Client, Origin, ReplyMode};

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    container("client", "Manage connections"),
    command("client|id", 2, OTHER, |call| call.int(call.client.id as i64), "", "Give this connection's ID"),
    command("client|info", 2, OTHER, info, "", "Describe this connection"),
    command("client|list", -2, Flags::ADMIN, list, "[TYPE client-type|ID client-id [client-id ...]]", "Describe every connection"),
    command("client|getname", 2, OTHER, name, "", "Give this connection's name"),
    command("client|setname", 3, OTHER, |call| set_name(call.client, call.args[2]).and_then(|()| call.ok()), "name", "Name this connection"),
    command("client|setinfo", 4, OTHER, set_info, "<LIB-NAME|LIB-VER> name", "Say which library this is"),
    command("client|reply", 3, OTHER, reply_mode, "<ON|OFF|SKIP>", "Turn replies on or off"),
    command("client|no-touch", 3, OTHER, |call| switch(call, |client, on| client.touches = !on), "<ON|OFF>", "Read keys without marking them as used"),
    command("client|no-evict", 3, Flags::ADMIN, |call| switch(call, |client, on| client.is_never_evicted = on), "<ON|OFF>", "Accepted; keyglass evicts no clients"),
    command("client|kill", -3, Flags::ADMIN, kill, "<address|ID client-id|ADDR address|LADDR address|TYPE client-type|USER username> [SKIPME <YES|NO>]", "Close connections"),
    command("client|unblock", -3, Flags::ADMIN, unblock, "client-id [TIMEOUT|ERROR]", "End another connection's wait"),
    help("client|help"),
];

fn is_label(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_graphic)
}

pub fn set_name(client: &mut Client, name: &[u8]) -> Result {
    if !is_label(name) {
        return Err(
            "ERR Client names cannot contain spaces, newlines or special characters.".into()
        );
    }
    client.name = name.to_vec();
    Ok(())
}

fn name(call: &mut Call) -> Result {
    call.client.reply.bulk_or_null(Some(&call.client.name).filter(|name| !name.is_empty()));
    Ok(())
}

fn set_info(call: &mut Call) -> Result {
    let place = match &*upper(call.args[2]) {
        b"LIB-NAME" => &mut call.client.library_name,
        b"LIB-VER" => &mut call.client.library_version,
        _ => return Err(Error::quoting(&[b"ERR Unrecognized option '", call.args[2], b"'"])),
    };
    if !is_label(call.args[3]) {
        return Err(Error::quoting(&[
            b"ERR ",
            call.args[2],
            b" cannot contain spaces, newlines or special characters.",
        ]));
    }
    *place = call.args[3].to_vec();
    call.ok()
}

fn reply_mode(call: &mut Call) -> Result {
    call.client.reply_mode = match &*upper(call.args[2]) {
        b"ON" => ReplyMode::On,
        b"SKIP" if call.client.reply_mode != ReplyMode::Off => ReplyMode::SkipNext,
        b"OFF" | b"SKIP" => ReplyMode::Off,
        _ => return Err(Error::SYNTAX),
    };
    call.ok()
}

fn switch(call: &mut Call, set: fn(&mut Client, bool)) -> Result {
    match &*upper(call.args[2]) {
        word @ (b"ON" | b"OFF") => set(call.client, word == b"ON"),
        _ => return Err(Error::SYNTAX),
    }
    call.ok()
}

fn describe(client: &Client, now: i64) -> String {
    let marks = [
        (client.in_transaction(), 'x'),
        (client.is_blocked(), 'b'),
        (matches!(client.origin, Origin::Unix { .. }), 'U'),
        (client.is_never_evicted, 'e'),
        (!client.touches, 'T'),
    ];
    let flags: String =
        marks.into_iter().filter_map(|(is_set, letter)| is_set.then_some(letter)).collect();
    let ((address, local_address), buffered) =
        (client.origin.addresses(), client.reply.bytes.len());
    format!(
        "id={} addr={address} laddr={local_address} fd={} name={} age={} idle={} flags={} db={} sub=0 psub=0 ssub=0 multi={} qbuf=0 qbuf-free=0 \
         argv-mem=0 multi-mem=0 obl=0 oll=0 omem={buffered} tot-mem={buffered} events=r cmd={} user=default redir=-1 resp={} lib-name={} lib-ver={}\n",
        client.id,
        client.handle.0,
        client.name.escape_ascii(),
        (now - client.connected_at).max(0) / 1000,
        (now - client.active_at).max(0) / 1000,
        if flags.is_empty() { "N" } else { &flags },
        client.db,
        client.transaction.as_ref().map_or(-1, |transaction| transaction.commands.len() as i64),
        client.last_command.map_or("NULL", |command| command.name),
        client.reply.protocol as u8,
        client.library_name.escape_ascii(),
        client.library_version.escape_ascii(),
    )
}

fn info(call: &mut Call) -> Result {
    let line = describe(call.client, call.keys.now);
    call.answer(|reply| reply.verbatim(line))
}

/// The caller, and everyone on a socket, oldest first. The console is not theirs to see or to close.
fn connections<'a>(call: &'a Call) -> Vec<&'a Client> {
    let mut all: Vec<_> = call
        .server
        .clients
        .iter()
        .filter(|client| client.origin != Origin::Console)
        .chain([&*call.client])
        .collect();
    all.sort_by_key(|client| client.id);
    all
}

/// Every connection here is of the normal type.
fn is_normal(name: &[u8]) -> Result<bool> {
    match &*upper(name) {
        b"NORMAL" => Ok(true),
        b"MASTER" | b"SLAVE" | b"REPLICA" | b"PUBSUB" => Ok(false),
        _ => Err(Error::quoting(&[b"ERR Unknown client type '", name, b"'"])),
    }
}

fn list(call: &mut Call) -> Result {
    let mut listed = connections(call);
    match &call.args[2..] {
        [] => {}
        [word, kind] if is(word, "TYPE") => {
            listed.truncate(if is_normal(kind)? { usize::MAX } else { 0 })
        }
        [word, ids @ ..] if is(word, "ID") && !ids.is_empty() => {
            let ids: Vec<_> = ids
                .iter()
                .map(|id| args::int_or(id, "ERR Invalid client ID"))
                .collect::<Result<_>>()?;
            listed.retain(|client| ids.contains(&(client.id as i64)));
        }
        _ => return Err(Error::SYNTAX),
    }
    let text: String = listed.into_iter().map(|client| describe(client, call.keys.now)).collect();
    call.answer(|reply| reply.verbatim(text))
}

fn kill(call: &mut Call) -> Result {
    let is_old_form = call.args.len() == 3;
    let old_form = [&b"ADDR"[..], call.args[2]];
    let (mut doomed, mut words, mut skips_self) = (
        connections(call),
        Words(if is_old_form { &old_form } else { &call.args[2..] }),
        !is_old_form,
    );
    while let Some(word) = words.keyword() {
        match (&*word, words.value()?) {
            (b"ID", id) => {
                let id = args::at_least(id, 1, "ERR client-id should be greater than 0")?;
                doomed.retain(|client| client.id == id as u64);
            }
            (b"ADDR", address) => {
                doomed.retain(|client| client.origin.addresses().0.as_bytes() == address)
            }
            (b"LADDR", address) => {
                doomed.retain(|client| client.origin.addresses().1.as_bytes() == address)
            }
            (b"TYPE", kind) => doomed.truncate(if is_normal(kind)? { usize::MAX } else { 0 }),
            (b"USER", b"default") => {}
            (b"USER", user) => return Err(Error::quoting(&[b"ERR No such user '", user, b"'"])),
            (b"SKIPME", answer) if is(answer, "yes") || is(answer, "no") => {
                skips_self = is(answer, "yes")
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    let doomed: Vec<_> = doomed
        .into_iter()
        .map(|client| client.handle)
        .filter(|handle| !skips_self || *handle != call.client.handle)
        .collect();
    for handle in doomed.iter().copied() {
        if handle == call.client.handle {
            call.client.is_closing = true;
            continue;
        }
        let mut client = call.server.clients.take(handle);
        release(&mut client, call.keys, &mut call.server.clients);
        client.is_closing = true;
        call.server.clients.woken.push_back(handle);
        call.server.clients.put_back(client);
    }
    match doomed.len() {
        0 if is_old_form => Err("ERR No such client".into()),
        _ if is_old_form => call.ok(),
        count => call.count(count),
    }
}

fn unblock(call: &mut Call) -> Result {
    let error = match call.args[3..] {
        [] => None,
        [reason] if is(reason, "TIMEOUT") => None,
        [reason] if is(reason, "ERROR") => {
            Some("UNBLOCKED client unblocked via CLIENT UNBLOCK".into())
        }
        [_] => return Err("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR".into()),
        _ => return Err(bad_options(call)),
    };
    let id = int(call.args[2])?;
    let handle = call
        .server
        .clients
        .iter()
        .find(|client| client.id as i64 == id)
        .map(|client| client.handle);
    let was_blocked =
        handle.is_some_and(|handle| interrupt(handle, error, call.keys, &mut call.server.clients));
    call.flag(was_blocked)
}
