//! Our times beside the real servers' on the same data in the same run, as ratios.
//!
//! `cargo bench` makes its own dataset. `cargo bench -- FILE...` takes files of RESP commands.

#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use keyglass::resp::write_request;
use support::{BINARY, Peer, RealServer};

const RUNS: usize = 5;
const PEERS: [&str; 3] = ["redis-7.2", "redis-8.8", "valkey-9.1"];

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// Runs the contestants in turn, so that a slow spell of the machine falls on all of them.
fn medians<const N: usize>(contestants: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let rounds: Vec<_> = (0..RUNS).map(|_| contestants.map(|contestant| contestant())).collect();
    std::array::from_fn(|index| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        times.sort_by(f64::total_cmp);
        times[RUNS / 2]
    })
}

fn run(program: &Path, arguments: &[&str], input: &Path) -> f64 {
    let mut command = Command::new(program);
    command.args(arguments).stdin(File::open(input).unwrap()).stdout(Stdio::null());
    seconds(|| assert!(command.status().unwrap().success()))
}

fn pipe_into(server: &RealServer, commands: &Path) -> f64 {
    let port = server.connection.stream.peer_addr().unwrap().port().to_string();
    run(&RealServer::program("redis-7.2", "cli"), &["-p", &port, "--pipe"], commands)
}

fn row(dataset: &str, work: &str, ours: f64, peers: &[(&str, f64)]) {
    let (name, fastest) = peers.iter().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    println!(
        "| {dataset} | {work} | {ours:.2} s | {fastest:.2} s ({name}) | {:.2} |",
        ours / fastest
    );
}

fn compare(commands: &Path, folder: &Path) {
    let (dataset, ours) = (commands.file_stem().unwrap().to_str().unwrap(), Path::new(BINARY));
    let mut writer = RealServer::start(PEERS[0], &[]);
    pipe_into(&writer, commands);
    let (dump, rank) = (writer.save(), folder.join("rank"));
    writer.call("FLUSHALL");
    std::fs::write(&rank, ".top 1024").unwrap();
    let (name, dump_folder) = (dump.to_str().unwrap(), writer.folder.path().to_str().unwrap());

    let load = |peer: &str| {
        let mut server = None;
        seconds(|| server = Some(RealServer::start(peer, &["--dir", dump_folder])))
    };
    let [open, loaded, peers @ ..] = medians([
        &|| run(ours, &[name], &rank),
        &|| run(ours, &[name, "--load"], &rank),
        &|| load(PEERS[0]),
        &|| load(PEERS[1]),
        &|| load(PEERS[2]),
    ]);
    let peers: Vec<_> = PEERS.into_iter().zip(peers).collect();
    row(dataset, "open and rank", open, &peers);
    row(dataset, "open with `--load` and rank", loaded, &peers);

    let check = |peer: &str| run(&RealServer::program(peer, "check-rdb"), &[name], &rank);
    let [report, keys, peers @ ..] = medians([
        &|| run(ours, &["report", name], &rank),
        &|| run(ours, &["keys", name], &rank),
        &|| check(PEERS[0]),
        &|| check(PEERS[1]),
    ]);
    let peers: Vec<_> = PEERS.into_iter().zip(peers).collect();
    row(dataset, "`report`", report, &peers);
    row(dataset, "`keys`", keys, &peers);

    let fill = |peer: &str| pipe_into(&RealServer::start(peer, &[]), commands);
    let [script, peers @ ..] =
        medians([&|| run(ours, &["--quiet"], commands), &|| fill(PEERS[1]), &|| fill(PEERS[2])]);
    row(
        dataset,
        "`--script --quiet`",
        script,
        &PEERS[1..].iter().copied().zip(peers).collect::<Vec<_>>(),
    );
}

/// Long keys, compressible values, and collections on both sides of the encoding limits.
fn own_dataset(folder: &Path) -> PathBuf {
    let (path, mut rng, mut bytes) =
        (folder.join("varied.resp"), fastrand::Rng::with_seed(1), Vec::new());
    for number in 0..400_000 {
        let key =
            format!("tenant:{}:region:eu-west:service:checkout:item:{number}", rng.u32(..500));
        let (command, items, per_item) = match rng.u8(..100) {
            0..3 => ("HSET", rng.usize(1..600), 2),
            3..6 => ("SADD", rng.usize(100..160), 1),
            6..8 => ("ZADD", rng.usize(100..160), 2),
            8..12 => ("RPUSH", rng.usize(1..400), 1),
            _ => ("SET", 1, 1),
        };
        let item = |index: usize| match command {
            "SET" => "lorem ipsum ".repeat(rng.usize(..30)),
            _ if index.is_multiple_of(2) => rng.u32(..).to_string(),
            _ => format!("item-{index}"),
        };
        write_request(
            &[command.into(), key]
                .into_iter()
                .chain((0..items * per_item).map(item))
                .collect::<Vec<_>>(),
            &mut bytes,
        );
    }
    File::create(&path).unwrap().write_all(&bytes).unwrap();
    path
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let mut datasets: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with("--"))
        .map(PathBuf::from)
        .collect();
    if datasets.is_empty() {
        datasets.push(own_dataset(folder.path()));
    }
    println!("| Data | Work | keyglass | Fastest peer | Ratio |\n| --- | --- | --- | --- | --- |");
    datasets.iter().for_each(|commands| compare(commands, folder.path()));
}
