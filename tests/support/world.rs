//! A repository on the fake GitHub, with a place for its state and the events that people cause.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    git::Git,
    github::{
        GitHub, shapes,
        state::{BOT, Comment, Deployment, Method, State},
    },
    job::Job,
    tools::{self, installed, write, write_program},
};

/// In a file's text, the directory that holds the state.
pub const STATE: &str = "@STATE@";

pub struct World {
    pub github: GitHub,
    /// What the workflow gives every job.
    pub env: BTreeMap<String, String>,
    /// Check each job's traffic against GitHub's schemas.
    pub checked: bool,
    /// Run jobs in this image, as the runner does.
    pub image: Option<String>,
    dir: TempDir,
}

/// A root module with its state outside the checkout.
pub fn module(state_name: &str, code: &str) -> String {
    format!(
        "terraform {{\n  backend \"local\" {{\n    path          = \"{STATE}/{state_name}.tfstate\"\n    workspace_dir = \"{STATE}/{state_name}\"\n  }}\n}}\n{code}\n"
    )
}

/// A root module with one object, `terraform_data.a`. `input` is HCL.
pub fn holding(state_name: &str, input: &str) -> String {
    module(state_name, &format!("resource \"terraform_data\" \"a\" {{\n  input = {input}\n}}"))
}

impl World {
    /// A repository with one commit on `main`, and `tofu`.
    pub fn new(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let dir = tempfile::Builder::new().prefix("world-").tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        ["bin", "state", "mirror", "home"].iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
        let path = |name: &str| root.join(name).to_str().unwrap().to_owned();
        let env = [
            ("PATH", path("bin")),
            ("HOME", path("home")),
            ("TF_CLI_CONFIG_FILE", path("state/cli.tfrc")),
            ("CHECKPOINT_DISABLE", "1".to_owned()),
        ];
        let github = GitHub::start(State::new(Git::init(&root.join("origin"))));
        let mut world = Self {
            github,
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            checked: true,
            image: None,
            dir,
        };
        // Only these are on PATH, so that no test finds a tool of the machine's by accident.
        ["git", "sh", "bash", "sleep", "touch", "cat", "env", "stat", "dirname", "sed"]
            .iter()
            .for_each(|name| world.link(name, &tools::on_path(name)));
        world.link("tofu", &tools::tofu());
        world.use_mirror(&root.join("mirror"));
        // The benchmark and the demo run the tools as users do.
        if cfg!(test) {
            world.shorten_starts();
        }
        let first = world.commit(None, files);
        world.github.state().git.set_branch("main", &first);
        world
    }

    /// A story starts dozens of short processes. This spares Go most of its garbage collection and its idle threads,
    /// and spares Sluiceway the reading of the machine's root certificates.
    fn shorten_starts(&mut self) {
        static ROOT: LazyLock<String> =
            LazyLock::new(|| rcgen::generate_simple_self_signed(["unused.invalid".to_owned()]).unwrap().cert.pem());
        write(&self.path("home/root.pem"), &*ROOT);
        self.set("SSL_CERT_FILE", self.path("home/root.pem"));
        self.set("GOGC", "400");
        self.set("GOMAXPROCS", "1");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(name)
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.env.insert(name.to_owned(), value.as_ref().to_str().unwrap().to_owned());
    }

    pub fn link(&self, name: &str, program: &Path) {
        self.unlink(name);
        symlink(program, self.path("bin").join(name)).unwrap();
    }

    pub fn unlink(&self, name: &str) {
        let _ = fs::remove_file(self.path("bin").join(name));
    }

    /// Puts a shell script in the place of a program. In it, `$real` is the program.
    pub fn wrap(&self, name: &str, script: &str) {
        let file = self.path("bin").join(name);
        let real = fs::read_link(&file).unwrap();
        write_program(&file, &format!("#!/usr/bin/env bash\nreal='{}'\n{}\n", real.display(), self.filled(script)));
    }

    /// Providers come from this directory, and never from the network.
    pub fn use_mirror(&self, dir: &Path) {
        write(
            &self.path("state/cli.tfrc"),
            format!("provider_installation {{\n  filesystem_mirror {{\n    path = {}\n  }}\n}}\n", json!(dir)),
        );
    }

