//! Random command sequences, from the syntax in the command table.

use fastrand::Rng;
use keyglass::engine::table::{self, Command, Flags, is_key_word};
use keyglass::session::assist::syntax_parts;

use crate::support::{Ours, Peer, Words, words};

/// Commands that stay or go together when a sequence is shrunk.
pub type Step = Vec<Words>;

const FAMILIES: [&str; 8] =
    ["string", "bitmap", "list", "hash", "set", "sorted-set", "hyperloglog", "stream"];
const OTHERS: [&str; 8] =
    ["dbsize", "swapdb", "flushdb", "select", "ping", "echo", "memory|usage", "command|getkeys"];
const TINY_LIMITS: &str = "hash-max-listpack-entries 3 hash-max-listpack-value 8 set-max-intset-entries 4 set-max-listpack-entries 3 \
    set-max-listpack-value 8 zset-max-listpack-entries 3 zset-max-listpack-value 8 list-max-listpack-size 3 stream-node-max-entries 3 hll-sparse-max-bytes 40";
const DEFAULT_LIMITS: &str = "hash-max-listpack-entries 512 hash-max-listpack-value 64 set-max-intset-entries 512 set-max-listpack-entries 128 \
    set-max-listpack-value 64 zset-max-listpack-entries 128 zset-max-listpack-value 64 list-max-listpack-size -2 stream-node-max-entries 100 hll-sparse-max-bytes 3000";
const JUNK: &str = "'' x -1 0 1 2 1.5 nan inf 1e999 007 +1 -0 ' 1' 9223372036854775807 -9223372036854775808 9223372036854775808 ( [ - + NX COUNT LIMIT";

pub struct Generator {
    rng: Rng,
    commands: Vec<&'static Command>,
    payloads: Vec<Vec<u8>>,
    family: &'static str,
    /// Rises, so that most new stream IDs are acceptable and no two TTLs are near each other.
    tick: u64,
}

impl Generator {
    /// `with_field_ttls` is for comparing with a server that has them.
    pub fn new(with_field_ttls: bool) -> Self {
        let is_compared = |command: &&Command| {
            let is_data = FAMILIES.contains(&command.family)
                || ["generic", "transactions"].contains(&command.family)
                || OTHERS.contains(&command.name);
            is_data
                && !command.name.ends_with("|help")
                && command.name != "pfselftest"
                && (with_field_ttls || !command.syntax.contains("numfields"))
        };
        let mut ours = Ours::new("redis-7.2");
        let fills = [
            "SET k 5",
            "RPUSH k a 1",
            "SADD k 1 2 3 4 5",
            "SADD k a b",
            "ZADD k 1.5 a 2 b 3 c 4 d",
            "HSET k f v",
            "XADD k 1-1 f v",
        ];
        let payloads = fills
            .map(|fill| {
                ours.pipeline(&["DEL k", fill, "DUMP k"].map(words))[2].as_bytes().unwrap().to_vec()
            })
            .into();
        Self {
            rng: Rng::with_seed(0),
            commands: table::all().iter().filter(is_compared).collect(),
            payloads,
            family: "",
            tick: 0,
        }
    }

    /// Each sequence dwells on one family, so that its values grow deep enough to be interesting.
    pub fn sequence(&mut self, seed: u64, len: usize) -> Vec<Step> {
        (self.rng, self.tick) = (Rng::with_seed(seed), 0);
        let (favourite, limits) = (
            FAMILIES[seed as usize % FAMILIES.len()],
            if self.rng.bool() { TINY_LIMITS } else { DEFAULT_LIMITS },
        );
        let setup = [
            "RESET",
            "FLUSHALL",
            &format!("CONFIG SET {limits}"),
            &format!("HELLO {}", self.rng.u8(2..=3)),
        ];
        let mut steps = vec![setup.map(words).into()];
        while steps.len() <= len {
            let (command, roll) =
                (self.commands[self.rng.usize(..self.commands.len())], self.rng.u8(..100));
            let adds = command.name.ends_with("add")
                || ["hset", "rpush", "xgroup|create", "xreadgroup", "set"].contains(&command.name);
            let chance = match command.name {
                "flushdb" | "swapdb" | "select" | "multi" | "xgroup|destroy" | "xsetid" => 1,
                _ if command.family == favourite => [20, 100][usize::from(adds)],
                _ => [2, 10][usize::from(adds)],
            };
            if roll < chance {
                self.family =
                    if FAMILIES.contains(&command.family) { command.family } else { favourite };
                steps.push(self.step(command));
            }
        }
        steps.push(["DISCARD", "DEBUG DIGEST", "DEBUG RELOAD", "DEBUG DIGEST"].map(words).into());
        steps
    }

