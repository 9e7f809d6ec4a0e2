//! Large and awkward changes, and previews spread over a job matrix.

use super::{assert_has, empty_stacks, extra, file, only_reads, set};
use crate::support::{
    git::{GONE, LINK},
    job::Job,
    world::{World, config, module},
};

fn many_docs(number: usize) -> Vec<(String, String)> {
    (0..number).map(|n| file(&format!("docs/{n}.md"), n.to_string())).collect()
}

#[test]
fn a_claim_past_the_first_100_files_is_seen() {
    let world = empty_stacks(&["idle", "z"]);
    let pull = world.propose(&[many_docs(150), vec![set("z", 1)]].concat());
    world.on_pull(pull).run().ends(0, "z=pending");
    world.merge(pull).run().ends(0, "z=deployed");
    assert_eq!(world.value("z"), 1);
}

#[test]
fn a_pull_request_with_more_than_3000_files_previews_every_stack() {
    let mut world = empty_stacks(&["idle", "z"]);
    world.checked = false;
    let pull = world.propose(&[many_docs(3001), vec![set("z", 1)]].concat());
    assert!(world.on_pull(pull).run().ends(0, "idle=in-sync, z=pending").requests.len() <= 6);
    assert_has(
        &world.said(pull, "review"),
        "Every stack was previewed because GitHub cannot list all the changed files",
    );
    world.merge(pull).run().ends(0, "idle=in-sync, z=deployed");
    assert_eq!(world.value("z"), 1);
}

#[test]
fn a_small_pull_request_takes_at_most_6_requests_at_any_number_of_stacks() {
    let mut files: Vec<_> = (0..1500).map(|n| file(&format!("s/{n}/main.tf"), "")).collect();
    files.push(file("sluiceway.yaml", "stacks: [{path: 's/*', tool: opentofu}]"));
    let world = World::new(&files);
    let ran = world
        .on_pull(world.propose(&[extra("s/7", "a"), extra("s/70", "a")]))
        .run()
        .ends(0, "s/7=pending, s/70=pending");
    assert_eq!(ran.requests.len(), 6);
}

#[test]
fn a_file_that_moves_between_two_stacks_previews_and_deploys_both() {
    let world = empty_stacks(&["app", "app2", "idle"]);
    world.merge(world.reviewed(&[extra("app", "x")])).run().ends(0, "app=deployed");
    let pull = world.reviewed(&[file("app/x.tf", GONE), extra("app2", "x")]);
    world.merge(pull).run().ends(0, "app=deployed, app2=deployed");
    assert_eq!((world.objects("app").len(), world.objects("app2").len()), (0, 1));
}

#[test]
fn a_change_to_a_symlinks_target_or_a_module_previews_its_readers_and_says_why() {
    let world = empty_stacks(&["a", "b", "idle"]);
    world.push(&[
        file("shared/x.tf", ""),
        file("a/x.tf", format!("{LINK}../shared/x.tf")),
        file("m/main.tf", ""),
        file("b/m.tf", "module \"m\" {\n  source = \"../m\"\n}"),
    ]);
    let pull = world.reviewed(&[extra("shared", "x"), extra("m", "y")]);
    assert_has(
        &world.said(pull, "review"),
        "- `a` was previewed because it may read `shared/x.tf`.\n- `b` was previewed because it may read `m/y.tf`.",
    );
    world.merge(pull).run().ends(0, "a=deployed, b=deployed");
    assert!(
        world.objects("a").contains_key("terraform_data.x")
            && world.objects("b").contains_key("module.m.terraform_data.y")
    );

    let broken = world.propose(&[file("m/y.tf", "\nresource \"terraform_data\" \"y\" {\n  input = \"CANARY-1\" ]\n")]);
    let ran = world.on_pull(broken).run().ends(1, "b=failed").logs("::error file=m/y.tf,line=3::");
    assert!(!ran.log.contains("CANARY-"), "a source line is no part of the log");
}