    /// The `local` and `random` providers.
    pub fn with_providers(self) -> Self {
        self.use_mirror(&installed("providers/plugins"));
        self
    }

    /// Pulumi with a `file://` backend, and a provider whose cloud is `state/cloud`.
    pub fn with_pulumi(mut self) -> Self {
        for program in ["pulumi", "pulumi-language-python", "pulumi-language-python-exec"] {
            self.link(program, &installed("pulumi/bin").join(program));
        }
        let python = installed("pulumi-sdk/bin/python3");
        let provider = tools::project("fixtures/recordings/pulumi/_lab/bin/pulumi-resource-lab");
        write_program(
            &self.path("bin/pulumi-resource-lab"),
            &format!("#!/bin/sh\nexec '{}' '{}' \"$@\"\n", python.display(), provider.display()),
        );
        ["state/pulumi", "state/cloud"].iter().for_each(|name| fs::create_dir(self.path(name)).unwrap());
        self.set("PULUMI_PYTHON_CMD", python);
        self.set("PULUMI_BACKEND_URL", format!("file://{}", self.path("state/pulumi").display()));
        self.set("LAB_CLOUD", self.path("state/cloud"));
        let fixed = [
            ("PULUMI_CONFIG_PASSPHRASE", "test"),
            ("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true"),
            ("PULUMI_SKIP_UPDATE_CHECK", "true"),
            ("USER", "test"),
            ("PIP_NO_INDEX", "1"),
        ];
        fixed.iter().for_each(|(name, value)| self.set(name, value));
        self
    }

    fn filled(&self, text: &str) -> String {
        text.replace(STATE, self.path("state").to_str().unwrap())
    }

    pub fn commit(&self, on: Option<&str>, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
        let git = self.github.state().git.clone();
        on.iter().for_each(|commit| git.switch(commit));
        git.commit(&files.iter().map(|(name, text)| (name, self.filled(text.as_ref()))).collect::<Vec<_>>())
    }

    pub fn tip(&self) -> String {
        self.github.state().tip("main")
    }

    /// Opens a pull request for `main`.
    pub fn propose(&self, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> u64 {
        let head = self.commit(Some(&self.tip()), files);
        self.github.state().open_pull("main", head)
    }

    pub fn amend(&self, number: u64, files: &[(impl AsRef<str>, impl AsRef<str>)]) {
        let old = self.github.state().pull(number).head.clone();
        let head = self.commit(Some(&old), files);
        self.github.state().pull(number).head = head;
    }

    /// Opens a pull request and runs its preview, which must pass.
    pub fn reviewed(&self, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> u64 {
        let number = self.propose(files);
        self.on_pull(number).run().expect(0);
        number
    }

    pub fn job(&self, event: &str, commit: &str, mut payload: Value) -> Job<'_> {
        payload["repository"] = shapes::repository(&self.github.state(), false);
        Job::new(self, event, commit, payload)
    }

    pub fn on_pull(&self, number: u64) -> Job<'_> {
        let state = self.github.state();
        let pull = &state.pulls[&number];
        let commit = pull.landed.last().cloned().unwrap_or_else(|| state.test_merge(number));
        let payload = json!({"action": if pull.closed { "closed" } else { "synchronize" }, "number": number, "pull_request": shapes::full_pull(&state, pull)});
        drop(state);
        self.job("pull_request", &commit, payload)
    }