    fn step(&mut self, command: &'static Command) -> Step {
        let mut args = words(&command.title());
        let name_len = args.len();
        self.expand(command.syntax, &mut args);
        self.count_lists(command, &mut args);
        if self.rng.u8(..8) == 0 {
            self.damage(command, &mut args, name_len);
        }
        let has = |word: &str| args.iter().any(|arg| arg == word.as_bytes());
        let keys: Words = command
            .key_indexes(&args.iter().map(Vec::as_slice).collect::<Vec<_>>())
            .into_iter()
            .flatten()
            .map(|index| args[index].clone())
            .collect();
        let on_keys = |name: &str| [words(name), keys.clone()].concat();
        if (command.name.contains("lex") || has("BYLEX"))
            && let Some(key) = keys.last()
        {
            // A range of names means something only among equal scores.
            let level = [
                words("ZUNIONSTORE"),
                vec![key.clone(), b"1".to_vec(), key.clone()],
                words("WEIGHTS 0 AGGREGATE MAX"),
            ]
            .concat();
            return vec![level, args];
        } else if command.name == "spop" || (command.name == "sort" && has("BY") && has("ALPHA")) {
            // What is left depends on chance, or on how ties fell.
            return vec![args.clone(), on_keys("DEL none")];
        } else if command.name == "multi" {
            let inner = [self.commands[self.rng.usize(..self.commands.len())]]
                .into_iter()
                .filter(|inner| !inner.has(Flags::BLOCKING) && inner.name != "multi");
            return [
                vec![words("MULTI")],
                inner.flat_map(|inner| self.step(inner)).collect(),
                vec![words("EXEC")],
            ]
            .concat();
        }
        let mut step = if command.has(Flags::BLOCKING) {
            vec![words("MULTI"), args, words("EXEC")]
        } else {
            vec![args]
        };
        for key in keys.iter().take(2).filter(|_| command.has(Flags::WRITE)) {
            step.extend(
                ["OBJECT ENCODING", "MEMORY USAGE"]
                    .map(|probe| [words(probe), vec![key.clone()]].concat()),
            );
        }
        step
    }

    fn expand(&mut self, syntax: &str, args: &mut Words) {
        for part in syntax_parts(syntax, ' ') {
            let Some(inner) = part.strip_prefix(['[', '<']).map(|inner| &inner[..inner.len() - 1])
            else {
                args.push(self.value(part));
                continue;
            };
            let (inner, times) = match inner.strip_suffix(" ...") {
                Some(inner) => (inner, [0, 0, 1, 1, 2, 5][self.rng.usize(..6)]),
                None => (inner, usize::from(part.starts_with('<') || self.rng.u8(..5) < 2)),
            };
            for _ in 0..times {
                let choices = syntax_parts(inner, '|');
                let choice = choices[self.rng.usize(..choices.len())];
                self.expand(choice, args);
            }
        }
    }

