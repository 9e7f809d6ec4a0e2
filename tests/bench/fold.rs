//! Folding and hashing a large plan, beside Python only reading it.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
    process::Command,
};

use nix::sys::resource::{UsageWho, getrusage};

use crate::{
    ROUNDS, cpu_seconds, medians, row, seconds,
    support::tools::{self, installed},
};

/// With this first argument, the program runs the rest and prints its peak memory.
pub const PEAK: &str = "--peak";
const LOAD: &str = "import gc, json, sys, time; gc.disable(); file = open(sys.argv[1]); began = time.perf_counter(); plan = json.load(file); print(time.perf_counter() - began)";

pub fn run() {
    let dir = tempfile::tempdir().unwrap();
    let [large, small] = [100_000, 10_000].map(|number| {
        let file = dir.path().join(number.to_string());
        write_plan(&file, number).unwrap();
        file
    });
    let args = ["diff", "--tool", "opentofu", "--stack", "s", "--format", "json"];
    let ours = |measure: fn(&mut Command, i32) -> f64, file: &Path| {
        measure(Command::new(tools::sluiceway()).args(args).arg(file).current_dir(dir.path()), 0)
    };
    let printed = |command: &mut Command| {
        String::from_utf8(command.current_dir(dir.path()).output().unwrap().stdout)
            .unwrap()
            .trim()
            .parse::<f64>()
            .unwrap()
    };
    let python = || printed(Command::new(installed("python/bin/python3")).args(["-c", LOAD]).arg(&large));
    let times = medians(ROUNDS, [&|| ours(seconds, &large), &python]);
    let growth = medians(ROUNDS, [&|| ours(cpu_seconds, &large), &|| ours(cpu_seconds, &small)]);
    let peak = printed(
        Command::new(std::env::current_exe().unwrap()).arg(PEAK).arg(tools::sluiceway()).args(args).arg(&large),
    );
    row("Parse and hash of 100,000 resources, beside `json.load`", times, "s", 0.75);
    row(
        "Its peak memory, beside the file's size",
        [peak / 1e6, large.metadata().unwrap().len() as f64 / 1e6],
        "MB",
        1.5,
    );
    row("Its CPU time, beside that of 10,000 resources", growth, "s", 12.0);
}

pub fn print_peak(command: &[String]) {
    seconds(Command::new(&command[0]).args(&command[1..]), 0);
    println!("{}", getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() * 1024);
}

/// In the shape that `tofu show -json` gives `terraform_data` objects. Every other one is updated.
fn write_plan(file: &Path, number: usize) -> std::io::Result<()> {
    let about = |n| {
        format!(
            r#""address":"terraform_data.item[{n}]","mode":"managed","type":"terraform_data","name":"item","index":{n},"provider_name":"terraform.io/builtin/terraform""#
        )
    };
    let values = |n: usize, updated: bool| {
        let input = format!(
            r#"{{"name":"item-{n}","size":{},"tags":{{"env":"prod","team":"core"}}}}"#,
            1 + usize::from(updated)
        );
        let output = if updated { String::new() } else { format!(r#""output":{input},"#) };
        format!(r#"{{"id":"{n:08x}-0000-4000-8000-000000000000","input":{input},{output}"triggers_replace":null}}"#)
    };
    const MARKS: &str = r#"{"input":{"tags":{}},"output":{"tags":{}}}"#;
    let object = |n, updated| {
        format!(r#"{{{},"schema_version":0,"values":{},"sensitive_values":{MARKS}}}"#, about(n), values(n, updated))
    };
    let change = |n: usize| {
        let (action, unknown) =
            if n % 2 == 1 { ("update", r#"{"input":{"tags":{}},"output":true}"#) } else { ("no-op", "{}") };
        let sides = format!(r#""before":{},"after":{}"#, values(n, false), values(n, n % 2 == 1));
        format!(
            r#"{{{},"change":{{"actions":["{action}"],{sides},"after_unknown":{unknown},"before_sensitive":{MARKS},"after_sensitive":{MARKS}}}}}"#,
            about(n)
        )
    };
    let mut out = BufWriter::new(File::create(file)?);
    let mut list = |opening: &str, item: &dyn Fn(usize) -> String| {
        (0..number).try_for_each(|n| write!(out, "{}{}", if n == 0 { opening } else { "," }, item(n)))
    };
    list(r#"{"format_version":"1.2","planned_values":{"root_module":{"resources":["#, &|n| object(n, n % 2 == 1))?;
    list(r#"]}},"resource_changes":["#, &change)?;
    list(r#"],"prior_state":{"format_version":"1.0","values":{"root_module":{"resources":["#, &|n| object(n, false))?;
    writeln!(out, r#"]}}}}}},"errored":false}}"#).and_then(|()| out.flush())
}
