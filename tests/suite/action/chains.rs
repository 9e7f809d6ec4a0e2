//! Dependents are previewed with the outputs that their dependencies have planned.

use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{assert_has, empty_stacks, file, monorepo::sharded, output, reading, scoped, set};
use crate::support::{
    tools::sluiceway,
    world::{World, config, module},
};

pub type Files = Vec<(String, String)>;

/// A `terraform_remote_state` called `of`, which reads that stack's state.
pub fn remote(of: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"{of}\" {{\n  backend = \"local\"\n  config = {{ path = \"@STATE@/{of}.tfstate\" }}\n}}\n"
    )
}

/// The stack's code, in which `UP` stands for the outputs of the stack `of`.
pub fn reader(dir: &str, of: &str, code: &str) -> (String, String) {
    let code = code.replace("UP", &format!("data.terraform_remote_state.{of}.outputs"));
    file(&format!("{dir}/main.tf"), module(dir, &(remote(of) + &code)))
}

pub fn holds(input: &str) -> String {
    format!("resource \"terraform_data\" \"a\" {{\n  input = {input}\n}}\n")
}

/// `net` has an object that each new `generation` replaces. Its `id` is unknown until then.
pub fn net(generation: u32) -> (String, String) {
    let code = format!(
        "resource \"terraform_data\" \"vpc\" {{\n  triggers_replace = {generation}\n}}\n\
         output \"id\" {{\n  value = terraform_data.vpc.id\n}}\n\
         output \"all\" {{\n  value = {{ ids = [terraform_data.vpc.id, \"fixed\"], zones = [\"a\", \"z{generation}\"] }}\n}}"
    );
    file("net/main.tf", module("net", &code))
}

/// `net`, `mid` and `app`, each of which takes the id of the one before.
pub fn three() -> Files {
    let mid = "resource \"terraform_data\" \"subnet\" {\n  triggers_replace = UP.id\n}\noutput \"id\" {\n  value = terraform_data.subnet.id\n}";
    vec![net(1), reader("mid", "net", mid), reader("app", "mid", &holds("UP.id"))]
}

/// A world in which these files are deployed. `entries` come in the order of their dependencies.
pub fn deployed(entries: &[&str], files: &[(String, String)]) -> World {
    let (name, text) = config(entries);
    let world = World::new(&[files, &[file(name, text)]].concat());
    entries.iter().for_each(|entry| world.apply(entry.split(',').next().unwrap()));
    world
}

pub fn output_of(world: &World, stack: &str, name: &str) -> serde_json::Value {
    let state = std::fs::read(world.path(&format!("state/{stack}.tfstate"))).unwrap();
    serde_json::from_slice::<serde_json::Value>(&state).unwrap()["outputs"][name]["value"].take()
}

pub const THREE: [&str; 3] = ["net", "mid, dependsOn: net", "app, dependsOn: mid"];
pub const TWO: [&str; 2] = ["net", "app, dependsOn: net"];

fn with_known_output(entries: &[&str]) -> World {
    deployed(entries, &[&[set("net", 0), output("net", 1)][..], &reading("app", "net")].concat())
}

#[test]
fn a_new_environment_is_reviewed_whole_and_a_replace_far_down_is_in_the_warning() {
    let world = World::new(&[file("README.md", "")]);
    let (name, text) = config(&THREE);
    let pull = world.propose(&[three(), vec![file(name, text)]].concat());
    world.on_pull(pull).run().ends(0, "app=pending, mid=pending, net=pending");
    assert!(!world.path("state/net.tfstate").exists(), "a preview writes no state");
    world.merge(pull).run().ends(0, "app=deployed, mid=deployed, net=deployed");
    let first = world.value("app");
    assert_eq!(first, output_of(&world, "mid", "id"));

    let pull = world.reviewed(&[net(2)]);
    let review = world.said(pull, "review");
    assert_has(&review, "> - `mid` replaces `terraform_data` `subnet`");
    assert_has(&review, "`mid` changes because `net` changes `id`.");
    let rows = ["| `net`", "| `mid`", "| `app`"].map(|row| review.find(row).unwrap());
    assert!(rows.is_sorted(), "{review}");
    world.merge(pull).run().ends(0, "app=deployed, mid=deployed, net=deployed");
    assert!(world.value("app") != first && world.value("app") == output_of(&world, "mid", "id"));
}

