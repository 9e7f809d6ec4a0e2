//! Random histories through the real review, gate and deploy commands, over an in-memory tool and GitHub.
//!
//! Six things must hold:
//! - Safety: every apply is of a diff that was reviewed or confirmed, and never replaces newer code.
//! - Consent: every change in an apply has passed its guards, `requireApproval` and `deploy`.
//! - Holds: no apply begins in a freeze, before its promotion, or on the command of somebody who is no approver.
//! - Truth: after a clean run, `status`, the dashboard and the report agree with the world and with each other.
//! - Nothing is lost: after one clean run, every stack that differs from the tip has a working line in its summary.
//! - No dead end: posting the offered lines brings every stack to the tip.
//!
//! `scripts/simulate` plays many more histories. `SIMULATED_HISTORY=<number>` plays one, and prints it:
//! with `SIMULATED_TEXTS=1`, its summaries too. `SIMULATION_THREADS` limits the cores that a run takes, and
//! `FIRST_SIMULATED_HISTORY` lets a long run go on where an earlier one ended.

mod consent;
mod ending;
mod features;
mod first_release;
mod github;
mod history;
mod jobs;
mod layout;
mod production;
mod refusals;
mod runner;
mod safety;
mod stacks;
mod tool;
mod tree;
mod truth;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use features::Feature;
use layout::Layout;
use world::Rule;

const INVARIANTS: [&str; 6] = ["safety", "consent", "holds", "truth", "nothing is lost", "no dead end"];

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|number| number.parse().unwrap())
}

fn histories() -> u64 {
    number_in("SIMULATED_HISTORIES").unwrap_or(4_000)
}

/// Plays `total` seeds, each on one of the machine's cores, and adds up what each core's share has counted.
fn count<Key: Ord + Send>(total: u64, play: impl Fn(u64, &mut BTreeMap<Key, usize>) + Sync) -> BTreeMap<Key, usize> {
    let cores = std::thread::available_parallelism().unwrap().get();
    let threads = number_in("SIMULATION_THREADS").map_or(cores, |threads| threads as usize);
    let start = number_in("FIRST_SIMULATED_HISTORY").unwrap_or(0);
    let share = |first: usize| {
        let mut counts = BTreeMap::new();
        (start + first as u64..start + total).step_by(threads).for_each(|seed| play(seed, &mut counts));
        counts
    };
    let mut all = BTreeMap::new();
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        for (what, times) in workers.into_iter().flat_map(|worker| worker.join().unwrap()) {
            *all.entry(what).or_default() += times;
        }
    });
    all
}

#[test]
fn no_history_deploys_wrongly_loses_a_change_or_ends_in_a_dead_end() {
    if let Some(seed) = number_in("SIMULATED_HISTORY") {
        let played = history::play(seed, None);
        println!("{}", played.story.join("\n"));
        return assert_eq!(played.broken, [""; 0]);
    }
    // Each count is kept for all histories, under the empty label. Those of the table are also kept by feature.
    let counts = count(histories(), |seed, counts| {
        let played = history::play(seed, None);
        let (label, broken) = (Feature::label(&played.features), BTreeSet::from_iter(played.broken));
        if let Some(first) = played.story.iter().find_map(|line| line.split_once("WRONG")?.1.lines().next()) {
            println!("history {seed} [{label}] breaks {broken:?}:{first}");
        }
        for what in broken.iter().copied().chain(["histories"]) {
            *counts.entry((label.clone(), what)).or_default() += 1;
        }
        played.events.into_iter().chain(broken).for_each(|what| *counts.entry((String::new(), what)).or_default() += 1);
    });
    let under = |label: &str| -> BTreeMap<&str, usize> {
        counts.iter().filter(|((of, _), _)| of == label).map(|((_, what), times)| (*what, *times)).collect()
    };
    for (label, _) in counts.keys().filter(|(_, what)| *what == "histories") {
        println!("{label}: {:?}", under(label));
    }
    let seen = under("");
    println!("{} histories: {seen:?}", histories());
    for invariant in INVARIANTS {
        assert_eq!(seen.get(invariant), None, "some histories break: {invariant}");
    }
    // Refusing everything would break none of them.
    let states = ["deployed", "moved", "unreviewed", "held", "blocked", "waiting", "superseded", "failed", "pending"];
    let events = ["confirmed", "combined", "repair line", "crashed", "cancelled", "forced", "upgraded", "skipped"];
    let changes = ["added", "removed", "renamed", "changed scope", "changed guard", "terminal"];
    let consents = ["needed consent", "needed consent upstream"];
    let chains = ["previewed ahead", "filled in", "kept"];
    let holds = ["frozen", "resumed", "promoted"];
    for event in states.iter().chain(&events).chain(&changes).chain(&consents).chain(&chains).chain(&holds) {
        assert!(seen.get(event).is_some_and(|times| *times >= 5), "too few histories reach {event}: {seen:?}");
    }
    // The last look leaves only a narrow window for this one, so only a long run is sure to reach it.
    assert!(seen.contains_key("raced") || histories() < 20_000, "no history has a race without a saved plan");
    assert!(seen["deployed"] - seen["confirmed"] >= histories() as usize / 3);
}

#[test]
fn without_any_one_rule_some_history_goes_wrong() {
    for (rule, first) in Rule::ALL {
        let failing = (first..first + 20_000).find(|seed| !history::play(*seed, Some(rule)).broken.is_empty());
        let seed = failing.unwrap_or_else(|| panic!("no history needs {rule:?}"));
        assert_eq!(history::play(seed, None).broken, [""; 0]);
        println!("{rule:?}: history {seed}");
    }
}

/// The percentage of merges that are refused, and the number of kept previews.
fn refused(layout: Layout, batch_seconds: u64) -> (f64, usize) {
    let counts = count((histories() / 100).max(100), |seed, counts| {
        let refusals::Tally { merges, overlapping, refused, kept } = refusals::play(seed, layout, batch_seconds);
        for (what, times) in [("merges", merges), ("overlapping", overlapping), ("refused", refused), ("kept", kept)] {
            *counts.entry(what).or_default() += times;
        }
    });
    let share = |what| 100.0 * counts[what] as f64 / counts["merges"] as f64;
    println!(
        "combineReviews: {}, incremental: {}, batches of {batch_seconds} s: of {} merges, {:.1}% overlap another and {:.2}% are refused; {} previews are kept",
        layout.combine_reviews,
        layout.incremental,
        counts["merges"],
        share("overlapping"),
        share("refused"),
        counts["kept"]
    );
    (share("refused"), counts["kept"])
}

#[test]
fn combined_reviews_refuse_fewer_independent_changes_and_kept_previews_hardly_any_more() {
    let (plain, combined) = (Layout::usual(), Layout { combine_reviews: true, ..Layout::usual() });
    let [(of_plain, _), (of_combined, _)] = [plain, combined].map(|layout| refused(layout, 0));
    assert!(of_plain >= of_combined);
    assert!(refused(plain, 5 * 60).0 > refused(combined, 5 * 60).0);

    let (of_incremental, kept) = refused(Layout { incremental: true, ..plain }, 0);
    assert!(kept > 0 && of_incremental < of_plain + 3.0);
}
