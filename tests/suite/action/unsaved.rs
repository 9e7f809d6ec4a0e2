//! An apply whose state the backend refuses, and what the tools warn of during a deploy.

use std::{
    collections::HashMap,
    fs,
    sync::{Arc, Mutex},
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use super::{assert_has, empty_stacks, extra, file, pulumi, reviewed_in, scoped, set};
use crate::support::{
    git::GONE,
    job::{Job, Ran},
    tools::{self, installed, write},
    world::{STATE, World, config, module, pause, running},
};

const KEY: &str = "a long and random key";
const LOCK_REFUSED: &str = "The backend refused the request for the lock, or could not be reached.";
const ENCRYPTION: &str = r#"terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "a passphrase of some length"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}"#;

#[derive(Default)]
struct Stored {
    states: HashMap<String, Vec<u8>>,
    locks: HashMap<String, Vec<u8>>,
    /// How many more states it refuses once the credentials have run out.
    refusals: usize,
}

/// An `http` backend with locks. The credentials run out when the file `created` appears beside the states.
struct Backend {
    server: MockServer,
    stored: Arc<Mutex<Stored>>,
}

impl Backend {
    fn start(world: &World, refusals: usize) -> Self {
        let stored = Arc::new(Mutex::new(Stored { refusals, ..Stored::default() }));
        let (shared, created) = (stored.clone(), world.path("state/created"));
        let answer = move |request: &Request| shared.lock().unwrap().answer(request, created.exists());
        let server = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let server = MockServer::builder().start().await;
            Mock::given(any()).respond_with(answer).mount(&server).await;
            server
        });
        Self { server, stored }
    }

    fn block(&self, name: &str) -> String {
        let url = format!("\"{}/{name}\"", self.server.uri());
        format!(
            "terraform {{\n backend \"http\" {{\n address = {url}\n lock_address = {url}\n unlock_address = {url}\n }}\n}}\n"
        )
    }

    fn mend(&self) {
        self.stored.lock().unwrap().refusals = 0;
    }

    fn state(&self, name: &str) -> String {
        String::from_utf8(self.stored.lock().unwrap().states.get(name).cloned().unwrap_or_default()).unwrap()
    }
}

impl Stored {
    fn answer(&mut self, request: &Request, has_expired: bool) -> ResponseTemplate {
        let (name, body) = (request.url.path()[1..].to_owned(), request.body.clone());
        let with = |status, body: &Vec<u8>| ResponseTemplate::new(status).set_body_bytes(body.clone());
        match request.method.as_str() {
            "GET" => return self.states.get(&name).map_or(ResponseTemplate::new(404), |state| with(200, state)),
            method if has_expired && self.refusals > 0 => {
                self.refusals -= usize::from(method == "POST");
                return ResponseTemplate::new(403);
            }
            "LOCK" if self.locks.contains_key(&name) => return with(423, &self.locks[&name]),
            "LOCK" => self.locks.insert(name, body),
            "UNLOCK" => self.locks.remove(&name),
            _ => self.states.insert(name, body),
        };
        ResponseTemplate::new(200)
    }
}

/// Each creation adds a line to `created`. `then` is a further shell command.
fn database(then: &str) -> String {
    running("db", &format!("echo >>{STATE}/created; {then}"), "input = \"CANARY-db\"")
}

fn creations(world: &World) -> usize {
    fs::read_to_string(world.path("state/created")).unwrap().lines().count()
}

/// It tries to push only once.
fn keyed(job: Job<'_>) -> Job<'_> {
    job.input("fingerprint-key", KEY).input("lock-timeout", "0")
}

fn merge_keyed<'w>(world: &'w World, files: &[(String, String)]) -> (u64, Job<'w>) {
    let pull = world.propose(files);
    keyed(world.on_pull(pull)).run().expect(0);
    (pull, keyed(world.merge(pull)))
}

fn upload(world: &World, ran: &Ran) {
    world.github.upload("1", "sluiceway-unsaved-1", &ran.workspace.join(&ran.outputs["unsaved-state"]));
}

fn command<'w>(world: &'w World, pull: u64, text: &str) -> Job<'w> {
    keyed(world.say(pull, "maintainer", &format!("/sluiceway {text}"))).env("GITHUB_RUN_ID", "2")
}

