//! What deploys after a merge, and what is refused.

use super::{assert_has, empty_stacks, extra, file, set, steady};
use crate::support::{
    github::state::{BOT, Method},
    world::{World, config, holding, running},
};

/// A stack whose value comes from the job, so that it can move between the review and the merge.
fn from_the_job(entry: &str, sensitive: bool) -> (World, u64) {
    let world = empty_stacks(&[entry]);
    let pull = world.propose(&[
        set("app", "{v = var.v}"),
        file("app/v.tf", format!("variable \"v\" {{\n  sensitive = {sensitive}\n}}")),
    ]);
    (world, pull)
}

#[track_caller]
fn is_unreviewed(world: &World, pull: u64, why: &str) {
    world.merge(pull).run().ends(1, "app=unreviewed");
    assert_has(&world.said(pull, "report"), why);
    assert!(world.objects("app").is_empty() && world.deploys().is_empty());
}

#[test]
fn a_reviewed_change_deploys_after_a_merge_a_squash_or_a_rebase() {
    let world = empty_stacks(&["app, environment: production", "idle"]);
    for (value, method) in [Method::Merge, Method::Squash, Method::Rebase].into_iter().enumerate() {
        let pull = world.propose(&[set("app", 100 + value)]);
        world.amend(pull, &[set("app", value)]);
        world.on_pull(pull).run().ends(0, "app=pending");
        let review = world.comments(pull, "review").remove(0);
        world.merge_by(pull, method).run().ends(0, "app=deployed").logs("[app] terraform_data.a: ");
        assert_eq!(world.value("app"), value);
        assert_has(&world.said(pull, "report"), "1 stack deployed");
        assert_eq!(world.comments(pull, "review")[0].edit, review.edit, "nothing edits the review after the merge");
    }
    assert_eq!(world.deploys(), vec![["app", "production", "success"]; 3]);
}

#[test]
fn a_diff_that_moved_is_refused_and_the_report_says_what_differs() {
    let world = empty_stacks(&["app"]);
    let (first, second) = (world.reviewed(&[extra("app", "b")]), world.reviewed(&[extra("app", "c")]));
    world.merge(first);
    world.github.state().comments.clear();
    world.on_pull(second).run().expect(0);
    world.apply("app");
    world.merge(second).run().ends(1, "app=moved");
    insta::assert_snapshot!(steady(&world.said(second, "report")), @r"
    ### Sluiceway: 1 stack did not deploy

    `app` is not up to date. @author @maintainer

    | Stack | Outcome | Changes | Hash |
    |---|---|---|---|
    | `app` | ❌ moved | 1 create | `416138273cd40b0a-<values>` |

    #### `app` has moved: it differs from its review

    Its diff is not the one that #2 showed.

    - **Gone:** create `terraform_data` `b`

    To deploy the diff below, somebody with write access posts this here:

    ```text
    /sluiceway deploy 416138273cd40b0a-<values> app
    ```

    <details open><summary><code>app</code> now: 1 create</summary>

    ```diff
    + create  terraform_data  c
    ```

    </details>

    At commit 1a2b3c4. [Run](https://github.example/acme/infra/actions/runs/1)
    ");
    assert_eq!(world.objects("app").into_keys().collect::<Vec<_>>(), ["terraform_data.b"]);
}

#[test]
fn a_stack_that_was_reviewed_as_in_sync_is_refused_once_it_has_changes() {
    let world = World::new(&[config(&["app"]), ("app/main.tf", holding("app", "1"))]);
    world.apply("app");
    let pull = world.reviewed(&[("app/note.txt", "")]);
    world.by_hand("app", &[&["tofu", "init"], &["tofu", "destroy", "-auto-approve"]]);
    world.merge(pull).run().ends(1, "app=moved");
    assert_has(&world.said(pull, "report"), "showed no changes, and now there are some");
    assert!(world.objects("app").is_empty());
}

#[test]
fn a_value_that_moved_alone_is_refused() {
    let (world, pull) = from_the_job("app", false);
    let reviewed = world.on_pull(pull).env("TF_VAR_v", "CANARY-2").run().expect(0);
    let job = world.merge(pull);
    let refused = job.clone().env("TF_VAR_v", "CANARY-200").run().ends(1, "app=moved");
    assert_eq!(refused.stack("app")["hash"], reviewed.stack("app")["hash"]);
    assert_has(&world.said(pull, "report"), "but the values differ");
    assert!(world.objects("app").is_empty());

    job.env("TF_VAR_v", "CANARY-2").rerun().ends(0, "app=deployed");
    assert_eq!(world.value("app")["v"], "CANARY-2");
}

#[test]
fn a_secret_that_moved_alone_is_refused_with_a_key_and_passes_without() {
    for (key, status, state) in [("a key", 1, "app=moved"), ("", 0, "app=deployed")] {
        let (world, pull) = from_the_job("app", true);
        world.on_pull(pull).input("fingerprint-key", key).env("TF_VAR_v", "CANARY-1").run().expect(0);
        world.merge(pull).input("fingerprint-key", key).env("TF_VAR_v", "CANARY-2").run().ends(status, state);
        assert_eq!(world.objects("app").is_empty(), !key.is_empty());
        assert_eq!(
            world.said(pull, "report").contains("**Other values:** create `terraform_data` `a`"),
            !key.is_empty()
        );
    }
}

#[test]
fn another_key_or_none_is_refused_and_named_as_the_cause() {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[set("app", 1)]);
    world.on_pull(pull).input("fingerprint-key", "one").run().expect(0);
    let job = world.merge(pull);
    for key in ["two", ""] {
        job.clone().input("fingerprint-key", key).run().ends(1, "app=moved");
        assert_has(&world.said(pull, "report"), "had different fingerprint keys, or one had none");
    }
    assert!(world.objects("app").is_empty());
}

#[test]
fn values_that_differ_on_every_run_can_be_left_out() {
    for entry in ["app, ignoreValues: input.v", "app, valueFingerprint: false"] {
        let (world, pull) = from_the_job(entry, false);
        world.on_pull(pull).env("TF_VAR_v", "one").run().expect(0);
        world.merge(pull).env("TF_VAR_v", "two").run().ends(0, "app=deployed");
        assert_eq!(world.value("app")["v"], "two");
    }
}

#[test]
fn a_record_that_was_copied_or_is_not_at_byte_zero_is_no_review() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", 1)]);
    let body = world.github.state().comments.remove(0).body;
    world.github.state().comment(pull, "maintainer", &body);
    world.github.state().comment(pull, "github-actions", &body);
    world.github.state().comment(pull, BOT, &format!("Another tool quotes this: {body}"));
    is_unreviewed(&world, pull, "#1 has no review comment that this token wrote");
}

