//! Measures each figure of `docs/performance.md` beside its baseline, in one run. `scripts/bench` starts it.

#[path = "../support/mod.rs"]
mod support;

mod aws;
mod chain;
mod claims;
mod fold;
mod growth;
mod pushes;
mod scale;
mod scan;

use std::{
    process::{Command, Stdio},
    time::Instant,
};

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};

const ROUNDS: usize = 5;
/// For a difference of a few percent, which is less than two runs of one command differ by.
const CLOSE_ROUNDS: usize = 11;

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if args.first().is_some_and(|first| first == fold::PEAK) {
        return fold::print_peak(&args[1..]);
    }
    println!("| Work | Sluiceway | Baseline | Ratio | Aim |\n|---|--:|--:|--:|---|");
    for (name, part) in [
        ("aws", aws::with_lock_files as fn()),
        ("aws-all", aws::all_changed),
        ("aws-unlocked", aws::without_lock_files),
        ("aws-terraform", aws::with_terraform),
        ("aws-terragrunt", aws::with_terragrunt),
        ("few", scan::few_changed),
        ("all", scan::all_changed),
        ("terragrunt", scan::beside_terragrunt),
        ("pushes", pushes::run),
        ("chain", chain::run),
        ("fold", fold::run),
        ("claims", claims::run),
        ("growth", scale::run),
        ("values", growth::of_values),
        ("policies", growth::of_policies),
        ("secret", scale::large_secret),
        ("requests", scale::requests),
        ("old-ledger", scale::old_ledger),
    ] {
        if args.is_empty() || args.iter().any(|arg| arg == name) {
            part();
        }
    }
}

/// The wall time of a command that must end with this status.
fn seconds(command: &mut Command, status: i32) -> f64 {
    // What the last command left to write must not be charged to this one.
    assert!(Command::new("sync").status().unwrap().success());
    let began = Instant::now();
    run_to_its_end(command, status);
    began.elapsed().as_secs_f64()
}

/// The processor time of a command and of all that it starts, in user and kernel mode together.
fn cpu_seconds(command: &mut Command, status: i32) -> f64 {
    let used_by_children = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
        (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
    };
    let before = used_by_children();
    run_to_its_end(command, status);
    used_by_children() - before
}

fn run_to_its_end(command: &mut Command, status: i32) {
    let output = command.stdout(Stdio::null()).output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// The median of each measure. They take turns, so that a slow minute hits all alike,
/// and each round begins with the next one, so that none always follows the same neighbour.
fn medians<const N: usize>(number: usize, measures: [&dyn Fn() -> f64; N]) -> [f64; N] {
    // `BENCH_ROUNDS=1` is a quick look.
    let number = std::env::var("BENCH_ROUNDS").map_or(number, |rounds| rounds.parse().unwrap());
    // A measure with fewer rounds is so long that a cold start makes no difference to it.
    let warm_up = usize::from(number >= ROUNDS);
    let round = |first: usize| {
        let mut times = [0.0; N];
        (first..first + N).for_each(|turn| times[turn % N] = measures[turn % N]());
        times
    };
    let rounds: Vec<[f64; N]> = (0..number + warm_up).map(round).collect();
    std::array::from_fn(|index| {
        let mut times: Vec<f64> = rounds[warm_up..].iter().map(|round| round[index]).collect();
        times.sort_by(f64::total_cmp);
        times[number / 2]
    })
}

fn row(work: &str, [ours, baseline]: [f64; 2], unit: &str, most: f64) {
    let (ratio, digits) = (ours / baseline, if unit == "s" { 2 } else { 0 });
    let verdict = if ratio <= most { "" } else { ", **missed**" };
    println!("| {work} | {ours:.digits$} {unit} | {baseline:.digits$} {unit} | {ratio:.2} | at most {most}{verdict} |");
}