#[track_caller]
fn assert_offers_no_deploy(text: &str) {
    assert_has(text, "could not be saved");
    // Only `web`, which is blocked behind the unsaved state, may have a command.
    let mut others = text.lines().filter(|line| !line.ends_with(" web"));
    assert!(!others.any(|line| line.contains("/sluiceway deploy") || line.contains("/sluiceway repair")), "{text}");
}

#[test]
fn a_push_that_works_frees_the_applys_own_lock_and_the_deploy_goes_on() {
    let world = empty_stacks(&["app, steps: {afterDeploy: [touch @STATE@/steps]}"]);
    let backend = Backend::start(&world, usize::MAX);
    // The backend takes writes again as soon as the apply has ended, and still has its lock.
    let apply = "\"$real\" \"$@\"; status=$?; [ $1 = apply ] && rm @STATE@/created; exit $status";
    world.link("rm", &tools::on_path("rm"));
    world.wrap("tofu", apply);
    let (pull, job) = merge_keyed(&world, &[file("app/main.tf", backend.block("app") + &database(""))]);
    let ran = job.run().ends(0, "app=deployed").logs("that lock is freed");
    assert_has(&world.said(pull, "report"), "Sluiceway then saved it with `state push`.");
    assert_has(&backend.state("app"), "CANARY-db");
    assert!(world.path("state/steps").exists() && !ran.workspace.join("app/errored.tfstate").exists());
    assert_eq!(ran.outputs["unsaved-state"], "");
    let record_with = |event: &str| world.marks().iter().position(|record| record.to_string().contains(event)).unwrap();
    assert!(record_with("stateNotSaved") < record_with("stateSaved"), "it is stored before the push");
    job.rerun().ends(0, "app=in-sync");
}

#[test]
fn a_lock_that_the_backend_refuses_is_not_called_held_and_uses_up_no_review() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let (pull, job) = merge_keyed(&world, &[file("app/main.tf", backend.block("app") + &database(""))]);
    world.wrap("tofu", "[ $1 = \"$EXPIRES_AT\" ] && : >@STATE@/created; exec \"$real\" \"$@\"");
    for verb in ["plan", "apply"] {
        let job = job.clone().env("EXPIRES_AT", verb);
        let ran = if verb == "plan" { job.run() } else { job.rerun() };
        ran.fails_with("app", "locked");
        let report = world.said(pull, "report");
        assert_has(&report, LOCK_REFUSED);
        assert!(!report.contains("/sluiceway unlock"), "{report}");
        fs::remove_file(world.path("state/created")).unwrap();
    }
    backend.mend();
    // Another job can deploy with the review only if no apply has used it up.
    keyed(world.push(&[file("README.md", "")])).run().ends(0, "app=deployed");
}

#[test]
fn a_later_push_works_and_the_applys_other_error_still_fails_it() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, 2);
    let unlocked = backend.block("app").replace(" lock_address", " #").replace(" unlock_address", " #");
    let (_, job) = merge_keyed(&world, &[file("app/main.tf", unlocked + &database("false"))]);
    let ran = job.input("lock-timeout", "5").run().fails_with("app", "tool-error");
    assert_eq!(ran.log.matches("tries `state push`").count(), 2, "{}", ran.log);
    assert_has(&backend.state("app"), "tainted");
}