#[test]
fn a_file_that_nobody_claims_previews_every_stack_and_says_so() {
    let world = empty_stacks(&["a", "b"]);
    let pull = world.propose(&[set("a", 1), file("Makefile", "")]);
    world.on_pull(pull).run().ends(0, "a=pending, b=in-sync");
    assert_has(&world.said(pull, "review"), "Every stack was previewed because no stack claims `Makefile`");
}

#[test]
fn a_removed_stack_and_an_undeclared_root_module_are_warned_of() {
    let world = empty_stacks(&["gone", "kept"]);
    world.merge(world.reviewed(&[set("gone", 1)])).run().expect(0);
    let pull = world.propose(&[file("gone", GONE)]);
    world.on_pull(pull).run().expect(2).logs("remove the entry if the stack is gone");

    world.amend(
        pull,
        &[file("sluiceway.yaml", config(&["kept"]).1), file("new/root.tf", "terraform {\n  backend \"s3\" {}\n}")],
    );
    assert!(world.on_pull(pull).run().ends(0, "kept=in-sync").requests.len() <= 6);
    assert_has(&world.said(pull, "review"), "This change removes `gone`. Nothing is destroyed");
    assert_has(&world.said(pull, "review"), "`new` looks like a root module");
    world.merge(pull).run().ends(0, "kept=in-sync");
    assert_eq!(world.value("gone"), 1);
}

#[test]
fn a_deleted_directory_is_warned_of_where_a_glob_or_discovery_gave_the_stack() {
    for config in ["stacks: [{path: 's/*', tool: opentofu}]", "discovery: {rootModules: true}"] {
        let world = World::new(&[
            file("sluiceway.yaml", config),
            file("s/a/main.tf", module("a", "")),
            file("s/b/main.tf", module("b", "")),
        ]);
        let pull = world.reviewed(&[file("s/b", GONE)]);
        assert_has(&world.said(pull, "review"), "This change removes `s/b`");
    }
}

#[test]
fn a_diff_far_past_the_comments_limit_keeps_its_destroy_and_deploys() {
    let world = empty_stacks(&["app"]);
    world.merge(world.reviewed(&[extra("app", "database")])).run().expect(0);
    // The tool evaluates `for_each` again for each instance, which is quickest for a map in a local.
    let keys = format!("locals {{ keys = {{ for n in range(1000) : \"${{n}}{}\" => n }} }}", "-long".repeat(36));
    let many = keys + "\nresource \"terraform_data\" \"many\" { for_each = local.keys }";
    let pull = world.propose(&[file("app/database.tf", many)]);
    let ran = world.on_pull(pull).run().ends(0, "app=pending");
    let comment = world.said(pull, "review");
    for part in ["deletes `terraform_data` `database`", "+ create  terraform_data  × 1000", "and 997 more"] {
        assert_has(&comment, part);
    }
    assert!(ran.summary.len() > 200_000 && ran.stack("app")["changes"].as_array().unwrap().len() == 1001);
    assert_eq!(world.merge(pull).input("dry-run", "true").run().ends(0, "app=rehearsed").code("app"), ran.code("app"));
}

/// Runs the shards, and gives the report's job with the results that `kept` lists.
pub fn sharded<'a>(job: &Job<'a>, total: usize, kept: &[usize]) -> Job<'a> {
    let report = job
        .clone()
        .input("mode", "report")
        .input("shard-results", "./shards/**/*.json")
        .input("fingerprint-key", "")
        .env("PATH", "/nowhere");
    kept.iter().fold(report, |report, index| {
        let ran = job.clone().input("shard", &format!("{index}/{total}")).run().expect(0);
        assert!(ran.requests.iter().all(only_reads), "a shard writes only its result file");
        report.file(&format!("shards/{index}/result.json"), &ran.result.to_string())
    })
}

