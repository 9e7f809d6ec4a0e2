//! Random histories through the real review, gate and deploy logic, over an in-memory tool and GitHub.
//!
//! Two things must hold. Every deploy is of a diff that was reviewed or confirmed, and never replaces newer code.
//! And once a last run has finished, every stack is as the branch has it, or that run reports it as not deployed.

mod github;
mod history;
mod tool;
mod world;

use std::collections::BTreeMap;

use history::play;
use world::Rule;

const HISTORIES: u64 = 10_000;

#[test]
fn no_history_deploys_wrongly_or_loses_a_deploy() {
    let total = std::env::var("SIMULATED_HISTORIES").map_or(HISTORIES, |number| number.parse().unwrap());
    let threads = std::thread::available_parallelism().unwrap().get();
    let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
    std::thread::scope(|scope| {
        let share = |first: usize| {
            let played = (first as u64..total)
                .step_by(threads)
                .map(|seed| play(seed, None).unwrap_or_else(|story| panic!("history {seed}:\n{story}")));
            played.flatten().collect::<Vec<_>>()
        };
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .for_each(|event| *seen.entry(event).or_default() += 1);
    });
    println!("{seen:?}");
    // Refusing everything would satisfy both invariants.
    for event in [
        "deployed",
        "confirmed",
        "moved",
        "unreviewed",
        "held",
        "blocked",
        "superseded",
        "failed",
        "pending",
        "crashed",
        "overlapped",
    ] {
        assert!(seen.get(event).is_some_and(|times| *times >= 20), "too few histories reach {event}: {seen:?}");
    }
    assert!(seen["deployed"] as u64 >= total / 2);
}

/// A rule is taken out by hiding from the real code the one fact that the rule reads.
#[test]
fn without_any_one_rule_some_history_goes_wrong() {
    for rule in Rule::ALL {
        let failing = (0..HISTORIES).find(|seed| play(*seed, Some(rule)).is_err());
        let seed = failing.unwrap_or_else(|| panic!("no history needs {rule:?}"));
        assert!(play(seed, None).is_ok());
        println!("{rule:?}: history {seed}");
    }
}