#[test]
fn nothing_applies_the_stack_until_its_state_is_restored() {
    let world = empty_stacks(&["app", "web, dependsOn: [app]"]);
    let backend = Backend::start(&world, usize::MAX);
    world.push(&[file("app/main.tf", backend.block("app") + "resource \"terraform_data\" \"old\" {}")]);
    world.apply("app");
    let (pull, job) = merge_keyed(&world, &[file("app/db.tf", database("")), set("web", 1)]);
    let ran = job.run().ends(1, "app=failed, web=blocked").fails_with("app", "state-not-saved");
    let report = world.said(pull, "report");
    assert_offers_no_deploy(&report);
    ["`app/errored.tfstate`", "`terraform_data.db`", "\n/sluiceway restore app\n"]
        .iter()
        .for_each(|it| assert_has(&report, it));
    assert!(!ran.log.contains("CANARY-db"), "{}", ran.log);
    let copy = fs::read_dir(ran.workspace.join(".sluiceway/unsaved")).unwrap().next().unwrap().unwrap().path();
    let plain = age::decrypt(&age::scrypt::Identity::new(KEY.into()), &fs::read(copy).unwrap()).unwrap();
    let left = fs::read(ran.workspace.join("app/errored.tfstate")).unwrap();
    let [copied, left] = [plain, left].map(|state| serde_json::from_slice::<Value>(&state).unwrap());
    assert_eq!(copied["resources"], left["resources"]);
    upload(&world, &ran);

    command(&world, pull, "restore app").run().fails_with("app", "state-not-saved");
    let answer = world.said(pull, "answer");
    assert_has(&answer, LOCK_REFUSED);
    assert!(!answer.contains("/sluiceway unlock") && !answer.contains("Run this job again"), "{answer}");

    backend.mend();
    job.rerun().fails_with("app", "state-not-saved");
    let later = world.propose(&[file("app/note.tf", "# A remark.")]);
    let hash = keyed(world.on_pull(later)).run().ends(0, "app=pending").code("app");
    assert_offers_no_deploy(&world.said(later, "review"));
    command(&world, pull, &format!("deploy {hash} app")).run().fails_with("app", "state-not-saved");
    command(&world, pull, "status").run().expect(0);
    assert_has(&world.said(pull, "answer"), "\n/sluiceway restore app\n");
    keyed(world.on("schedule")).run().fails_with("app", "state-not-saved");
    assert_has(&world.github.state().issues.values().next().unwrap().body, "`app` has an unsaved state");

    keyed(world.say(pull, "reader", "/sluiceway restore app")).run().fails_with("app", "refused");
    command(&world, pull, "restore app").input("fingerprint-key", "other").run().fails_with("app", "state-not-saved");
    assert_has(&world.said(pull, "answer"), "the `fingerprint-key` that the failed deploy had");
    assert!(!backend.state("app").contains("CANARY-db"));
    command(&world, pull, "restore app").run().ends(0, "app=in-sync, web=deployed");
    assert_has(&backend.state("app"), "CANARY-db");
    command(&world, pull, "restore app").run().fails_with("app", "refused");
    assert_eq!(creations(&world), 1);
}

#[test]
fn an_unsaved_state_stops_a_copy_of_its_stack_and_follows_a_move_to_another_scope() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let code = backend.block("app") + &database("");
    let (pull, job) = merge_keyed(&world, &[file("app/main.tf", &code)]);
    upload(&world, &job.run().fails_with("app", "state-not-saved"));
    backend.mend();
    backend.stored.lock().unwrap().locks.clear();

    let entries = |entries: &[&str]| file("sluiceway.yaml", config(entries).1);
    let (copy, job) = merge_keyed(&world, &[entries(&["app", "web"]), file("web/main.tf", &code)]);
    assert_has(&world.said(copy, "review"), "`app` and `web` have the same state");
    job.run().fails_with("web", "state-not-saved");
    assert_offers_no_deploy(&world.said(copy, "report"));

    let moved = world.propose(&[entries(&["web"]), file("app", GONE)]);
    scoped(&keyed(world.on_pull(moved)), "web").run().expect(0);
    assert_has(&world.said(moved, "review"), "/sluiceway restore web");
    assert_eq!(scoped(&keyed(world.merge(moved)), "web").run().stack("web")["reason"], "state-not-saved");
    scoped(&command(&world, pull, "restore web"), "web").run().ends(0, "web=in-sync");
    assert_eq!(creations(&world), 1);
}

#[test]
fn a_state_that_is_refused_after_its_stack_has_changed_scope_is_restored_there_for_good() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let (pull, job) = merge_keyed(&world, &[file("app/main.tf", backend.block("app") + &database(&pause("db")))]);
    let mut applying = job.start();
    applying.until("db.waits");
    scoped(&keyed(world.push(&[file("README.md", "")])), "app").run();
    write(&world.path("state/db.go"), "");
    upload(&world, &applying.finish().fails_with("app", "state-not-saved"));
    backend.mend();
    scoped(&command(&world, pull, "status"), "app").run().expect(0);
    assert_has(&world.said(pull, "answer"), "\n/sluiceway restore app\n");
    scoped(&command(&world, pull, "restore app"), "app").run().ends(0, "app=in-sync");
    keyed(world.push(&[file("README.md", "back")])).run().ends(0, "");
    assert_eq!(creations(&world), 1);
}

