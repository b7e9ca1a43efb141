//! The one table of commands, which feeds dispatch, arity errors, `COMMAND`, hints, completion
//! and help.
//!
//! A command's syntax is written in a small grammar: `name` is a value, `WORD` a keyword,
//! `[a|b]` an optional choice, `<a|b>` a required one, and `...` repeats its bracket.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use super::call::Call;
use super::commands::{FAMILIES, out_of_scope};
use super::{Error, Result};
use crate::encoding::number::parse_int;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(u16);

impl Flags {
    pub const NONE: Self = Self(0);
    pub const WRITE: Self = Self(1);
    pub const READONLY: Self = Self(1 << 1);
    /// Refused when memory is full.
    pub const DENY_OOM: Self = Self(1 << 2);
    pub const ADMIN: Self = Self(1 << 3);
    pub const BLOCKING: Self = Self(1 << 4);
    pub const SKIP_SLOWLOG: Self = Self(1 << 5);
    pub const FAST: Self = Self(1 << 6);
    pub const NO_AUTH: Self = Self(1 << 7);
    pub const NO_MULTI: Self = Self(1 << 8);
    /// Runs at once even between `MULTI` and `EXEC`.
    pub const NOT_QUEUED: Self = Self(1 << 9);
    /// The names that `COMMAND` gives, in the order of the bits.
    const NAMES: [&'static str; 9] = [
        "write",
        "readonly",
        "denyoom",
        "admin",
        "blocking",
        "skip_slowlog",
        "fast",
        "no_auth",
        "no_multi",
    ];

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        Self::NAMES
            .into_iter()
            .enumerate()
            .filter(move |(bit, _)| self.0 & 1 << bit != 0)
            .map(|(_, name)| name)
    }
}

/// Where a command's keys stand among its arguments. It is read from the syntax.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyPlaces {
    /// `last` counts from the end if negative. All three are 0 for a command with no keys.
    Fixed { first: usize, last: isize, step: usize },
    /// After a count, and perhaps after a destination before that.
    Counted { count_at: usize, has_destination: bool },
    /// The first half of what follows `STREAMS`.
    Streams,
    /// The first argument, and whatever follows `STORE`.
    Sorted,
}

/// Whether a word of a syntax stands for a key.
pub fn is_key_word(word: &str) -> bool {
    matches!(word, "key" | "key1" | "key2" | "newkey" | "source" | "destination")
}

impl KeyPlaces {
    fn read(syntax: &str, first_argument: usize) -> Self {
        let words: Vec<_> = syntax.split(' ').collect();
        let Some(first) = words.iter().position(|word| is_key_word(word)) else {
            return Self::Fixed { first: 0, last: 0, step: 0 };
        };
        if words.contains(&"STREAMS") {
            return Self::Streams;
        } else if words.contains(&"[BY") {
            return Self::Sorted;
        } else if let Some(count) = words.iter().position(|word| *word == "numkeys") {
            return Self::Counted {
                count_at: first_argument + count,
                has_destination: first < count,
            };
        }
        // A choice such as <AND|OR> is one word here and one argument.
        let (listed, first) =
            (words.iter().filter(|word| is_key_word(word)).count(), first_argument + first);
        match words.iter().position(|word| *word == "[key") {
            Some(repeat) => {
                let step =
                    words[repeat..].iter().position(|word| *word == "...]").expect("a repeat ends");
                Self::Fixed { first, last: (repeat + step) as isize - words.len() as isize, step }
            }
            None => Self::Fixed { first, last: (first + listed - 1) as isize, step: 1 },
        }
    }
}

#[derive(Clone, Copy)]
pub struct Command {
    /// Lower case. A subcommand is `container|name`.
    pub name: &'static str,
    /// The number of words, name included, or its negative for "at least".
    pub arity: i32,
    pub flags: Flags,
    pub syntax: &'static str,
    pub summary: &'static str,
    pub family: &'static str,
    pub keys: KeyPlaces,
    pub has_subcommands: bool,
    pub(super) run: fn(&mut Call) -> Result,
    pub(super) index: usize,
}

/// One row of a family's table. The other fields are filled in when the table is built.
pub(super) const fn command(
    name: &'static str,
    arity: i32,
    flags: Flags,
    run: fn(&mut Call) -> Result,
    syntax: &'static str,
    summary: &'static str,
) -> Command {
    Command {
        name,
        arity,
        flags,
        syntax,
        summary,
        family: "",
        keys: KeyPlaces::Streams,
        run,
        index: 0,
        has_subcommands: false,
    }
}