    /// Makes the counts and paired lists that the grammar cannot express agree.
    fn count_lists(&mut self, command: &Command, args: &mut Words) {
        let is_key = |arg: &&Vec<u8>| arg.starts_with(b"k:");
        let keys = args
            .iter()
            .skip_while(|arg| *arg != b"numkeys" && *arg != b"STREAMS")
            .filter(is_key)
            .count();
        for (marker, count) in [
            ("numkeys", keys),
            (
                "numfields",
                args.iter().skip_while(|arg| *arg != b"numfields").count().saturating_sub(1),
            ),
        ] {
            args.iter_mut()
                .filter(|arg| *arg == marker.as_bytes())
                .for_each(|arg| *arg = count.to_string().into_bytes());
        }
        if let Some(at) = args.iter().position(|arg| arg == b"STREAMS") {
            let last = args[args.len() - 1].clone();
            args.resize(at + 1 + 2 * keys, last);
        } else if let Some(at) = args.iter().position(|arg| arg == b"WEIGHTS") {
            let given =
                args[at + 1..].iter().take_while(|arg| !arg[0].is_ascii_uppercase()).count();
            let weights: Words = (0..keys).map(|_| self.value("weight")).collect();
            args.splice(at + 1..at + 1 + given, weights);
        } else if let Some(at) = args.iter().position(|arg| arg == b"from") {
            let kind = if args.contains(&b"BYSCORE".to_vec()) {
                "min"
            } else if args.contains(&b"BYLEX".to_vec()) {
                "first"
            } else {
                "start"
            };
            (args[at], args[at + 1]) = (self.value(kind), self.value(kind));
        } else if command.name == "command|getkeys" {
            let inner = self.commands[self.rng.usize(..self.commands.len())];
            let mut line = words(&inner.title());
            self.expand(inner.syntax, &mut line);
            if inner.name != command.name {
                self.count_lists(inner, &mut line);
            }
            args.splice(2.., line);
        }
    }

    fn damage(&mut self, command: &Command, args: &mut Words, name_len: usize) {
        let (at, junk) = (self.rng.usize(name_len..=args.len()), self.pick(JUNK));
        match self.rng.u8(..4) {
            0 if at < args.len() => _ = args.remove(at),
            1 if at < args.len() => args.push(args[at].clone()),
            2 | 3 if at < args.len() => args[at] = junk,
            _ => args.insert(at, junk),
        }
        let number = |arg: &[u8]| std::str::from_utf8(arg).ok()?.parse::<i64>().ok();
        let is_timed =
            ["seconds", "ttl-ms", "min-idle"].iter().any(|word| command.syntax.contains(word));
        let is_sized = command.syntax.contains("offset") || command.name.contains("rand");
        for arg in &mut args[name_len..] {
            // A short time would make the outcome depend on speed, and a huge size takes too long.
            match number(arg) {
                Some(1..1_000_000) if is_timed => *arg = self.value("milliseconds"),
                Some(number) if is_sized && (100_000..1 << 40).contains(&number.unsigned_abs()) => {
                    *arg = b"3".to_vec()
                }
                _ if command.name == "xadd" && arg == b"*" => *arg = b"5-*".to_vec(),
                _ => {}
            }
        }
    }

    fn pick(&mut self, choices: &str) -> Vec<u8> {
        let mut choices = words(choices);
        choices.swap_remove(self.rng.usize(..choices.len()))
    }

