//! A pull request and its one comment.

use serde_json::json;

use super::{assert_has, empty_stacks, extra, file, set, steady};
use crate::support::{
    github::{Fault, state::Method},
    world::{World, config, holding, module},
};

#[test]
fn the_comment_shows_destroys_first_then_counts_then_each_diff() {
    let before = "resource \"terraform_data\" \"db\" {\n  triggers_replace = 1\n}\nresource \"terraform_data\" \"old\" {}\nresource \"terraform_data\" \"kept\" {}";
    let after = "resource \"terraform_data\" \"db\" {\n  triggers_replace = 2\n}\nresource \"terraform_data\" \"new\" {}\n\
        moved {\n  from = terraform_data.old\n  to = terraform_data.new\n}\nremoved {\n  from = terraform_data.kept\n}";
    let settings =
        format!("dashboard: {{showValues: input.size}}\n{}", config(&["app", "db, deploy: unless-destroy", "idle"]).1);
    let world = World::new(&[
        file("sluiceway.yaml", settings),
        set("app", "{size = 1, text = \"CANARY-1\"}"),
        file("db/main.tf", module("db", before)),
        file("idle/main.tf", ""),
    ]);
    ["app", "db"].iter().for_each(|dir| world.apply(dir));

    let pull = world.propose(&[
        set("app", "{size = 2, text = \"CANARY-2\"}"),
        file("db/main.tf", module("db", after)),
        file("idle/note.txt", ""),
    ]);
    let ran = world.on_pull(pull).run().ends(0, "app=pending, db=pending, idle=in-sync");
    insta::assert_snapshot!(steady(&world.said(pull, "review")), @r"
    ### Sluiceway: 1 stack changes when this merges, 1 stack is held for a command

    > [!CAUTION]
    > **1 object would be destroyed.** `db` replaces `terraform_data` `db`, forced by `triggers_replace`.

    ⚠️ `db`: The tool has a warning, which is in the job log. At `db/main.tf:15`.

    | Stack | Update | Replace | Tracking | On merge | Hash |
    |---|--:|--:|--:|---|---|
    | `db` | | **1** | 2 | held | `deb10397653566d6-<values>` |
    | `app` | 1 | | | deploys | `a2feca0cd4cde836-<values>` |

    - `db` is held after the merge, until somebody confirms with a command.

    <details open><summary><code>db</code> 1 replace, 2 tracking only</summary>

    ```diff
    - replace terraform_data  db
                 triggers_replace  (forces the replace)
    #            recomputed: id
    # forget  terraform_data  kept  (the object stays)
    # move    terraform_data  new  (was terraform_data.old)
    ```

    </details>

    <details open><summary><code>app</code> 1 update</summary>

    ```diff
    ! update  terraform_data  a
                 input.size  1 → 2
                 input.text
    #            recomputed: output
    ```

    </details>

    1 stack is in sync. Previewed at 1a2b3c4. On merge, a stack deploys only if its diff is unchanged. [Run](https://github.example/acme/infra/actions/runs/1)
    ");
    assert_eq!(ran.summary, world.said(pull, "review"));
    assert_eq!(
        json!(ran.outputs),
        json!({
            "result-file": ".sluiceway/result.json", "has-changes": "true", "has-destroys": "true",
            "comment-url": "https://github.example/acme/infra/pull/1#issuecomment-5000000001",
            "stacks": r#"{"app":"pending","db":"pending","idle":"in-sync"}"#, "stack-outputs": "{}", "shards": "[]",
            "unsaved-state": "", "has-work": "false", "needs-attention": "false",
            "message": "Sluiceway: the preview has ended\napp: pending (1 update)\ndb: pending (1 replace, 2 tracking only)\n\
                Details: https://github.example/acme/infra/pull/1#issuecomment-5000000001\n\
                Run: https://github.example/acme/infra/actions/runs/1",
        })
    );
    assert_eq!((&ran.result["version"], &ran.result["mode"]), (&json!(1), &json!("preview")));
    assert_eq!(
        ran.stack("db")["counts"],
        json!({"create": 0, "update": 0, "replace": 1, "delete": 0, "trackingOnly": 2})
    );
    assert!(!ran.log.contains("CANARY-"));
    assert_eq!(world.value("app")["size"], 1);
}

#[test]
fn our_comment_is_found_on_page_three_and_edited_in_place() {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[set("app", 1)]);
    (0..230).for_each(|_| drop(world.github.state().comment(pull, "reader", "chatter")));
    world.github.state().comments[0].author = None;
    world.on_pull(pull).run().expect(0);
    (0..100).for_each(|_| drop(world.github.state().comment(pull, "reader", "chatter")));
    world.amend(pull, &[extra("app", "b")]);
    world.on_pull(pull).run().expect(0);
    assert_eq!(world.comments(pull, "review").len(), 1);
    world.merge(pull).run().ends(0, "app=deployed");
    assert_eq!(world.objects("app").len(), 2);
}

#[test]
fn nothing_claimed_gives_no_comment_but_brings_one_up_to_date() {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[file("README.md", "")]);
    assert_eq!(world.on_pull(pull).run().ends(0, "").outputs["has-changes"], "false");
    world.amend(pull, &[file("Makefile", "")]);
    world.on_pull(pull).run().ends(0, "app=in-sync");
    assert!(world.comments(pull, "review").is_empty());

    world.amend(pull, &[set("app", 1)]);
    world.on_pull(pull).run().ends(0, "app=pending");
    world.amend(pull, &[file("app/main.tf", module("app", ""))]);
    world.on_pull(pull).run().expect(0);
    insta::assert_snapshot!(steady(&world.said(pull, "review")), @"**Sluiceway:** no changes. 1 stack is in sync. Previewed at 1a2b3c4. [Run](https://github.example/acme/infra/actions/runs/1)");
}