#[test]
fn shards_join_into_the_comment_that_one_job_would_write() {
    let world = empty_stacks(&["a", "b", "c"]);
    let pull = world.propose(&[set("a", 1), set("b", 1), file("c/note.txt", "")]);
    let job = world.on_pull(pull).input("fingerprint-key", "k");
    job.run().expect(0);
    let whole = world.github.state().comments.remove(0).body;
    sharded(&job, 4, &[1, 2, 3, 4]).run().ends(0, "a=pending, b=pending, c=in-sync");
    assert_eq!(world.comments(pull, "review")[0].body, whole);
    world.merge(pull).input("fingerprint-key", "k").run().ends(0, "a=deployed, b=deployed, c=in-sync");
    assert_eq!(world.value("b"), 1);
}

#[test]
fn a_missing_or_stale_shard_is_a_failure_and_its_stacks_are_unreviewed() {
    let world = empty_stacks(&["a", "b"]);
    let pull = world.propose(&[set("a", 1), set("b", 1)]);
    let stale = world.on_pull(pull).input("shard", "2/2").run().result.to_string();
    world.amend(pull, &[file("b/note.txt", "")]);
    let ran = sharded(&world.on_pull(pull), 2, &[1]).file("shards/old.json", &stale).run();
    ran.ends(1, "a=pending, b=failed")
        .fails_with("b", "missing-shard")
        .logs("Shard 2/2 gave no result")
        .logs("another commit");
    world.merge(pull).run().ends(1, "a=deployed, b=unreviewed");
    assert!(world.objects("b").is_empty());
}

#[test]
fn a_drift_check_can_be_sharded_too() {
    let world = empty_stacks(&["a", "b"]);
    world.push(&[set("b", 1)]);
    let report = sharded(&world.on("schedule"), 2, &[1, 2]);
    assert!(world.github.state().issues.is_empty());
    report.run().ends(0, "a=in-sync, b=pending");
    assert_has(&world.github.state().issues[&1].body, "/sluiceway repair ");
}

#[test]
fn edits_of_the_config_that_land_together_each_claim_their_own_stack() {
    let entry =
        |dir: &str, value: u8| format!("- {{path: {dir}, tool: tofu, env: {{TF_VAR_v: '{value}'}}}}\n#\n#\n#\n");
    let config = |a, b| file("sluiceway.yaml", format!("stacks:\n{}{}{}", entry("a", a), entry("b", b), entry("c", 1)));
    let code = |dir: &str| file(&format!("{dir}/main.tf"), set(dir, "var.v").1 + "\nvariable \"v\" {}");
    let world = World::new(&[code("a"), code("b"), code("c"), config(1, 1)]);
    let (first, second) = (world.propose(&[config(2, 1)]), world.propose(&[config(1, 3)]));
    world.on_pull(first).run().ends(0, "a=pending");
    world.on_pull(second).run().ends(0, "b=pending");
    assert_has(&world.said(second, "review"), "`sluiceway.yaml` changes its settings");
    let before = world.tip();
    drop((world.merge(first), world.merge(second)));
    world.on_push(&before, &world.tip()).run().ends(0, "a=deployed, b=deployed");
    assert_eq!([world.value("a"), world.value("b")], ["2", "3"]);
}

#[test]
fn the_review_and_the_deploy_warn_of_what_the_config_leaves_out() {
    let world = super::empty_stacks(&["app", "web"]);
    let (name, text) = crate::support::world::config(&["app", "web"]);
    let pull = world.reviewed(&[(name, text + "ignore: wbe\n"), ("app/qa.tfvars", String::new())]);
    super::assert_has(&world.said(pull, "review"), "The glob `wbe` in `ignore` matches no stack");
    super::assert_has(&world.said(pull, "review"), "`app:qa` looks like a stack, because a var file");
    let merge = world.merge(pull).input("scope", "all").input("stacks", "app\nwed");
    merge.run().logs("`wbe` in `ignore` matches no stack").logs("`wed` in the `stacks` input matches no stack");
}
