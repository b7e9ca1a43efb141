//! The command line.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::engine::Config;
use crate::engine::config::{Reading, parse_memory};
use crate::front::listener::Address;
use crate::heap::Quantum;
use crate::insight::key_table::TtlFilter;
use crate::session::{Clock, TargetChoice};
use crate::target::{Bits, PROFILES, Profile};
use crate::value::Kind;

const EXAMPLES: &str = "\
Examples:
  keyglass dump.rdb                          explore a dump
  keyglass dump.rdb --target valkey-9.1      see it as another server would hold it
  keyglass --script fill.redis               run commands and print the replies
  keyglass --listen 6380                     watch your own application's keys take shape
  zcat dump.rdb.gz | keyglass keys -         one CSV row per key

Exit status: 0 done; 1 a command failed; 2 bad usage or unreadable input.";

/// Shows why Redis data takes the memory it does
#[derive(Debug, Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub session: SessionOptions,
    #[command(flatten)]
    pub model: ModelOptions,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print one row per key
    Keys(KeysOptions),
    /// Say where the memory goes
    Report(ReportOptions),
}

#[derive(Debug, Args)]
pub struct SessionOptions {
    /// An RDB file (plain, gzip, zstd or lz4), an AOF file or folder, or - for standard input
    pub source: Option<PathBuf>,
    /// Use a line-by-line prompt instead of the three panes
    #[arg(long, conflicts_with_all = ["script", "headless"])]
    pub plain: bool,
    /// Run commands from a file, or - for standard input, and print the replies
    #[arg(long, value_name = "FILE")]
    pub script: Option<PathBuf>,
    /// Also serve RESP, on a loopback port or a Unix socket
    #[arg(long, value_name = "PORT|PATH", value_parser = address)]
    pub listen: Option<Address>,
    /// Serve with no user interface, until interrupted
    #[arg(long, requires = "listen")]
    pub headless: bool,
    /// Serve TCP without a password
    #[arg(long, requires = "listen")]
    pub no_auth: bool,
    /// Replay this log at start and append every write to it
    #[arg(long, value_name = "FILE")]
    pub aof: Option<PathBuf>,
    /// Load every value now rather than on first touch
    #[arg(long)]
    pub load: bool,
    /// Fix the random seed
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// dark, light, high-contrast or a .tmTheme file
    #[arg(long, value_name = "NAME|FILE", default_value = "dark")]
    pub theme: PathBuf,
    /// Print replies as redis-cli --raw does
    #[arg(long, group = "output", help_heading = "Scripts")]
    pub raw: bool,
    /// Print one JSON value per command
    #[arg(long, group = "output", help_heading = "Scripts")]
    pub json: bool,
    /// Print only errors
    #[arg(long, group = "output", help_heading = "Scripts")]
    pub quiet: bool,
    /// Stop at the first error
    #[arg(long, help_heading = "Scripts")]
    pub bail: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Target")]
pub struct ModelOptions {
    /// The server to model [default: the source's own version, else redis-7.2]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(PROFILES.iter().map(|profile| profile.name)).try_map(|name| Profile::named(&name).ok_or("unknown")))]
    target: Option<&'static Profile>,
    /// The target's pointer width
    #[arg(long, value_parser = PossibleValuesParser::new(["32", "64"]).map(|bits| if bits == "32" { Bits::ThirtyTwo } else { Bits::SixtyFour }))]
    bits: Option<Bits>,
    /// The target's allocator quantum: 8 as Redis bundles it, 16 as in Debian's package
    #[arg(long, default_value = "8", value_parser = PossibleValuesParser::new(["8", "16"]).map(|bytes| if bytes == "8" { Quantum::Eight } else { Quantum::Sixteen }))]
    quantum: Quantum,
    /// A redis.conf
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One directive, over those of --config
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Stop the clock at this time [default: a dump's save time]
    #[arg(long, value_name = "UNIX_MS", value_parser = clap::value_parser!(i64).range(0..1 << 46))]
    now: Option<i64>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum KeysFormat {
    Csv,
    Jsonl,
}

#[derive(Debug, Args)]
pub struct KeysOptions {
    /// RDB files, AOF files or folders, or - for standard input
    #[arg(required = true, value_name = "SOURCE")]
    pub sources: Vec<PathBuf>,
    #[arg(long, default_value = "csv")]
    pub format: KeysFormat,
    /// Only keys that match this glob; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub pattern: Vec<std::ffi::OsString>,
    /// Only keys of these types
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', value_parser = PossibleValuesParser::new(Kind::ALL.map(Kind::name)).try_map(|name| Kind::named(name.as_bytes()).ok_or("unknown")))]
    pub kinds: Vec<Kind>,
    /// Only keys of these databases
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub db: Vec<usize>,
    /// Only keys whose MEMORY USAGE is at least this, such as 10kb
    #[arg(long, value_name = "BYTES", value_parser = size)]
    pub min_size: Option<u64>,
    /// Only keys whose MEMORY USAGE is at most this
    #[arg(long, value_name = "BYTES", value_parser = size)]
    pub max_size: Option<u64>,
    /// Only keys with a TTL, without one, or that had expired by the save time
    #[arg(long, value_parser = PossibleValuesParser::new(["with", "without", "expired"]).map(ttl_filter))]
    pub ttl: Option<TtlFilter>,
    #[command(flatten)]
    pub model: ModelOptions,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
}

#[derive(Debug, Args)]
pub struct ReportOptions {
    /// An RDB file, an AOF file or folder, or - for standard input
    pub source: PathBuf,
    #[arg(long, default_value = "text")]
    pub format: ReportFormat,
    #[command(flatten)]
    pub model: ModelOptions,
}

fn address(text: &str) -> Result<Address, &'static str> {
    match text.parse() {
        Ok(port) => Ok(Address::Port(port)),
        Err(_) if text.bytes().all(|byte| byte.is_ascii_digit()) => {
            Err("a port is a number up to 65535")
        }
        Err(_) if text.contains(':') && !text.contains('/') => {
            Err("give only the port: TCP is served on 127.0.0.1 alone")
        }
        Err(_) => Ok(Address::Path(text.into())),
    }
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_memory(text.as_bytes()).ok_or("give bytes, or a whole number with kb, mb or gb")
}

fn ttl_filter(name: String) -> TtlFilter {
    match &name[..] {
        "with" => TtlFilter::With,
        "without" => TtlFilter::Without,
        _ => TtlFilter::Expired,
    }
}

impl ModelOptions {
    pub fn choice(&self) -> TargetChoice {
        TargetChoice {
            profile: self.target,
            bits: self.bits,
            quantum: self.quantum,
            clock: self.now.map(Clock::stopped_at_ms),
        }
    }

    pub fn configure(&self) -> Result<(Config, Reading)> {
        let (mut config, mut reading) = (Config::default(), Reading::default());
        self.config.iter().try_for_each(|path| config.read_file(path, &mut reading))?;
        // A production server's password is not one to serve with, or to show.
        config.password.clear();
        for directive in &self.set {
            let (name, value) = directive
                .split_once(['=', ' '])
                .with_context(|| format!("--set {directive}: give it as NAME=VALUE"))?;
            config.read_directive(
                name.as_bytes(),
                value.trim().as_bytes(),
                "--set",
                &mut reading,
            )?;
        }
        Ok((config, reading))
    }
}
