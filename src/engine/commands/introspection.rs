//! What the command table says about itself: `COMMAND`, and each container's `HELP`.

use super::prelude::*;
use crate::engine::glob;
use crate::engine::table::{self, KeyPlaces};

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    command("command", -1, OTHER, |call| describe(call, &[]), "", "Describe every command"),
    command("command|count", 2, OTHER, |call| call.count(top_level().count()), "", "Count the commands"),
    command("command|info", -2, OTHER, |call| describe(call, &call.args[2..]), "[command-name ...]", "Describe commands"),
    command("command|docs", -2, OTHER, docs, "[command-name ...]", "Summarise commands"),
    command("command|list", -2, OTHER, list, "[FILTERBY <PATTERN pattern|ACLCAT category|MODULE name>]", "List the commands' names"),
    command("command|getkeys", -3, OTHER, keys, "command-name [argument ...]", "Pick out the keys of a command line"),
    help("command|help"),
];

/// A command that is nothing without a subcommand. Its arity keeps it from ever running.
pub const fn container(name: &'static str, summary: &'static str) -> Command {
    command(name, -2, OTHER, |call| Err(Error::arity(call.command.name)), "subcommand", summary)
}

pub const fn help(name: &'static str) -> Command {
    command(name, 2, OTHER, list_subcommands, "", "Print this help")
}

pub fn bad_options(call: &Call) -> Error {
    let hint = format!("'. Try {} HELP.", call.args[0].escape_ascii().to_string().to_uppercase());
    Error::quoting(&[
        b"ERR unknown subcommand or wrong number of arguments for '",
        &call.args[1][..call.args[1].len().min(128)],
        hint.as_bytes(),
    ])
}

fn list_subcommands(call: &mut Call) -> Result {
    let container = table::named(call.args[0]).expect("it is running");
    let mut lines = vec![format!(
        "{} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
        container.title()
    )];
    for command in container.subcommands() {
        let usage = format!("{} {}", &command.title()[container.name.len() + 1..], command.syntax);
        lines.extend([usage.trim_end().to_owned(), format!("    {}.", command.summary)]);
    }
    call.client.reply.array(lines.len());
    call.answer(|reply| lines.iter().for_each(|line| reply.status(line)))
}

fn top_level() -> impl Iterator<Item = &'static Command> {
    table::all().iter().filter(|command| !command.is_subcommand())
}

fn by_full_name(name: &[u8]) -> Option<&'static Command> {
    table::all().iter().find(|command| is(name, command.name))
}

fn categories(command: &Command) -> Vec<String> {
    let by_flag =
        [(WRITE, "write"), (READ, "read"), (Flags::ADMIN, "admin"), (Flags::BLOCKING, "blocking")];
    let family = match command.family {
        "generic" => Some("keyspace"),
        "sorted-set" => Some("sortedset"),
        "transactions" => Some("transaction"),
        family => (family != "server").then_some(family),
    };
    let speed = if command.has(Flags::FAST) { "fast" } else { "slow" };
    by_flag
        .into_iter()
        .filter(|(flag, _)| command.has(*flag))
        .map(|(_, name)| name)
        .chain(family)
        .chain([speed])
        .map(|name| format!("@{name}"))
        .collect()
}

fn write_command(command: &Command, reply: &mut Reply) {
    let (places, is_movable) = match command.keys {
        KeyPlaces::Fixed { first, last, step } => ([first as i64, last as i64, step as i64], false),
        KeyPlaces::Sorted | KeyPlaces::Counted { has_destination: true, .. } => ([1; 3], true),
        _ => ([0; 3], true),
    };
    let statuses = |reply: &mut Reply, names: Vec<String>| {
        reply.set(names.len());
        names.iter().for_each(|name| reply.status(name));
    };
    reply.array(10);
    reply.bulk(command.name);
    reply.int(command.arity.into());
    statuses(
        reply,
        command
            .flags
            .names()
            .chain(is_movable.then_some("movablekeys"))
            .map(String::from)
            .collect(),
    );
    places.into_iter().for_each(|place| reply.int(place));
    statuses(reply, categories(command));
    // Tips and key specifications serve cluster clients.
    reply.set(0);
    reply.set(0);
    reply.array(command.subcommands().count());
    command.subcommands().for_each(|subcommand| write_command(subcommand, reply));
}

fn chosen(names: &[&[u8]]) -> Vec<Option<&'static Command>> {
    if names.is_empty() {
        top_level().map(Some).collect()
    } else {
        names.iter().map(|name| by_full_name(name)).collect()
    }
}

fn describe(call: &mut Call, names: &[&[u8]]) -> Result {
    let (commands, reply) = (chosen(names), &mut call.client.reply);
    reply.array(commands.len());
    for command in commands {
        match command {
            Some(command) => write_command(command, reply),
            None => reply.null(),
        }
    }
    Ok(())
}

fn docs(call: &mut Call) -> Result {
    let (commands, reply): (Vec<_>, _) =
        (chosen(&call.args[2..]).into_iter().flatten().collect(), &mut call.client.reply);
    reply.map(commands.len());
    for command in commands {
        reply.field(command.name).map(2);
        reply.field("summary").bulk(command.summary);
        reply.field("group").bulk(command.family);
    }
    Ok(())
}

fn list(call: &mut Call) -> Result {
    let mut commands: Vec<_> = table::all().iter().collect();
    match call.args[2..] {
        [] => {}
        [word, kind, value] if is(word, "FILTERBY") => match &*upper(kind) {
            b"PATTERN" => commands.retain(|command| {
                glob::matches(&value.to_ascii_lowercase(), command.name.as_bytes())
            }),
            b"ACLCAT" => commands.retain(|command| {
                categories(command).iter().any(|category| is(value, &category[1..]))
            }),
            b"MODULE" => commands.clear(),
            _ => return Err(Error::SYNTAX),
        },
        _ => return Err(Error::SYNTAX),
    }
    call.answer(|reply| reply.bulks(commands.iter().map(|command| command.name)))
}

fn keys(call: &mut Call) -> Result {
    let line = &call.args[2..];
    let command = table::find(line).map_err(|_| "ERR Invalid command specified")?;
    if matches!(command.keys, KeyPlaces::Fixed { first: 0, .. }) {
        return Err("ERR The command has no key arguments".into());
    } else if !command.accepts(line.len()) {
        return Err("ERR Invalid number of arguments specified for command".into());
    }
    let indexes = command.key_indexes(line).ok_or("ERR Invalid arguments specified for command")?;
    call.answer(|reply| reply.bulks(indexes.into_iter().map(|index| line[index])))
}