    pub fn on_push(&self, before: &str, after: &str) -> Job<'_> {
        let forced = self.github.state().git.attempt(&["merge-base", "--is-ancestor", before, after]).is_err()
            && before.contains(|c| c != '0');
        self.job(
            "push",
            after,
            json!({"ref": "refs/heads/main", "before": before, "after": after, "forced": forced, "deleted": false}),
        )
    }

    /// Adds the pull request to the merge queue, and gives the job for its group.
    pub fn enqueue(&self, number: u64, method: Method) -> Job<'_> {
        let (base, head) = self.github.state().enqueue(number, method);
        let group = json!({
            "base_ref": "refs/heads/main", "base_sha": base, "head_sha": head,
            "head_ref": format!("refs/heads/gh-readonly-queue/main/pr-{number}-{base}"),
        });
        self.job("merge_group", &head, json!({"action": "checks_requested", "merge_group": group}))
    }

    /// Merges, and gives the job that the push starts.
    pub fn merge_by(&self, number: u64, method: Method) -> Job<'_> {
        let (before, after) = self.github.state().merge(number, method);
        self.on_push(&before, &after)
    }

    pub fn merge(&self, number: u64) -> Job<'_> {
        self.merge_by(number, Method::Squash)
    }

    /// Pushes to `main` without a pull request.
    pub fn push(&self, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Job<'_> {
        self.move_main(&self.commit(Some(&self.tip()), files))
    }

    pub fn move_main(&self, to: &str) -> Job<'_> {
        self.move_main_as("maintainer", to)
    }

    pub fn move_main_as(&self, by: &str, to: &str) -> Job<'_> {
        let before = self.tip();
        self.github.state().git.set_branch("main", to);
        self.github.state().pushes.push([&before, to, by].map(str::to_owned));
        self.on_push(&before, to).env("GITHUB_ACTOR", by)
    }

    /// Comments on a pull request or an issue, and gives the job that this starts.
    pub fn say(&self, thread: u64, by: &str, body: &str) -> Job<'_> {
        let mut state = self.github.state();
        let comment = shapes::comment(&state.comment(thread, by, body));
        let issue = state
            .issues
            .get(&thread)
            .map_or_else(|| json!({"number": thread, "body": null, "pull_request": {}}), shapes::issue);
        drop(state);
        self.job("issue_comment", &self.tip(), json!({"action": "created", "issue": issue, "comment": comment}))
    }

    /// A maintainer posts the lines of the pull request's report.
    pub fn confirm(&self, pull: u64) -> Job<'_> {
        self.say(pull, "maintainer", &lines_to_copy(&self.said(pull, "report")))
    }

    /// `schedule` or `workflow_dispatch`, on the tip of `main`.
    pub fn on(&self, event: &str) -> Job<'_> {
        self.job(event, &self.tip(), json!({}))
    }

    /// Runs a real tool in a directory of a fresh checkout of `main`, as a person at a terminal would.
    pub fn by_hand(&self, dir: &str, commands: &[&[&str]]) -> String {
        let checkout = self.checkout(&self.tip()).join(dir);
        let run = |args: &&[&str]| {
            let output =
                self.command(&self.path("bin").join(args[0])).args(&args[1..]).current_dir(&checkout).output().unwrap();
            let text = String::from_utf8_lossy(&output.stdout).into_owned();
            assert!(output.status.success(), "{args:?}: {text}{}", String::from_utf8_lossy(&output.stderr));
            text
        };
        commands.iter().map(run).collect()
    }

    /// Deploys what `main` has in a directory, past Sluiceway.
    pub fn apply(&self, dir: &str) {
        self.by_hand(dir, &[&["tofu", "init", "-input=false"], &["tofu", "apply", "-auto-approve", "-input=false"]]);
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env);
        command
    }

    /// One commit deep, as `actions/checkout` leaves it. It lies beside `state`.
    pub fn checkout(&self, commit: &str) -> PathBuf {
        let git = Git::init(&self.path(&format!("work-{}", fastrand::u32(..))));
        git.run(&[
            "fetch",
            "--quiet",
            "--depth=1",
            "--upload-pack=git -c uploadpack.allowAnySHA1InWant=true upload-pack",
            &format!("file://{}", self.path("origin").display()),
            commit,
        ]);
        git.switch(commit);
        git.0
    }

    /// The objects in a state file, by address: the input of a `terraform_data`, else all attributes.
    pub fn objects(&self, state_name: &str) -> BTreeMap<String, Value> {
        let files = [format!("state/{state_name}.tfstate"), format!("state/{state_name}/terraform.tfstate")];
        let text = files.iter().find_map(|file| fs::read_to_string(self.path(file)).ok()).unwrap_or_default();
        let state: Value = serde_json::from_str(&text).unwrap_or_default();
        let resources =
            state["resources"].as_array().into_iter().flatten().filter(|resource| resource["mode"] == "managed");
        let instances = resources.flat_map(|resource| {
            resource["instances"].as_array().unwrap().iter().map(move |instance| (resource, instance))
        });
        let objects = instances.map(|(resource, instance)| {
            let module = resource["module"].as_str().map(|module| format!("{module}.")).unwrap_or_default();
            let key = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
            let attributes = &instance["attributes"];
            let value = attributes.get("input").map_or(attributes, |input| &input["value"]);
            (
                format!("{module}{}.{}{key}", resource["type"].as_str().unwrap(), resource["name"].as_str().unwrap()),
                value.clone(),
            )
        });
        objects.collect()
    }

    /// The input of `terraform_data.a`, or null if it is not deployed.
    pub fn value(&self, state_name: &str) -> Value {
        self.objects(state_name).remove("terraform_data.a").unwrap_or_default()
    }

    /// Our comments of a kind: `review`, `report` or `answer`.
    pub fn comments(&self, thread: u64, kind: &str) -> Vec<Comment> {
        let is_it = |comment: &&Comment| {
            comment.thread == thread
                && comment.author.as_deref() == Some(BOT)
                && comment.body.starts_with(&format!("<!-- sluiceway:{kind}"))
        };
        self.github.state().comments.iter().filter(is_it).cloned().collect()
    }

    /// What people see of our newest comment of a kind.
    pub fn said(&self, thread: u64, kind: &str) -> String {
        let comment = self.comments(thread, kind).pop().unwrap_or_else(|| panic!("#{thread} has no {kind} comment"));
        comment.body.split_once('\n').unwrap().1.to_owned()
    }

    /// The deployments that are not marks: the stack, the environment and the last status of each.
    pub fn deploys(&self) -> Vec<[String; 3]> {
        let about = |one: &Deployment| {
            Some([
                one.payload["stackId"].as_str()?.to_owned(),
                one.environment.clone(),
                one.statuses.last().cloned().unwrap_or_default(),
            ])
        };
        self.github.state().deployments.iter().filter_map(about).collect()
    }

    /// The payloads of the marks, oldest first.
    pub fn marks(&self) -> Vec<Value> {
        self.github
            .state()
            .deployments
            .iter()
            .filter(|one| one.payload.get("mark").is_some())
            .map(|one| one.payload.clone())
            .collect()
    }
}

