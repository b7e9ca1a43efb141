//! The dot-commands, which only the console can run.

use std::ffi::OsStr;
use std::fs::File;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::repeat::PLACEHOLDERS;
use super::{Outcome, Output, Session, Sink, fail};
use crate::encoding::number::parse_int;
use crate::engine::keyspace::Loading;
use crate::engine::table;
use crate::insight::gauges::Gauges;
use crate::insight::ledger::Ledger;
use crate::insight::structure::{Look, Structure};
use crate::insight::units::{bytes, counted};
use crate::insight::{events, ranking, text};
use crate::resp::{displayable, word};
use crate::source::name_of;
use crate::target::{PROFILES, Profile, Target};
use crate::value::Kind;

type Run = fn(&mut Session, &[&[u8]], &mut dyn Sink) -> Result<Outcome>;

pub struct DotCommand {
    pub name: &'static str,
    pub syntax: &'static str,
    pub summary: &'static str,
    arguments: RangeInclusive<usize>,
    run: Run,
}

const fn dot(
    name: &'static str,
    arguments: RangeInclusive<usize>,
    run: Run,
    syntax: &'static str,
    summary: &'static str,
) -> DotCommand {
    DotCommand { name, syntax, summary, arguments, run }
}

#[rustfmt::skip]
pub const DOT_COMMANDS: &[DotCommand] = &[
    dot(".open", 1..=1, open, "file", "Replace the data with a dump or an append-only file"),
    dot(".save", 1..=1, save, "file", "Write a dump that the target loads"),
    dot(".load", 0..=0, load, "", "Load every value that is still in the dump"),
    dot(".read", 1..=1, read, "file", "Run a script"),
    dot(".target", 0..=1, target, "[target]", "Show the target, or reprice and re-encode for another"),
    dot(".show", 1..=1, show, "key", "Show a value's structure"),
    dot(".top", 0..=1, top, "[count]", "List the largest keys"),
    dot(".memory", 0..=0, memory, "", "Show where the bytes go"),
    dot(".events", 0..=0, list_events, "", "List the latest encoding conversions"),
    dot(".repeat", 2..=usize::MAX, Session::repeat, "count command [argument ...]", "Run a command many times, with {i} for the round"),
    dot(".clock", 0..=1, clock, "[stop|run]", "Show, stop or run the clock"),
    dot(".advance", 1..=1, advance, "duration", "Move the clock on by, say, 90s, 15m or 2d"),
    dot(".help", 0..=2, help, "[command]", "List the commands, or describe one"),
    dot(".quit", 0..=0, |_, _, _| Ok(Outcome::Quit), "", "Leave"),
];

/// Deeper than this, a script is surely reading itself.
const MAX_SCRIPT_DEPTH: usize = 16;

pub(super) fn named(name: &[u8]) -> Option<&'static DotCommand> {
    DOT_COMMANDS.iter().find(|command| command.name.as_bytes().eq_ignore_ascii_case(name))
}

impl Session {
    pub(super) fn run_dot(&mut self, args: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
        self.core.set_clock(self.core.clock);
        let outcome = match named(args[0]) {
            None => {
                Err(anyhow!("unknown dot-command {:.40}; .help lists them", displayable(args[0])))
            }
            Some(command) if !command.arguments.contains(&(args.len() - 1)) => {
                Err(anyhow!("usage: {} {}", command.name, command.syntax))
            }
            Some(command) => (command.run)(self, &args[1..], sink),
        };
        self.core.engine.serve_ready();
        Ok(outcome.unwrap_or_else(|error| fail(format!("{error:#}").trim_end().to_owned(), sink)))
    }

    /// One line on what is open.
    pub fn overview(&self) -> String {
        let keyspace = &self.core.engine.keyspace;
        let origin = match &self.opened {
            _ if keyspace.target().is_stand_in => " (the nearest)",
            Some(opened) if opened.chose_target => " (from the dump)",
            _ => "",
        };
        format!("{}{origin} · {}", keyspace.target(), counted(keyspace.total_keys() as u64, "key"))
    }
}