impl Command {
    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.0 & flags.0 != 0
    }

    #[inline]
    pub fn accepts(&self, words: usize) -> bool {
        if self.arity < 0 {
            words >= self.arity.unsigned_abs() as usize
        } else {
            words == self.arity as usize
        }
    }

    /// The name as it is typed, in capitals.
    pub fn title(&self) -> String {
        self.name.replace('|', " ").to_uppercase()
    }

    pub fn is_subcommand(&self) -> bool {
        self.name.contains('|')
    }

    pub fn subcommands(&self) -> impl Iterator<Item = &'static Self> + use<> {
        let has_subcommands = self.has_subcommands;
        all()[self.index + 1..]
            .iter()
            .take_while(move |other| has_subcommands && other.is_subcommand())
    }

    /// The indexes of the keys in `args`, or `None` if a count among them is wrong.
    pub fn key_indexes(&self, args: &[&[u8]]) -> Option<Vec<usize>> {
        let after = |word: &[u8]| {
            args.iter().position(|arg| arg.eq_ignore_ascii_case(word)).map(|at| at + 1)
        };
        let within =
            |span: Range<usize>| (!span.is_empty() && span.end <= args.len()).then_some(span);
        Some(match self.keys {
            KeyPlaces::Fixed { first: 0, .. } => Vec::new(),
            KeyPlaces::Fixed { first, last, step } => {
                let last =
                    if last < 0 { args.len().checked_add_signed(last)? } else { last as usize };
                (first..args.len().min(last + 1)).step_by(step).collect()
            }
            KeyPlaces::Counted { count_at, has_destination } => {
                let count = usize::try_from(parse_int(args.get(count_at)?)?).ok()?;
                has_destination
                    .then_some(1)
                    .into_iter()
                    .chain(within(count_at + 1..count_at + 1 + count)?)
                    .collect()
            }
            KeyPlaces::Streams => after(b"STREAMS")
                .and_then(|first| within(first..first + (args.len() - first) / 2))?
                .collect(),
            KeyPlaces::Sorted => {
                let stored = (2..args.len() - 1)
                    .rfind(|at| self.has(Flags::WRITE) && args[*at].eq_ignore_ascii_case(b"STORE"));
                [1].into_iter()
                    .chain(stored.map(|at| at + 1))
                    .filter(|at| *at < args.len())
                    .collect()
            }
        })
    }
}

struct Table {
    commands: Vec<Command>,
    by_name: HashMap<u128, usize, foldhash::fast::FixedState>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let rows: Vec<_> = FAMILIES
        .iter()
        .flat_map(|(family, rows)| rows.iter().map(|row| Command { family, ..*row }))
        .collect();
    let complete = |(index, row): (usize, &Command)| Command {
        index,
        keys: KeyPlaces::read(row.syntax, 1 + usize::from(row.is_subcommand())),
        has_subcommands: rows
            .get(index + 1)
            .is_some_and(|next| next.is_subcommand() && !row.is_subcommand()),
        ..*row
    };
    let commands: Vec<_> = rows.iter().enumerate().map(complete).collect();
    let top_level = commands.iter().filter(|command| !command.is_subcommand());
    Table {
        by_name: top_level
            .map(|command| (folded(command.name.as_bytes()).expect("a name fits"), command.index))
            .collect(),
        commands,
    }
});

/// A name in lower case as one number, so that a lookup is one hash and one comparison.
#[inline]
fn folded(name: &[u8]) -> Option<u128> {
    (name.len() <= 16 && name.first() != Some(&0)).then(|| {
        name.iter().fold(0, |folded, byte| folded << 8 | u128::from(byte.to_ascii_lowercase()))
    })
}

/// Every command, each container followed by its subcommands.
pub fn all() -> &'static [Command] {
    &TABLE.commands
}

/// A command by its first word alone.
#[inline]
pub fn named(name: &[u8]) -> Option<&'static Command> {
    let table = &*TABLE;
    table.by_name.get(&folded(name)?).map(|index| &table.commands[*index])
}

/// The command or subcommand that `args` start with.
#[inline]
pub fn find(args: &[&[u8]]) -> Result<&'static Command> {
    let command = named(args[0]).ok_or_else(|| unknown(args))?;
    let Some(word) = args.get(1).filter(|_| command.has_subcommands) else { return Ok(command) };
    command
        .subcommands()
        .find(|other| other.name.as_bytes()[command.name.len() + 1..].eq_ignore_ascii_case(word))
        .ok_or_else(|| {
            let hint = format!("'. Try {} HELP.", command.title());
            out_of_scope::explain(args).unwrap_or_else(|| {
                Error::quoting(&[b"ERR unknown subcommand '", abridged(word, 0), hint.as_bytes()])
            })
        })
}

/// Errors quote at most this many bytes of what was sent.
const MAX_QUOTED: usize = 128;

fn abridged(word: &[u8], used: usize) -> &[u8] {
    &word[..word.len().min(MAX_QUOTED - used)]
}

#[cold]
fn unknown(args: &[&[u8]]) -> Error {
    let mut quoted = Vec::new();
    for arg in &args[1..] {
        if quoted.len() < MAX_QUOTED {
            quoted
                .extend_from_slice(&Error::quoting(&[b"'", abridged(arg, quoted.len()), b"' "]).0);
        }
    }
    out_of_scope::explain(args).unwrap_or_else(|| {
        Error::quoting(&[
            b"ERR unknown command '",
            abridged(args[0], 0),
            b"', with args beginning with: ",
            &quoted,
        ])
    })
}

/// Whether an argument is a password, or a user name beside one, and so must not be kept.
pub fn is_secret(args: &[&[u8]], index: usize) -> bool {
    let is = |at: usize, word: &str| args[at].eq_ignore_ascii_case(word.as_bytes());
    let follows =
        |word: &str, reach: usize| (index.saturating_sub(reach)..index).any(|at| is(at, word));
    index > 0
        && (is(0, "auth")
            || is(0, "acl")
            || ((is(0, "hello") || is(0, "migrate"))
                && (follows("auth", 2) || follows("auth2", 2)))
            || (is(0, "config")
                && is(1, "set")
                && ["requirepass", "masterauth", "primaryauth", "tls-key-file-pass"]
                    .iter()
                    .any(|name| follows(name, 1))))
}