/// The lines to copy in a comment, the first for each stack. One that skips the order counts only if there is no other.
pub fn lines_to_copy(text: &str) -> String {
    let (skipping, in_order): (Vec<&str>, _) = text.split("#### ").partition(|part| part.contains("skips the order"));
    let parts = if in_order.iter().any(|part| part.contains("\n/sluiceway ")) { in_order } else { skipping };
    let mut lines: Vec<&str> =
        parts.into_iter().flat_map(str::lines).filter(|line| line.starts_with("/sluiceway ")).collect();
    let mut stacks = std::collections::BTreeSet::new();
    lines.retain(|line| stacks.insert(line.splitn(4, ' ').nth(3)));
    assert!(!lines.is_empty(), "there is no line to copy in:\n{text}");
    lines.join("\n")
}

/// `terraform_data.<name>`, whose creation runs a shell command.
pub fn running(name: &str, command: &str, more: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n  {more}\n  provisioner \"local-exec\" {{\n    command = {}\n  }}\n}}\n",
        json!(command)
    )
}

/// A shell command that makes the file `<name>.waits` beside the state, and waits there for `<name>.go`.
pub fn pause(name: &str) -> String {
    format!(
        "touch {STATE}/{name}.waits; n=0; while [ ! -e {STATE}/{name}.go ] && [ $n -lt 1200 ]; do sleep 0.1; n=$((n+1)); done; [ -e {STATE}/{name}.go ]"
    )
}

/// A config that declares each directory as an OpenTofu stack. After a directory come more keys, as in `db, deploy: on-request`.
pub fn config(entries: &[&str]) -> (&'static str, String) {
    (
        "sluiceway.yaml",
        entries
            .iter()
            .fold("stacks:\n".to_owned(), |text, entry| format!("{text}  - {{tool: opentofu, path: {entry}}}\n")),
    )
}