fn say(text: &str, sink: &mut dyn Sink) -> Result<Outcome> {
    sink.emit(Output::Text(text));
    Ok(Outcome::Done)
}

fn path(arg: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(arg))
}

fn open(session: &mut Session, args: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    ensure!(
        !session.core.is_logging(),
        "the log of --aof would no longer match the data; start again with this source and a new log"
    );
    ensure!(args[0] != b"-", "standard input can be opened only from the command line");
    session.open(path(args[0]), Loading::OnFirstTouch, sink)?;
    say(
        &format!("{} · {} · {}", name_of(path(args[0])), session.overview(), session.core.clock),
        sink,
    )
}

fn save(session: &mut Session, args: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    let (engine, path) = (&mut session.core.engine, path(args[0]));
    let size = engine.server.save(&engine.keyspace, path)?;
    let (keys, target) = (
        counted(engine.keyspace.total_keys() as u64, "key"),
        engine.keyspace.target().profile.name,
    );
    let note = if engine.keyspace.holds(Kind::Bloom) {
        "\nIt holds Bloom filters, so only keyglass reads it: a server refuses the file."
    } else {
        ""
    };
    say(&format!("Saved {keys} to {} for {target} ({}){note}", name_of(path), bytes(size)), sink)
}

fn load(session: &mut Session, _: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    let engine = &mut session.core.engine;
    engine.keyspace.load_all(&engine.server.progress)?;
    say("Every value is loaded", sink)
}

fn read(session: &mut Session, args: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    let (path, name) = (path(args[0]), name_of(path(args[0])));
    ensure!(
        session.script_depth < MAX_SCRIPT_DEPTH,
        "scripts read each other more than {MAX_SCRIPT_DEPTH} deep"
    );
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    session.core.engine.server.files.protect(path);
    session.script_depth += 1;
    let outcome = session.run_script(&name, file, false, sink);
    session.script_depth -= 1;
    match outcome? {
        outcome if outcome.has_quit => Ok(Outcome::Quit),
        outcome if outcome.failures > 0 => {
            bail!("{} of {name} failed", counted(outcome.failures, "line"))
        }
        _ => Ok(Outcome::Done),
    }
}

fn target(session: &mut Session, args: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    let engine = &mut session.core.engine;
    if let Some(name) = args.first().map(|name| displayable(name)) {
        let names = PROFILES.each_ref().map(|profile| profile.name).join(", ");
        let (profile, old) = (
            Profile::named(&name)
                .with_context(|| format!("no target is called {name}; there are {names}"))?,
            engine.keyspace.target(),
        );
        engine.keyspace.retarget(
            engine.rules_for(Target::new(profile, old.bits(), old.quantum)?),
            &engine.server.progress,
        )?;
        session.opened.iter_mut().for_each(|opened| opened.chose_target = false);
    }
    let dataset = bytes(engine.keyspace.dataset_bytes());
    say(&format!("{} · {dataset}", session.overview()), sink)
}

fn show(session: &mut Session, args: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    let look = Look {
        key: (session.db(), args[0].into()),
        node: None,
        items: 0..20,
        loads_any_size: true,
    };
    let structure = Structure::of(&mut session.core.engine.keyspace, &look)?
        .with_context(|| format!("there is no key {}", word(args[0])))?;
    session.last_key = Some(look.key);
    say(&text::structure(&structure), sink)
}

fn top(session: &mut Session, args: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    let count = args
        .first()
        .map_or(Some(10), |count| usize::try_from(parse_int(count)?).ok())
        .context("the count must be a whole number")?;
    let engine = &session.core.engine;
    say(
        &text::top(
            &ranking::top(&engine.keyspace, count),
            engine.keyspace.now,
            &engine.server.config.big_keys,
        ),
        sink,
    )
}