#[test]
fn a_restore_replaces_only_a_state_that_the_failed_apply_wrote() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let objects = |input: u8| {
        format!(
            "resource \"terraform_data\" \"kept\" {{}}\nresource \"terraform_data\" \"edited\" {{ input = {input} }}\n"
        )
    };
    world.push(&[file("app/main.tf", backend.block("app") + &objects(1))]);
    world.apply("app");
    let (pull, job) = merge_keyed(&world, &[file("app/main.tf", backend.block("app") + &objects(2) + &database(""))]);
    let ran = job.run().fails_with("app", "state-not-saved");
    upload(&world, &ran);
    backend.mend();
    backend.stored.lock().unwrap().locks.clear();

    let (name, text) = config(&["other"]);
    let removing = world.propose(&[file(name, text), set("other", 1)]);
    keyed(world.on_pull(removing)).run();
    assert_has(&world.said(removing, "review"), "Once `app` is removed, nothing guards its unsaved state.");

    let before: Value = serde_json::from_str(&backend.state("app")).unwrap();
    let after: Value = serde_json::from_slice(&fs::read(ran.workspace.join("app/errored.tfstate")).unwrap()).unwrap();
    let object = |state: &Value, name: &str| {
        state["resources"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    };
    let (kept, edited, db) = (object(&before, "kept"), object(&before, "edited"), object(&after, "db"));
    let write_next = |resources: &[&Value]| {
        let mut state = before.clone();
        (state["serial"], state["resources"]) = (json!(before["serial"].as_u64().unwrap() + 1), json!(resources));
        backend.stored.lock().unwrap().states.insert("app".to_owned(), state.to_string().into());
        state.to_string()
    };
    let mut second_db = db.clone();
    second_db["instances"][0]["attributes"]["id"] = json!("made by hand");
    let mut tainted = kept.clone();
    tainted["instances"][0]["status"] = json!("tainted");
    for by_hand in [&[&kept, &edited, &second_db][..], &[&edited], &[&kept], &[&tainted, &edited]] {
        let state = write_next(by_hand);
        command(&world, pull, "restore app").run().fails_with("app", "state-not-saved");
        assert_has(&world.said(pull, "answer"), "Do not push the unsaved state.");
        assert_eq!(backend.state("app"), state);
    }
    // A long apply saves such a state on its way.
    write_next(&[&kept, &edited, &db]);
    command(&world, pull, "restore app").run().ends(0, "app=in-sync");
}

#[test]
fn a_state_that_cannot_be_parsed_is_not_taken_for_somebody_elses() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let (pull, job) = merge_keyed(&world, &[file("app/main.tf", backend.block("app") + &database(""))]);
    upload(&world, &job.run().fails_with("app", "state-not-saved"));
    backend.mend();
    world.wrap("tofu", "[ -n \"$CHATTY\" ] && [ $1 = state ] && echo 'Logged in.'; exec \"$real\" \"$@\"");
    command(&world, pull, "restore app").env("CHATTY", "1").run().fails_with("app", "state-not-saved");
    let answer = world.said(pull, "answer");
    assert_has(&answer, "What `state pull` printed is not a state");
    assert!(!answer.contains("Do not push the unsaved state."), "{answer}");
    assert_eq!(backend.state("app"), "");
    command(&world, pull, "restore app").run().ends(0, "app=in-sync");
}

#[test]
fn a_restore_accepts_a_state_that_a_person_has_pushed_already() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let (pull, job) = merge_keyed(&world, &[file("app/main.tf", backend.block("app") + &database(""))]);
    let ran = job.run().fails_with("app", "state-not-saved");
    upload(&world, &ran);
    let mut pushed: Value =
        serde_json::from_slice(&fs::read(ran.workspace.join("app/errored.tfstate")).unwrap()).unwrap();
    pushed["serial"] = json!(pushed["serial"].as_u64().unwrap() + 1);
    let states = HashMap::from([("app".to_owned(), pushed.to_string().into())]);
    *backend.stored.lock().unwrap() = Stored { states, ..Stored::default() };
    command(&world, pull, "restore app").run().ends(0, "app=in-sync");
}