#[test]
fn a_record_that_somebody_edited_is_no_review_until_a_preview_rewrites_it() {
    for previewed_again in [false, true] {
        let world = empty_stacks(&["app"]);
        let pull = world.reviewed(&[set("app", 1)]);
        let review = world.comments(pull, "review").remove(0);
        world.github.state().edit_comment(review.id, "maintainer", &review.body.replace("+ create", "  nothing"));
        if previewed_again {
            world.on_pull(pull).run().expect(0);
            world.merge(pull).run().ends(0, "app=deployed");
            assert_eq!(world.value("app"), 1);
        } else {
            is_unreviewed(&world, pull, "Somebody else edited the review comment of #1");
        }
    }
}

#[test]
fn of_several_records_the_newest_counts() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.github.state().comment(pull, BOT, "<!-- sluiceway:review v3 AAAA -->\n");
    is_unreviewed(&world, pull, "A newer Sluiceway wrote the review of #1");
}

#[test]
fn a_record_of_an_older_commit_is_no_review_even_if_the_diff_is_the_same() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.amend(pull, &[file("app/note.txt", "")]);
    is_unreviewed(&world, pull, "is of an older commit");
}

#[test]
fn a_record_that_was_written_after_the_merge_is_no_review() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", 1)]);
    let (job, review) = (world.merge(pull), world.comments(pull, "review").remove(0));
    world.github.state().edit_comment(review.id, BOT, &review.body);
    job.run().ends(1, "app=unreviewed").logs("was written after the merge");
    assert!(world.objects("app").is_empty());
}

#[test]
fn a_failed_preview_or_another_scopes_record_is_no_review() {
    let (world, pull) = from_the_job("app", false);
    world.on_pull(pull).run().fails_with("app", "tool-error");
    world.on_pull(pull).input("scope", "other").env("TF_VAR_v", "1").run().expect(0);
    world.merge(pull).env("TF_VAR_v", "1").run().ends(1, "app=unreviewed").logs("Its preview failed on #1");
    assert!(world.objects("app").is_empty());
}