fn memory(session: &mut Session, _: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    let engine = &session.core.engine;
    say(
        &format!(
            "{}\n{}",
            text::ledger(&Ledger::of(engine)?, engine.keyspace.target()),
            text::gauges(&Gauges::read(engine))
        ),
        sink,
    )
}

fn list_events(session: &mut Session, _: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    let lines: Vec<_> =
        session.core.engine.keyspace.observers.events.iter().map(events::describe).collect();
    say(
        &if lines.is_empty() {
            "No value has changed its encoding yet".into()
        } else {
            lines.join("\n")
        },
        sink,
    )
}

fn clock(session: &mut Session, args: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    let clock = session.core.clock;
    session.core.set_clock(match args.first().map(|word| word.to_ascii_lowercase()).as_deref() {
        None => clock,
        Some(b"stop") => clock.stopped(),
        Some(b"run") => clock.started(),
        Some(_) => bail!("usage: .clock [stop|run]"),
    });
    say(&session.core.clock.to_string(), sink)
}

fn advance(session: &mut Session, args: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    /// Keeps the time well within 64 bits of microseconds.
    const MAX_SECONDS: f64 = 1000.0 * 365.0 * 86_400.0;
    let text = displayable(args[0]).to_ascii_lowercase();
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0)];
    let seconds = units
        .into_iter()
        .find_map(|(unit, scale)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * scale));
    let seconds = seconds
        .filter(|seconds| (0.0..MAX_SECONDS).contains(seconds))
        .context("give a duration such as 500ms, 90s, 15m, 2h or 7d")?;
    session.core.set_clock(session.core.clock.advanced((seconds * 1e6).round() as i64));
    session.core.engine.keyspace.sweep_all();
    say(&session.core.clock.to_string(), sink)
}

fn help(_: &mut Session, args: &[&[u8]], sink: &mut dyn Sink) -> Result<Outcome> {
    let usage = |title: &str, syntax: &str, summary: &str| {
        format!("{}\n  {summary}", format!("{title} {syntax}").trim_end())
    };
    let Some(topic) = args.first() else {
        let mut families: Vec<_> = table::all().iter().map(|command| command.family).collect();
        families.dedup();
        let lines: Vec<_> = DOT_COMMANDS
            .iter()
            .map(|command| format!("{:<9}{}", command.name, command.summary))
            .collect();
        return say(
            &format!(
                "{}\nAnything else is a Redis command. .help also takes a command, or one of:\n{}",
                lines.join("\n"),
                families.join(" ")
            ),
            sink,
        );
    };
    let family: Vec<_> = table::all()
        .iter()
        .filter(|command| command.family.as_bytes() == *topic && !command.is_subcommand())
        .collect();
    let text = match (
        named(topic).or(named(&[b".", *topic].concat()).filter(|_| table::named(topic).is_none())),
        table::find(args),
    ) {
        (Some(command), _) if command.name == ".repeat" => {
            format!("{}\n{PLACEHOLDERS}", usage(command.name, command.syntax, command.summary))
        }
        (Some(command), _) => usage(command.name, command.syntax, command.summary),
        (None, found) => {
            let commands: Vec<_> = found
                .iter()
                .flat_map(|command| [*command].into_iter().chain(command.subcommands()))
                .collect();
            ensure!(
                !commands.is_empty() || !family.is_empty(),
                "there is no command or family called {}",
                word(topic)
            );
            let names = (!family.is_empty()).then(|| {
                format!(
                    "{}: {}",
                    displayable(topic),
                    family.iter().map(|command| command.title()).collect::<Vec<_>>().join(" ")
                )
            });
            commands
                .iter()
                .map(|command| usage(&command.title(), command.syntax, command.summary))
                .chain(names)
                .collect::<Vec<_>>()
                .join("\n")
        }
    };
    say(&text, sink)
}