#[test]
fn without_a_key_there_is_no_copy_and_a_discard_applies_nothing() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let with_dashboard = file("sluiceway.yaml", config(&["app"]).1 + "dashboard: {issue: true}\n");
    let pull = world.reviewed(&[file("app/main.tf", backend.block("app") + &database("")), with_dashboard]);
    let job = world.merge(pull).input("lock-timeout", "0");
    let ran = job.run().fails_with("app", "state-not-saved");
    assert!(ran.outputs["unsaved-state"].is_empty() && !ran.workspace.join(".sluiceway/unsaved").exists());
    assert_has(&world.said(pull, "report"), "Then post `/sluiceway discard-unsaved app`.");
    assert_offers_no_deploy(&world.github.state().issues.values().next().unwrap().body);
    backend.mend();
    backend.stored.lock().unwrap().locks.clear();

    // At a terminal, the tool's file takes the place of the ledger.
    let at_terminal = |args: &[&str]| {
        let output = world.command(&tools::sluiceway()).args(args).current_dir(&ran.workspace).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let preview: Value = serde_json::from_str(&at_terminal(&["preview", "--format", "json"])).unwrap();
    assert_has(&preview["stacks"][0]["warnings"].to_string(), "app/errored.tfstate");
    let said = at_terminal(&["deploy", "--stack", "app", "--hash", preview["stacks"][0]["hash"].as_str().unwrap()]);
    assert_has(&said, "An earlier deploy left its state in `app/errored.tfstate`.");

    let discard = world.say(pull, "maintainer", "/sluiceway discard-unsaved app");
    discard.rerun().fails_with("app", "state-not-saved");
    discard.run().ends(1, "app=unreviewed");
    assert_has(&world.said(pull, "answer"), "or when an unsaved state is restored or discarded");
    job.rerun().ends(1, "app=unreviewed");
    world.confirm(pull).rerun().fails_with("app", "refused").logs("could create objects twice");
    assert_eq!(creations(&world), 1);
    world.confirm(pull).run().ends(0, "app=deployed");
}

#[test]
fn a_discard_uses_up_the_review_of_an_open_pull_request_until_that_is_previewed_again() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let pull = world.reviewed(&[file("app/main.tf", backend.block("app") + &database(""))]);
    world.merge(pull).input("lock-timeout", "0").run().fails_with("app", "state-not-saved");
    backend.mend();
    backend.stored.lock().unwrap().locks.clear();
    let open = world.reviewed(&[extra("app", "x")]);
    world.say(pull, "maintainer", "/sluiceway discard-unsaved app").run().ends(1, "app=unreviewed");

    world.merge(open).run().ends(1, "app=unreviewed").logs("restored or discarded");
    assert_eq!(creations(&world), 1);
    world.merge(world.reviewed(&[extra("app", "y")])).run().ends(0, "app=deployed");
}

#[test]
fn a_discard_also_uses_up_a_review_that_was_made_for_the_stacks_next_scope() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let pull = world.reviewed(&[file("app/main.tf", backend.block("app") + &database(""))]);
    world.merge(pull).input("lock-timeout", "0").run().fails_with("app", "state-not-saved");
    backend.mend();
    backend.stored.lock().unwrap().locks.clear();
    let open = reviewed_in(&world, &["app"], &[extra("app", "x")]);
    world.say(pull, "maintainer", "/sluiceway discard-unsaved app").run().ends(1, "app=unreviewed");

    scoped(&world.merge(open), "app").run().ends(1, "app=unreviewed").logs("restored or discarded");
    assert_eq!(creations(&world), 1);
}

#[test]
fn the_review_warns_when_a_removed_stack_with_an_unsaved_state_comes_back_under_a_new_id() {
    let world = empty_stacks(&["app", "other"]);
    let backend = Backend::start(&world, usize::MAX);
    let code = backend.block("app") + &database("");
    merge_keyed(&world, &[file("app/main.tf", &code)]).1.run().fails_with("app", "state-not-saved");
    backend.mend();
    world.merge(world.propose(&[file("app", GONE), file("sluiceway.yaml", config(&["other"]).1)])).run().expect(0);
    let back = world.reviewed(&[file("db/main.tf", &code), file("sluiceway.yaml", config(&["other", "db"]).1)]);
    assert_has(&world.said(back, "review"), "The preview of `db` may be wrong");
}