#[test]
fn with_known_outputs_the_ordinary_preview_has_the_reviewed_hash() {
    let code = "resource \"terraform_data\" \"b\" {}\n".to_owned()
        + &holds(
            "{ v = \"${UP.v}-${terraform_data.b.id}\", here = abspath(path.module) == path.cwd, note = file(\"../note\") }",
        );
    let world = deployed(&TWO, &[set("net", 0), output("net", 1), set("app", 0), file("note", "n")]);
    let pull = world.propose(&[output("net", 2), reader("app", "net", &code)]);
    let reviewed = world.on_pull(pull).run().ends(0, "app=pending, net=in-sync").code("app");
    let ran = world.merge(pull).run().ends(0, "app=deployed, net=deployed");
    assert_eq!(ran.code("app"), reviewed);
    assert_eq!(world.value("app")["here"], true);
}

#[test]
fn a_reader_of_a_removed_output_fails_the_pull_request_with_file_and_line() {
    let world = deployed(&TWO, &[net(1), reader("app", "net", &holds("UP.id"))]);
    let pull = world.propose(&[file("net/main.tf", net(2).1.replace("output \"id\"", "output \"vpc_id\""))]);
    world.on_pull(pull).run().ends(1, "app=failed, net=pending");
    let review = world.said(pull, "review");
    assert_has(&review, "at `app/main.tf:12`");
    assert_has(&review, "`net` will no longer output `id`, which this stack reads");
}

#[test]
fn an_error_that_the_outputs_cannot_explain_fails_and_an_unknown_for_each_waits() {
    let world = deployed(&TWO, &[net(1), reader("app", "net", &holds("UP.id"))]);
    for mistake in ["[UP.id, terraform_data.b.nope]", "[UP.id, tonumber(\"x\")]"] {
        let code = holds(mistake) + "resource \"terraform_data\" \"b\" {}";
        world.on_pull(world.propose(&[net(2), reader("app", "net", &code)])).run().ends(1, "app=failed, net=pending");
    }
    let each = |over: &str| {
        reader("app", "net", &format!("resource \"terraform_data\" \"e\" {{\n  for_each = toset({over})\n}}"))
    };
    world.on_pull(world.propose(&[net(2), each("UP.all.zones")])).run().ends(0, "app=pending, net=pending");

    let pull = world.propose(&[net(2), each("UP.all.ids")]);
    world.on_pull(pull).run().ends(0, "app=waiting, net=pending");
    let review = world.said(pull, "review");
    ["`app` waits", "cannot know `all` until `net` has deployed", "will need a deploy command"]
        .iter()
        .for_each(|it| assert_has(&review, it));
    world.merge(pull).run().ends(0, "app=held, net=deployed");
    world.confirm(pull).run().ends(0, "app=deployed");
    assert_eq!(world.objects("app").len(), 2);
}

#[test]
fn each_read_in_a_module_is_redirected_by_its_own_settings() {
    let shared = "variable \"names\" {}\n\
        data \"terraform_remote_state\" \"all\" {\n  for_each = toset(var.names)\n  backend = \"local\"\n  config = { path = \"@STATE@/${each.key}.tfstate\" }\n}\n\
        resource \"terraform_data\" \"each\" {\n  for_each = data.terraform_remote_state.all\n  input = each.value.outputs.id\n}";
    let calls = "module \"both\" {\n  source = \"../shared\"\n  names = [\"net\", \"other\"]\n}\nmodule \"one\" {\n  source = \"../shared\"\n  names = [\"other\"]\n}";
    let other = file("other/main.tf", module("other", "output \"id\" {\n  value = \"other\"\n}"));
    let files = [net(1), other, file("shared/main.tf", shared), file("app/main.tf", module("app", calls))];
    let world = deployed(&["net", "other", "app, dependsOn: [net, other]"], &files);
    let pull = world.propose(&[net(2)]);
    let ran = world.on_pull(pull).run().ends(0, "app=pending, net=pending");
    let addresses = Vec::from_iter(ran.stack("app")["changes"].as_array().unwrap().iter().map(|it| &it["address"]));
    assert_eq!(addresses, [&json!("module.both.terraform_data.each[\"net\"]")]);
    world.merge(pull).run().ends(0, "app=deployed, net=deployed");
    assert_eq!(world.objects("app")["module.both.terraform_data.each[\"net\"]"], output_of(&world, "net", "id"));
}

#[test]
fn a_sensitive_output_stays_marked_even_where_the_reader_cannot_take_the_mark() {
    let secret = |value: &str| {
        file(
            "net/out.tf",
            format!("output \"pw\" {{\n  value = {{ CANARY-key = \"{value}\" }}\n  sensitive = true\n}}"),
        )
    };
    for more in ["", "output \"again\" {\n  value = UP.pw\n}"] {
        let world = deployed(&TWO, &[set("net", 0), secret("CANARY-old-password"), set("app", 0)]);
        let shows_all = file("sluiceway.yaml", config(&TWO).1 + "dashboard: {showInFull: [input]}\n");
        let code = holds("\"is ${values(UP.pw)[0]}\"") + more;
        let pull = world.reviewed(&[shows_all, secret("CANARY-new-password"), reader("app", "net", &code)]);
        assert_has(&world.said(pull, "review"), "! update  terraform_data  a");
        world.merge(pull).run().ends(0, "app=deployed, net=deployed");
        assert_eq!(world.value("app"), "is CANARY-new-password");
    }
}

