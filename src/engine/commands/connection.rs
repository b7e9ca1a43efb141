//! What a client says about its own connection.

use super::client::set_name;
use super::info::VERSION;
use super::prelude::*;
use crate::engine::client::ReplyMode;
use crate::resp::Protocol;

const OPEN: Flags = Flags::FAST.and(Flags::NO_AUTH);

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    command("ping", -1, Flags::FAST, ping, "[message]", "Check the connection"),
    command("echo", 2, Flags::FAST, echo, "message", "Send a message back"),
    command("select", 2, Flags::FAST, select, "db", "Change the database"),
    command("auth", -2, OPEN, auth, "[username] password", "Authenticate"),
    command("hello", -1, OPEN, hello, "[protocol [AUTH username password] [SETNAME name]]", "Choose the protocol version"),
    command("reset", 1, OPEN.and(Flags::NOT_QUEUED), reset, "", "Return the connection to its first state"),
    command("quit", -1, OPEN.and(Flags::NOT_QUEUED), quit, "", "Close the connection"),
];

fn ping(call: &mut Call) -> Result {
    match call.args.len() {
        1 => call.answer(|reply| reply.status("PONG")),
        2 => echo(call),
        _ => Err(Error::arity(call.command.name)),
    }
}

fn echo(call: &mut Call) -> Result {
    let message = call.args[1];
    call.answer(|reply| reply.bulk(message))
}

fn select(call: &mut Call) -> Result {
    call.client.db = args::database_index(call.args[1], call.keys)?;
    call.ok()
}

fn authenticate(call: &mut Call, user: &[u8], given: &[u8]) -> Result {
    // Comparing digests takes a time that says nothing of how much of a guess was right.
    let digest = |bytes: &[u8]| sha1_smol::Sha1::from(bytes).digest();
    let password = &call.server.config.password;
    if user != b"default" || !(password.is_empty() || digest(password.as_bytes()) == digest(given))
    {
        return Err("WRONGPASS invalid username-password pair or user is disabled.".into());
    }
    call.client.is_authenticated = true;
    Ok(())
}

fn auth(call: &mut Call) -> Result {
    match call.args[1..] {
        [_] if call.server.config.password.is_empty() => {
            return Err("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?".into());
        }
        [password] => authenticate(call, b"default", password)?,
        [user, password] => authenticate(call, user, password)?,
        _ => return Err(Error::SYNTAX),
    }
    call.ok()
}

fn hello(call: &mut Call) -> Result {
    let (mut words, mut credentials, mut name) = (Words(&call.args[1..]), None, None);
    let protocol = match words
        .next()
        .map(|version| {
            args::int_or(version, "ERR Protocol version is not an integer or out of range")
        })
        .transpose()?
    {
        None => call.client.reply.protocol,
        Some(2) => Protocol::Resp2,
        Some(3) => Protocol::Resp3,
        Some(_) => return Err("NOPROTO unsupported protocol version".into()),
    };
    while let Some(word) = words.next() {
        match &*upper(word) {
            b"AUTH" if words.has(2) => credentials = Some(words.values()?),
            b"SETNAME" if words.has(1) => name = words.next(),
            _ => return Err(Error::quoting(&[b"ERR Syntax error in HELLO option '", word, b"'"])),
        }
    }
    credentials.map_or(Ok(()), |[user, password]| authenticate(call, user, password))?;
    if !call.client.is_authenticated {
        return Err("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time".into());
    }
    name.map_or(Ok(()), |name| set_name(call.client, name))?;
    let reply = &mut call.client.reply;
    reply.protocol = protocol;
    reply.map(7);
    reply.field("server").bulk("redis");
    reply.field("version").bulk(VERSION);
    reply.field("proto").int(protocol as i64);
    reply.field("id").int(call.client.id as i64);
    reply.field("mode").bulk("standalone");
    reply.field("role").bulk("master");
    reply.field("modules").array(0);
    Ok(())
}

fn reset(call: &mut Call) -> Result {
    let client = &mut *call.client;
    client.unwatch(call.keys);
    (client.transaction, client.db, client.name) = (None, 0, Vec::new());
    (client.reply.protocol, client.reply_mode, client.touches, client.is_never_evicted) =
        (Protocol::Resp2, ReplyMode::On, true, false);
    client.is_authenticated =
        !client.origin.needs_password() || call.server.config.password.is_empty();
    call.answer(|reply| reply.status("RESET"))
}

fn quit(call: &mut Call) -> Result {
    call.client.is_closing = true;
    call.ok()
}