#[test]
fn a_printed_state_is_kept_out_of_the_log_and_restored_for_terraform() {
    let world =
        World::new(&[file("sluiceway.yaml", "stacks: [{path: app, tool: terraform}]"), file("app/main.tf", "")]);
    world.link("terraform", &installed("terraform-1.14/bin/terraform"));
    world.link("mkdir", &tools::on_path("mkdir"));
    let backend = Backend::start(&world, usize::MAX);
    // The state is longer than any other line that we read.
    let large = "resource \"terraform_data\" \"large\" {\n  input = format(\"%700000s\", \"x\")\n}\n";
    let code = backend.block("app") + large + &database("mkdir errored.tfstate");
    let (pull, job) = merge_keyed(&world, &[file("app/main.tf", code)]);
    let ran = job.run().fails_with("app", "state-not-saved");
    assert!(!ran.log.contains("CANARY-db"), "{}", ran.log);
    backend.mend();

    command(&world, pull, "restore app").run().fails_with("app", "state-not-saved");
    assert_has(&world.said(pull, "answer"), "Run 1 has no artifact");
    upload(&world, &ran);
    // Terraform does not say when the lock was taken, so a person must free it.
    command(&world, pull, "restore app").run().fails_with("app", "state-not-saved");
    let lock: Value = serde_json::from_slice(&backend.stored.lock().unwrap().locks.remove("app").unwrap()).unwrap();
    assert_has(&world.said(pull, "answer"), lock["ID"].as_str().unwrap());
    assert!(!world.said(pull, "answer").contains("Run this job again"));
    command(&world, pull, "restore app").run().ends(0, "app=in-sync");
    assert_has(&backend.state("app"), "CANARY-db");
}

#[test]
fn an_encrypted_state_in_terragrunts_cache_is_restored_and_stays_encrypted() {
    ["", "download_dir = \"${get_terragrunt_dir()}/../downloads\""].into_iter().for_each(restores_a_unit);
}

fn restores_a_unit(download_dir: &str) {
    let world = World::new(&[config(&["app, options: {wrapper: terragrunt}"]), ("app/terragrunt.hcl", String::new())]);
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let backend = Backend::start(&world, usize::MAX);
    let (pull, job) = merge_keyed(
        &world,
        &[
            file("app/terragrunt.hcl", format!("{download_dir}\nterraform {{\n  source = \"../module\"\n}}")),
            file("module/main.tf", backend.block("app") + &database("") + ENCRYPTION),
        ],
    );
    let ran = job.run().fails_with("app", "state-not-saved");
    assert_has(&fs::read_to_string(ran.workspace.join("app/errored.tfstate")).unwrap(), "encrypted_data");
    upload(&world, &ran);
    backend.mend();
    command(&world, pull, "restore app").run().ends(0, "app=in-sync");
    assert!(backend.state("app").contains("encrypted_data") && !backend.state("app").contains("CANARY"));
}