#[test]
fn a_stack_that_reads_no_changed_output_is_left_out_and_the_key_turns_all_off() {
    let world = deployed(&TWO, &[net(1), output("net", 1), reader("app", "net", &holds("UP.v"))]);
    world.on_pull(world.propose(&[net(2)])).run().ends(0, "net=pending");

    let world = with_known_output(&["net, previewDependents: false", TWO[1]]);
    let pull = world.propose(&[output("net", 2)]);
    world.on_pull(pull).run().ends(0, "net=in-sync");
    world.merge(pull).run().ends(0, "app=held, net=deployed");
}

#[test]
fn what_cannot_be_previewed_is_named_with_its_reason() {
    let world = with_known_output(&TWO);
    let pull = world.propose(&[output("net", 2)]);
    scoped(&world.on_pull(pull), "net").run().ends(0, "net=in-sync");
    assert_has(&world.said(pull, "review:net"), "`app` waits: it is in another scope, and reads the outputs of `net`");

    world.push(&[file("app/needs.tf", "variable \"token\" {}"), file("top/main.tf", reader("top", "app", "").1), {
        let (name, text) = config(&[TWO[0], TWO[1], "top, dependsOn: app"]);
        file(name, text)
    }]);
    let pull = world.propose(&[output("net", 2)]);
    world.on_pull(pull).run().ends(0, "app=waiting, net=in-sync, top=waiting");
    assert_has(&world.said(pull, "review"), "this job cannot preview it. A required variable has no value");
    assert_has(&world.said(pull, "review"), "It reads the outputs of `app`, which waits too");

    let read = json!({"data": {"terraform_remote_state": {"j": {"backend": "local", "config": {"path": "@STATE@/net.tfstate"}}}}});
    let pull = world.propose(&[output("net", 2), file("app/needs.tf", ""), file("app/read.tf.json", read.to_string())]);
    world.on_pull(pull).run().ends(0, "app=waiting, net=in-sync, top=waiting");
    assert_has(&world.said(pull, "review"), "because it cannot rewrite `read.tf.json`");
}

#[test]
fn shards_give_the_review_that_one_job_would() {
    let world = deployed(&THREE, &three());
    let pull = world.propose(&[net(2)]);
    world.on_pull(pull).run().expect(0);
    let whole = world.github.state().comments.remove(0).body;
    sharded(&world.on_pull(pull), 3, &[1, 2, 3]).run().ends(0, "app=pending, mid=pending, net=pending");
    assert_eq!(world.comments(pull, "review")[0].body, whole);
    world.merge(pull).run().ends(0, "app=deployed, mid=deployed, net=deployed");
}

#[test]
fn a_terminal_shows_the_chain() {
    let world = deployed(&THREE, &three());
    world.push(&[net(2)]);
    let output = world.command(&sluiceway()).arg("preview").current_dir(world.checkout(&world.tip())).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert_has(&text, "app: pending  1 update");
    assert_has(&text, "Previewed with planned outputs, because `mid` changes `id`.");
}

#[test]
fn the_checkout_is_as_it_began_even_after_a_kill() {
    let world = deployed(&TWO, &[net(1), reader("app", "net", &holds("UP.id"))]);
    world.wrap("tofu", "case $1 in -chdir=*) touch @STATE@/planning; sleep 3; exit 1;; esac\nexec \"$real\" \"$@\"");
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let _ = std::fs::remove_file(world.path("state/planning"));
        let mut running = world.on_pull(world.propose(&[net(2)])).start();
        running.until("planning");
        running.signal(signal);
        let status =
            Command::new("git").args(["status", "--porcelain"]).current_dir(running.finish().workspace).output();
        let status = String::from_utf8(status.unwrap().stdout).unwrap();
        assert!(status.lines().all(|line| line.contains(".terraform/") || line.contains("sluiceway")), "{status}");
    }
}