#[test]
fn a_direct_push_is_refused_and_gets_its_line_in_the_summary() {
    let world = empty_stacks(&["app"]);
    let ran = world.push(&[set("app", 1)]).run().ends(1, "app=unreviewed").logs("There is no ledger yet");
    assert_has(&ran.summary, &format!("/sluiceway deploy {} app", ran.code("app")));
    assert!(world.objects("app").is_empty());
}

#[test]
fn one_stacks_failure_stops_no_other_and_offers_what_is_left() {
    let world = empty_stacks(&["bad", "good"]);
    let pull = world.reviewed(&[
        set("bad", 1),
        file("bad/x.tf", running("x", "false", "depends_on = [terraform_data.a]")),
        set("good", 1),
    ]);
    let ran = world.merge(pull).input("concurrency", "1").run().ends(1, "bad=failed, good=deployed");
    assert_eq!((world.value("bad"), world.value("good")), (1.into(), 1.into()));
    assert_eq!((&ran.stack("bad")["counts"]["create"], &ran.stack("bad")["counts"]["replace"]), (&0.into(), &1.into()));
    assert_has(&world.said(pull, "report"), &format!("/sluiceway deploy {} bad", ran.code("bad")));
    assert_eq!(world.deploys(), [["bad", "sluiceway", "failure"], ["good", "sluiceway", "success"]]);
}

#[test]
fn a_rerun_changes_nothing() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", 1)]);
    let job = world.merge(pull);
    job.run().ends(0, "app=deployed");
    let state = || std::fs::read(world.path("state/app.tfstate")).unwrap();
    let before = state();
    job.rerun().ends(0, "app=in-sync");
    assert!(state() == before && world.deploys().len() == 1 && world.comments(pull, "report").len() == 1);
}

#[test]
fn a_dry_run_goes_through_the_gate_and_writes_nothing() {
    let world = empty_stacks(&["base", "app, dependsOn: base"]);
    let pull = world.reviewed(&[set("base", 1), set("app", 1)]);
    let ran = world.merge(pull).input("dry-run", "true").run().ends(0, "app=rehearsed, base=rehearsed");
    assert_has(&ran.summary, "2 stacks would deploy");
    assert!(
        world.objects("base").is_empty()
            && world.github.state().deployments.is_empty()
            && world.comments(pull, "report").is_empty()
    );
}

#[test]
fn an_approval_counts_only_from_another_writer_after_the_diff_appeared_and_while_it_stands() {
    let story = |events: &[&str], status, state: &str| {
        let world = empty_stacks(&["app, requireApproval: true"]);
        let pull = world.reviewed(&[set("app", 1)]);
        for event in events {
            match event.split_once(' ').unwrap() {
                ("push", value) => {
                    world.amend(pull, &[set("app", value)]);
                    world.on_pull(pull).run().expect(0);
                }
                (by, verdict) => world.github.state().review(pull, by, verdict.to_owned().leak()),
            }
        }
        world.merge(pull).run().ends(status, &format!("app={state}"));
        assert_eq!(world.objects("app").is_empty(), status == 1, "{events:?}");
    };
    story(&["maintainer APPROVED", "maintainer COMMENTED", "push 1", "push 1"], 0, "deployed");
    story(&["maintainer APPROVED", "push 2"], 1, "unreviewed");
    story(&["maintainer APPROVED", "push 2", "push 1"], 1, "unreviewed");
    story(&["maintainer APPROVED", "maintainer CHANGES_REQUESTED"], 1, "unreviewed");
    story(&["author APPROVED", "reader APPROVED", "stranger APPROVED", "maintainer DISMISSED"], 1, "unreviewed");
}

#[test]
fn an_approval_no_longer_counts_once_a_reference_points_at_another_new_object() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let pointing_at = |name: &str| set("app", format!("terraform_data.{name}.id"));
    let pull = world.propose(&[extra("app", "private"), extra("app", "public"), pointing_at("private")]);
    let approved = world.on_pull(pull).run();
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.amend(pull, &[pointing_at("public")]);
    assert_eq!(world.on_pull(pull).run().stack("app")["hash"], approved.stack("app")["hash"]);
    world.merge(pull).run().ends(1, "app=unreviewed");
    assert!(world.objects("app").is_empty());
}
