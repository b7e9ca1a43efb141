//! `INFO`. Its `used_memory` figures are the target's, modelled; its RSS and allocator figures
//! are this process's, measured.

use std::fmt::{Display, Write};

use super::prelude::*;
use crate::engine::client::Origin;
use crate::engine::table;

pub const COMMANDS: &[Command] =
    &[command("info", -1, OTHER, info, "[section ...]", "Report on the server")];

/// The release whose replies this engine gives, whatever the target.
pub const VERSION: &str = "7.2.11";

struct Text(String);

impl Text {
    fn put(&mut self, name: &str, value: impl Display) {
        write!(self.0, "{name}:{value}\r\n").expect("a String takes any write");
    }

    fn put_bytes(&mut self, name: &str, bytes: u64) {
        self.put(name, bytes);
        let power = (bytes.max(1).ilog2() / 10).min(5);
        let human = if power == 0 {
            bytes.to_string()
        } else {
            format!("{:.2}", bytes as f64 / 1024f64.powi(power as i32))
        };
        self.put(
            &format!("{name}_human"),
            format_args!("{human}{}", ["B", "K", "M", "G", "T", "P"][power as usize]),
        );
    }
}

type Section = (&'static str, fn(&mut Call, &mut Text));

const SECTIONS: [Section; 10] = [
    ("Server", server),
    ("Clients", clients),
    ("Memory", memory),
    ("Persistence", persistence),
    ("Stats", stats),
    ("Replication", |_, text| {
        [("role", "master"), ("connected_slaves", "0")]
            .into_iter()
            .for_each(|(name, value)| text.put(name, value))
    }),
    ("Commandstats", commands),
    ("Errorstats", |call, text| {
        call.server.stats.errors.iter().for_each(|(code, count)| {
            text.put(&format!("errorstat_{}", code.escape_ascii()), format_args!("count={count}"))
        })
    }),
    ("Cluster", |_, text| text.put("cluster_enabled", 0)),
    ("Keyspace", keyspace),
];

fn info(call: &mut Call) -> Result {
    let (asked, mut text) = (&call.args[1..], Text(String::new()));
    let asks = |name: &str| asked.iter().any(|word| is(word, name));
    for (name, write) in SECTIONS {
        if asks(name)
            || asks("all")
            || asks("everything")
            || (name != "Commandstats" && (asked.is_empty() || asks("default")))
        {
            text.0 += &format!("{}# {name}\r\n", if text.0.is_empty() { "" } else { "\r\n" });
            write(call, &mut text);
        }
    }
    call.answer(|reply| reply.verbatim(text.0))
}

fn server(call: &mut Call, text: &mut Text) {
    let uptime =
        call.keys.context.stopwatch.read().saturating_sub(call.server.stats.started).as_secs();
    text.put("redis_version", VERSION);
    text.put("keyglass_version", env!("CARGO_PKG_VERSION"));
    text.put("keyglass_target", call.keys.target().profile.name);
    text.put("redis_mode", "standalone");
    text.put("os", std::env::consts::OS);
    text.put("arch_bits", call.keys.target().bits() as u8);
    text.put("process_id", std::process::id());
    text.put("tcp_port", call.server.port);
    text.put("server_time_usec", call.server.now_micros);
    text.put("uptime_in_seconds", uptime);
    text.put("uptime_in_days", uptime / 86_400);
}

fn clients(call: &mut Call, text: &mut Text) {
    let others = || call.server.clients.iter();
    text.put(
        "connected_clients",
        1 + others().filter(|client| client.origin != Origin::Console).count(),
    );
    text.put("maxclients", call.server.config.max_clients);
    text.put("blocked_clients", others().filter(|client| client.is_blocked()).count());
    text.put("clients_in_timeout_table", call.server.clients.timeouts.len());
    text.put("total_blocking_keys", call.keys.observers.waiting.len());
}

fn memory(call: &mut Call, text: &mut Text) {
    let (figures, eviction) = (super::memory::Figures::read(call), call.server.config.eviction);
    text.put_bytes("used_memory", figures.used);
    text.put_bytes("used_memory_rss", figures.heap.rss);
    text.put_bytes("used_memory_peak", figures.peak);
    text.put("used_memory_peak_perc", format_args!("{:.2}%", figures.peak_percent()));
    text.put("used_memory_overhead", figures.overhead);
    text.put("used_memory_startup", figures.startup);
    text.put("used_memory_dataset", figures.used - figures.overhead);
    text.put("used_memory_dataset_perc", format_args!("{:.2}%", figures.dataset_percent()));
    text.put("allocator_allocated", figures.heap.allocated);
    text.put("allocator_active", figures.heap.active);
    text.put("allocator_resident", figures.heap.resident);
    text.put_bytes("maxmemory", eviction.max_memory);
    text.put("maxmemory_policy", eviction.policy.name());
    for (name, (ratio, bytes)) in
        ["allocator_frag", "allocator_rss", "rss_overhead", "mem_fragmentation"]
            .into_iter()
            .zip(figures.gaps())
    {
        text.put(&format!("{name}_ratio"), format_args!("{ratio:.2}"));
        text.put(&format!("{name}_bytes"), bytes);
    }
    text.put("mem_not_counted_for_evict", 0);
    text.put("mem_allocator", "jemalloc");
    text.put("lazyfree_pending_objects", call.keys.disposal.pending());
    text.put("lazyfreed_objects", call.keys.disposal.freed());
}

fn persistence(call: &mut Call, text: &mut Text) {
    let files = &call.server.files;
    // Loading and saving finish before the next command runs.
    [
        "loading",
        "async_loading",
        "rdb_bgsave_in_progress",
        "aof_rewrite_in_progress",
        "aof_rewrite_scheduled",
    ]
    .into_iter()
    .for_each(|name| text.put(name, 0));
    text.put("rdb_changes_since_last_save", call.keys.changes - files.changes_saved);
    text.put("rdb_last_save_time", files.saved_at / 1000);
    text.put("rdb_saves", files.saves);
    text.put("aof_enabled", u8::from(call.keys.is_logging()));
}

fn stats(call: &mut Call, text: &mut Text) {
    let (stats, keys) = (&call.server.stats, call.keys.stats);
    text.put("total_connections_received", stats.connections);
    text.put(
        "total_commands_processed",
        stats.commands.iter().map(|command| command.calls).sum::<u64>(),
    );
    text.put("expired_keys", keys.expired);
    text.put("evicted_keys", keys.evicted);
    text.put("keyspace_hits", keys.hits);
    text.put("keyspace_misses", keys.misses);
    text.put("total_error_replies", stats.errors.values().sum::<u64>());
}

fn commands(call: &mut Call, text: &mut Text) {
    for (command, stats) in table::all()
        .iter()
        .zip(&call.server.stats.commands)
        .filter(|(_, stats)| stats.calls + stats.rejected > 0)
    {
        let (micros, each) =
            (stats.nanos / 1000, stats.nanos as f64 / 1000.0 / stats.calls.max(1) as f64);
        let figures = format!(
            "calls={},usec={micros},usec_per_call={each:.2},rejected_calls={},failed_calls={}",
            stats.calls, stats.rejected, stats.failed
        );
        text.put(&format!("cmdstat_{}", command.name), figures);
    }
}

fn keyspace(call: &mut Call, text: &mut Text) {
    for (index, db) in call.keys.dbs().iter().enumerate().filter(|(_, db)| !db.keys().is_empty()) {
        text.put(
            &format!("db{index}"),
            format_args!(
                "keys={},expires={},avg_ttl={}",
                db.keys().len(),
                db.expiring(),
                db.mean_ttl(call.keys.now)
            ),
        );
    }
}