#[test]
fn an_encrypted_state_is_redirected_too() {
    let key = "key_provider \"pbkdf2\" \"k\" {\npassphrase = \"a long enough passphrase\"\niterations = 200000\n}\nmethod \"aes_gcm\" \"m\" {\nkeys = key_provider.pbkdf2.k\n}";
    let uses = "state {\nmethod = method.aes_gcm.m\n}\nplan {\nmethod = method.aes_gcm.m\n}\nremote_state_data_sources {\ndefault {\nmethod = method.aes_gcm.m\n}\n}";
    let mut world = empty_stacks(&TWO);
    world.set("TF_ENCRYPTION", format!("{key}\n{uses}"));
    let pull = world.reviewed(&[net(1), reader("app", "net", &holds("UP.id"))]);
    world.merge(pull).run().ends(0, "app=deployed, net=deployed");
    assert_eq!(
        world.by_hand("app", &[&["tofu", "init"], &["tofu", "state", "list"]]).matches("terraform_data.a").count(),
        1
    );
}

#[test]
fn a_read_that_a_step_writes_or_that_the_tool_puts_off_is_not_passed_over() {
    let entries = ["net", "app, dependsOn: net, steps: {beforeInit: ['cat remote.tpl >remote.tf']}"];
    let (name, text) = config(&entries);
    let read = remote("net").replace("  backend", "  depends_on = [terraform_data.role]\n  backend");
    let role = |generation: u32| {
        file("app/role.tf", format!("resource \"terraform_data\" \"role\" {{\n  input = {generation}\n}}"))
    };
    let template = file("app/remote.tpl", read + &holds("data.terraform_remote_state.net.outputs.id"));
    let world = World::new(&[file(name, text), net(1), role(1), template, file("app/main.tf", module("app", ""))]);
    world.apply("net");
    world.by_hand("app", &[&["sh", "-c", "cat remote.tpl >remote.tf && tofu init && tofu apply -auto-approve"]]);
    world.merge(world.reviewed(&[net(2)])).run().ends(0, "app=deployed, net=deployed");

    let (name, code) = net(2);
    let pull = world.reviewed(&[file(&name, code.replace("output \"id\"", "output \"vpc_id\"")), role(2)]);
    assert_has(&world.said(pull, "review"), "`net` will no longer output `id`");
}

#[test]
fn a_precondition_that_a_known_output_breaks_fails_although_another_output_is_unknown() {
    let size = |size: u32| file("net/size.tf", format!("output \"size\" {{\n  value = {size}\n}}"));
    let check = "lifecycle {\n precondition {\n condition = UP.size < 3\n error_message = \"Too big.\"\n }\n }";
    let app = reader("app", "net", &format!("resource \"terraform_data\" \"a\" {{\n input = UP.id\n {check}\n}}"));
    let world = deployed(&["net", "app, dependsOn: net"], &[net(1), size(1), app]);
    let pull = world.propose(&[net(2), size(3)]);
    world.on_pull(pull).run().ends(1, "app=failed, net=pending");
    assert_has(&world.said(pull, "review"), "A precondition does not hold. It was previewed with planned outputs");
}

#[test]
fn the_mark_on_a_sensitive_output_is_no_update_of_a_reader() {
    let net = |password: &str| {
        let value = format!("{{ host = \"db.internal\", password = \"CANARY-{password}\" }}");
        file("net/main.tf", module("net", &format!("output \"db\" {{\n value = {value}\n sensitive = true\n}}")))
    };
    let object = |name, code| format!("resource \"terraform_data\" \"{name}\" {{\n {code}\n}}\n");
    let by_host = object("vm", "triggers_replace = UP.db.host");
    let app = reader("app", "net", &(by_host + &object("a", "input = UP.db.password")));
    let world = deployed(&["net", "app, dependsOn: net"], &[net("old"), app]);
    let pull = world.propose(&[net("new")]);
    assert_eq!(world.on_pull(pull).run().expect(0).stack("app")["counts"]["update"], 1);
    world.merge(pull).run().ends(0, "app=deployed, net=deployed");
}

#[test]
fn a_preview_starts_as_soon_as_its_own_dependencies_have_ended() {
    // The preview of `slow` ends only after that of `app`, which must wait for `net`.
    let wait = "n=0; while [ ! -e @STATE@/app ] && [ $n -lt 600 ]; do sleep 0.1; n=$((n+1)); done; [ -e @STATE@/app ]";
    let slow = format!("slow, steps: {{beforePreview: '{wait}'}}");
    let world = empty_stacks(&["net", "app, dependsOn: net, steps: {afterPreview: 'touch @STATE@/app'}", &slow]);
    let pull = world.propose(&[&[output("net", 1), set("slow", 1)][..], &reading("app", "net")].concat());
    world.on_pull(pull).input("concurrency", "2").run().ends(0, "app=pending, net=in-sync, slow=pending");
}