#[test]
fn two_stacks_of_one_directory_keep_their_states_apart_and_no_push_is_forced() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let env = format!("{{TF_HTTP_ADDRESS: '{}/{{name}}', TF_VAR_name: '{{name}}'}}", backend.server.uri());
    let (name, text) = config(&[&format!("app, each: [a, b], options: {{ownInit: true}}, env: {env}")]);
    let code = "terraform {\n  backend \"http\" {}\n}\nvariable \"name\" {}\n".to_owned()
        + &running("db", &format!("touch {STATE}/created"), "input = \"CANARY-${var.name}\"");
    let stale = r#"{"version": 4, "serial": 9, "lineage": "stale", "resources": []}"#;
    let (pull, job) = merge_keyed(&world, &[file(name, text), file("app/main.tf", code)]);
    let ran =
        job.input("concurrency", "1").file("app/errored.tfstate", stale).run().ends(1, "app:a=failed, app:b=failed");
    upload(&world, &ran);
    backend.mend();
    let other = r#"{"version": 4, "serial": 1, "lineage": "other", "outputs": {"o": {"value": 1, "type": "number"}},
        "resources": [{"mode": "managed", "type": "terraform_data", "name": "x",
        "provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [{"attributes": {"id": "x"}}]}]}"#;
    backend.stored.lock().unwrap().states.insert("b".to_owned(), other.into());
    let both = command(&world, pull, "restore app:a\n/sluiceway restore app:b").env("TF_CLI_ARGS_state_push", "-force");
    both.run().ends(1, "app:a=in-sync, app:b=failed");
    assert_has(&world.said(pull, "answer"), "a push is never forced");
    assert_has(&backend.state("a"), "CANARY-a");
    assert_eq!(backend.state("b"), other);
}

#[test]
fn a_cancelled_job_remembers_the_state_and_leaves_its_copy() {
    let world = empty_stacks(&["app"]);
    let backend = Backend::start(&world, usize::MAX);
    let (_, job) = merge_keyed(&world, &[file("app/main.tf", backend.block("app") + &database(&pause("apply")))]);
    let mut run = job.start();
    run.until("apply.waits");
    run.signal(Signal::SIGINT);
    assert_eq!(run.finish().fails_with("app", "state-not-saved").outputs["unsaved-state"], ".sluiceway/unsaved");
    backend.mend();
    job.rerun().fails_with("app", "state-not-saved");
}

/// Pulumi retries a refused checkpoint for over half a minute, so a script prints what 3.125 then says.
#[test]
fn after_an_unlock_the_advice_is_to_restore_and_not_to_run_the_job_again() {
    let world =
        World::new(&[file("sluiceway.yaml", "stacks: [{path: app, tool: terraform}]"), file("app/main.tf", "")]);
    world.link("terraform", &installed("terraform-1.5/bin/terraform"));
    let backend = Backend::start(&world, usize::MAX);
    let (pull, job) = merge_keyed(&world, &[file("app/main.tf", backend.block("app") + &database(""))]);
    upload(&world, &job.run().fails_with("app", "state-not-saved"));
    backend.mend();

    let lock: Value = serde_json::from_slice(&backend.stored.lock().unwrap().locks["app"]).unwrap();
    command(&world, pull, &format!("unlock {} app", lock["ID"].as_str().unwrap())).run().expect(0);
    let answer = world.said(pull, "answer");
    assert_has(&answer, "`/sluiceway restore app`");
    assert!(answer.contains("is freed") && !answer.contains("Run the failed job again"), "{answer}");
    command(&world, pull, "restore app").run().ends(0, "app=in-sync");
}

#[test]
fn a_step_that_pulumi_could_not_record_stops_the_stack() {
    let world = pulumi::world("");
    let pull = world.propose(&[pulumi::program("thing('db', size=1)")]);
    pulumi::offline(world.on_pull(pull)).run().expect(0);
    let output = "Diagnostics:\n  lab:index:Thing (db):\n    error: post-step event returned an error: failed to save \
        snapshot: An IO error occurred while writing the new snapshot file\n\nResources:\n    + 1 created\n\nDuration: 37s\n";
    write(&world.path("state/output"), output);
    let export = r#"{"deployment": {"pending_operations": [{"type": "creating"}]}}"#;
    let script = format!("case $1 in up) cat @STATE@/output; exit 255;; stack) echo '{export}'; exit;; esac");
    world.wrap("pulumi", &format!("{script}; exec \"$real\" \"$@\""));
    pulumi::offline(world.merge(pull)).run().fails_with("p:dev", "state-not-saved");
    let report = world.said(pull, "report");
    assert_offers_no_deploy(&report);
    assert_has(&report, "`lab:index:Thing db`");
}

#[test]
fn what_a_tool_warns_of_during_a_deploy_is_in_the_report() {
    let check = "check \"c\" {\n  assert {\n    condition = terraform_data.a.id == \"\"\n    error_message = \"CANARY-1\"\n  }\n}";
    let world = pulumi::world("");
    world.link("tofu", &tools::tofu());
    let pull = world.propose(&[
        file("sluiceway.yaml", "stacks: [{path: app, tool: opentofu}]"),
        file("app/main.tf", module("app", "resource \"terraform_data\" \"a\" {}")),
        file("app/check.tf", check),
        pulumi::program("thing('a', size=1)\nif not pulumi.runtime.is_dry_run():\n    pulumi.warn('CANARY-2')"),
    ]);
    pulumi::offline(world.on_pull(pull)).run().expect(0);
    let ran = pulumi::offline(world.merge(pull)).run().ends(0, "app=deployed, p:dev=deployed");
    let report = world.said(pull, "report");
    assert_has(&report, "`app`: `app/check.tf:3`: The assertion of a `check` block fails.");
    assert_has(&report, "`p:dev`: Pulumi has a warning about `pulumi:pulumi:Stack` `p-dev`");
    assert_eq!(ran.stack("app")["warnings"][0]["file"], "app/check.tf");
}