#[test]
fn a_preview_writes_nothing_once_the_head_has_moved_or_the_pull_request_is_closed() {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[set("app", 1)]);
    let late = world.on_pull(pull);
    world.amend(pull, &[set("app", 2)]);
    late.run().expect(0).logs("has a newer commit");
    world.github.trap(
        "query Comments",
        0,
        1,
        Fault::Before(Box::new(move |state| drop(state.merge(pull, Method::Squash)))),
    );
    world.on_pull(pull).run().expect(0).logs("is closed");
    assert!(world.comments(pull, "review").is_empty());
}

#[test]
fn a_failed_preview_is_red_with_its_place_and_without_the_tools_words() {
    let world = empty_stacks(&["app", "good"]);
    let wrong = "variable \"v\" {\n  default = \"CANARY-1\"\n  validation {\n    condition = var.v == \"\"\n    error_message = \"Bad ${var.v}. ##[error]x\"\n  }\n}\n";
    let pull = world.propose(&[file("app/wrong.tf", wrong), file("good/note.txt", "")]);
    let ran = world
        .on_pull(pull)
        .run()
        .ends(1, "app=failed, good=in-sync")
        .logs("::error file=app/wrong.tf,line=1::app (failed)");
    insta::assert_snapshot!(steady(&world.said(pull, "review")), @r"
    ### Sluiceway: 1 preview failed

    ❌ `app`: The tool exited with an error at `app/wrong.tf:1`. A variable has a value that its type or its validation rejects. [Job log](https://github.example/acme/infra/actions/runs/1)

    1 stack is in sync. Previewed at 1a2b3c4. [Run](https://github.example/acme/infra/actions/runs/1)
    ");
    assert_eq!(ran.outputs["has-changes"], "", "a fault never reads as no changes");

    // The tool's words are in the log, between markers that keep the runner from obeying them.
    let (before, after) = ran.log.split_once("Bad (value). ##[error]x").expect(&ran.log);
    let token = before.rsplit_once("::stop-commands::").unwrap().1.lines().next().unwrap();
    assert!(
        token.len() == 32
            && !before.contains(&format!("::{token}::"))
            && after.contains(&format!("\n::{token}::\n::endgroup::"))
    );
    assert!(!ran.log.contains("CANARY-"));
}

#[test]
fn a_public_repository_without_a_key_gets_no_fingerprint_and_is_told() {
    let world = empty_stacks(&["app"]);
    world.github.state().private = false;
    let pull = world.propose(&[set("app", 1)]);
    assert!(world.on_pull(pull).run().expect(0).stack("app")["fingerprint"].is_null());
    assert_has(&world.said(pull, "review"), "Values are not covered");
    assert!(world.on_pull(pull).input("fingerprint-key", "k").run().stack("app")["fingerprint"].is_string());
    assert!(!world.said(pull, "review").contains("Values are not covered"));
}

#[test]
fn outputs_alone_are_in_sync_with_a_note_and_deploy_only_on_request() {
    let world = World::new(&[
        config(&["a", "b, deployInSync: true"]),
        ("a/main.tf", holding("a", "1")),
        ("b/main.tf", holding("b", "1")),
    ]);
    ["a", "b"].iter().for_each(|dir| world.apply(dir));
    let pull = world.reviewed(
        &["a", "b"].map(|dir| file(&format!("{dir}/out.tf"), "output \"o\" {\n  value = \"CANARY-OUTPUT\"\n}")),
    );
    assert_has(&world.said(pull, "review"), "`a` changes only outputs: `o`. Those will not be deployed");
    let ran = world.merge(pull).run().ends(0, "a=in-sync, b=deployed");
    let has_output = |name: &str| {
        std::fs::read_to_string(world.path(&format!("state/{name}.tfstate"))).unwrap().contains("CANARY-OUTPUT")
    };
    assert!(!has_output("a") && has_output("b") && !ran.log.contains("CANARY-"));
}

#[test]
fn log_diff_puts_the_tools_own_diff_in_the_log_alone() {
    let world = World::new(&[
        file("sluiceway.yaml", format!("scan: {{logDiff: true}}\n{}", config(&["app"]).1)),
        file("app/main.tf", ""),
    ]);
    world.on_pull(world.propose(&[set("app", "\"CANARY-1\"")])).run().ends(0, "app=pending").logs("= \"CANARY-1\"");
}

#[test]
fn dependabot_is_told_that_it_has_secrets_of_its_own() {
    let world = empty_stacks(&["app, env: {TOKEN: '${CLOUD_TOKEN}'}"]);
    let pull = world.propose(&[set("app", 1)]);
    world
        .on_pull(pull)
        .env("GITHUB_ACTOR", "dependabot[bot]")
        .env("CLOUD_TOKEN", "")
        .run()
        .fails_with("app", "environment");
    assert_has(&world.said(pull, "review"), "reads `CLOUD_TOKEN`, which is unset or empty");
    assert_has(&world.said(pull, "review"), "Dependabot has secrets of its own");
}

#[test]
fn a_preview_that_runs_again_on_its_old_test_merge_keeps_the_good_review_and_names_the_stale_base() {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[super::extra("app", "mine")]);
    let old = world.on_pull(pull);
    old.run().ends(0, "app=pending");
    let good = world.said(pull, "review");
    world.merge(world.reviewed(&[super::extra("app", "theirs")])).run().ends(0, "app=deployed");

    let again = old.rerun().ends(0, "app=pending").logs("::warning::This preview has a stale base: `main` is at");
    assert_has(&again.summary, "stale base");
    assert_eq!(world.said(pull, "review"), good);
    world.merge(pull).run().ends(0, "app=deployed");
    assert_eq!(world.objects("app").len(), 2);
}

#[test]
fn a_first_review_on_a_stale_base_says_so() {
    let world = empty_stacks(&["app", "other"]);
    let pull = world.propose(&[super::extra("app", "mine")]);
    let late = world.on_pull(pull);
    world.push(&[set("other", 1)]);
    assert!(!late.run().expect(0).log.contains("stale"));
    world.github.state().comments.clear();
    world.push(&[super::extra("app", "theirs")]);
    late.run().expect(0);
    assert_has(&world.said(pull, "review"), "and has changed `app` since");
}
