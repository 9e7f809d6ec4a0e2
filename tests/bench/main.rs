//! Measures each figure of `docs/performance.md` beside its baseline, in one run. `scripts/bench` starts it.

#[path = "../support/mod.rs"]
mod support;

mod claims;
mod fold;
mod scan;

use std::{
    process::{Command, Stdio},
    time::Instant,
};

const ROUNDS: usize = 5;

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if args.first().is_some_and(|first| first == fold::PEAK) {
        return fold::print_peak(&args[1..]);
    }
    println!("| Work | Sluiceway | Baseline | Ratio | Aim |\n|---|--:|--:|--:|---|");
    for (name, part) in [("scan", scan::run as fn()), ("fold", fold::run), ("claims", claims::run)] {
        if args.is_empty() || args.iter().any(|arg| arg == name) {
            part();
        }
    }
}

/// The wall time of a command that must end with this status.
fn seconds(command: &mut Command, status: i32) -> f64 {
    let began = Instant::now();
    let output = command.stdout(Stdio::null()).output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    began.elapsed().as_secs_f64()
}

/// The median of each measure. They take turns, after one round to warm up, so that a slow minute hits all alike.
fn medians<const N: usize>(measures: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let rounds: Vec<[f64; N]> = (0..=ROUNDS).map(|_| measures.map(|measure| measure())).collect();
    std::array::from_fn(|index| {
        let mut times: Vec<f64> = rounds[1..].iter().map(|round| round[index]).collect();
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    })
}

fn row(work: &str, [ours, baseline]: [f64; 2], unit: &str, most: f64) {
    let (ratio, digits) = (ours / baseline, if unit == "s" { 2 } else { 0 });
    let verdict = if ratio <= most { "" } else { ", **missed**" };
    println!("| {work} | {ours:.digits$} {unit} | {baseline:.digits$} {unit} | {ratio:.2} | at most {most}{verdict} |");
}