    fn value(&mut self, name: &str) -> Vec<u8> {
        let (tick, roll) = (self.tick, self.rng.u8(..100));
        let text = match name {
            _ if is_key_word(name) => {
                let family =
                    if roll < 8 { FAMILIES[self.rng.usize(..FAMILIES.len())] } else { self.family };
                format!("k:{family}:{}", [0, 0, 0, 1, 1, 2][self.rng.usize(..6)])
            }
            "value" | "element" | "member" | "field" | "pivot" | "message" => match roll {
                0..45 => return self.pick("a b c d e f 1 2 3 4"),
                45..60 => self.rng.i32(-3..40).to_string(),
                60..70 => (self.rng.i64(..) >> self.rng.u32(..64)).to_string(),
                70..85 => {
                    return self.pick(
                        r#"'' 1.5 -0 007 3e2 10000 0.1 "\x00\xff" 'a b' abcdefgh abcdefghi"#,
                    );
                }
                85..98 => "xyz"
                    .chars()
                    .cycle()
                    .skip(roll.into())
                    .take([31, 32, 44, 45, 63, 64, 65, 130][self.rng.usize(..8)])
                    .collect(),
                _ => "w".repeat([250, 300, 3000, 4200, 9000][self.rng.usize(..5)]),
            },
            "score" | "weight" | "amount" if roll < 25 => {
                return self.pick("inf -inf +inf 0.1 -0.5 1e3 2.5e-9 1e20 -0 3.25 1.25e17 0x10");
            }
            "min" | "max" if roll < 50 => return self.pick("-inf +inf (1 (2 (5 (-inf 2.5 (0"),
            "first" | "last" => return self.pick("- + - + [a (a [c (d [1 [ [xyz"),
            "increment" | "decrement" | "integer" if roll < 30 => {
                (self.rng.i64(..) >> self.rng.u32(..64)).to_string()
            }
            "offset" if self.family == "bitmap" && roll < 70 => {
                format!("{}{}", if roll < 10 { "#" } else { "" }, self.rng.u32(..300))
            }
            "count" | "offset" if roll < 85 => self.rng.u8(..6).to_string(),
            "score" | "weight" | "amount" | "min" | "max" | "start" | "stop" | "index"
            | "count" | "offset" | "rank" | "increment" | "decrement" | "integer" => {
                self.rng.i32(-6..9).to_string()
            }
            "seconds" | "milliseconds" | "ttl-ms" | "min-idle"
                if roll < [15, 70][usize::from(matches!(name, "min-idle" | "ttl-ms"))] =>
            {
                "0".into()
            }
            "unix-seconds" | "unix-milliseconds" if roll < 10 => "1000".into(),
            "seconds" | "milliseconds" | "ttl-ms" | "min-idle" | "unix-seconds"
            | "unix-milliseconds" => {
                self.tick += 1;
                // Distinct by at least 1,000 seconds, in no order.
                let seconds = 1000 * (1000 + (tick * 7919) % 100_003)
                    + if name.starts_with("unix") { 4_000_000_000 } else { 0 };
                (if matches!(name, "seconds" | "unix-seconds") { seconds } else { seconds * 1000 })
                    .to_string()
            }
            "*" | "new-id" => {
                self.tick += u64::from(roll % 2);
                format!(
                    "{}-{}",
                    self.tick,
                    if roll < 60 { "*".into() } else { (roll % 3).to_string() }
                )
            }
            "id-or-new" if roll < 70 => ">".into(),
            "first-id" if roll < 50 => "-".into(),
            "last-id" if roll < 50 => "+".into(),
            "id" | "id-or-new" | "first-id" | "last-id" => {
                let (open, ms) = (
                    if name.ends_with("-id") && roll > 85 { "(" } else { "" },
                    if roll % 5 == 0 { 0 } else { self.rng.u64(..=tick) },
                );
                format!("{open}{ms}{}", ["", "-0", "-0", "-1"][self.rng.usize(..4)])
            }
            "payload" => return self.payloads[self.rng.usize(..self.payloads.len())].clone(),
            _ => return self.pick(choices_for(name)),
        };
        text.into_bytes()
    }
}

fn choices_for(name: &str) -> &str {
    match name {
        "bit" => "0 1",
        "type" => "u1 u8 i8 i5 u16 i64 u63 i32",
        "group" => "g g h",
        "consumer" => "c d",
        "db" => "0 0 1 16",
        "cursor" => "0",
        "pattern" => "* k:* *1 ? [a-c]* *[^0] x\\y*",
        "key-pattern" => "# nosort k:string:* k:hash:*->a k:hash:0->*",
        "type-name" => "string list ZSET none",
        "timeout" | "block-ms" => "0 1",
        "idle-seconds" | "frequency" => "0 5",
        keyword => keyword,
    }
}
