//! Runs the real binary as the runner would, and collects all that it leaves.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use super::{
    github::{Exchange, REPOSITORY, TOKEN, conformance},
    tools::{self, write},
    world::World,
};

/// Who owns the workspace when a job runs in the image.
const RUNNER_USER: u32 = 1001;

#[derive(Clone)]
pub struct Job<'a> {
    world: &'a World,
    pub commit: String,
    pub payload: Value,
    env: BTreeMap<String, String>,
    files: Vec<(String, String)>,
    binary: Option<PathBuf>,
    /// Shell commands that reshape the checkout before the step.
    earlier_steps: Vec<String>,
}

pub struct Running<'a> {
    world: &'a World,
    child: Child,
    workspace: PathBuf,
    temp: PathBuf,
    traffic_before: usize,
    began: Instant,
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub log: String,
    pub summary: String,
    pub outputs: BTreeMap<String, String>,
    /// Null if there is no result file.
    pub result: Value,
    pub requests: Vec<Exchange>,
    pub workspace: PathBuf,
    /// How long the step took, without its checkout.
    pub seconds: f64,
}

impl<'a> Job<'a> {
    pub fn new(world: &'a World, event: &str, commit: &str, payload: Value) -> Self {
        let server = world.github.url();
        let runner = [
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_EVENT_NAME", event),
            ("GITHUB_SHA", commit),
            ("GITHUB_REPOSITORY", REPOSITORY),
            ("GITHUB_ACTOR", "maintainer"),
            ("GITHUB_RUN_ID", "1"),
            ("GITHUB_RUN_ATTEMPT", "1"),
            ("GITHUB_SERVER_URL", "https://github.example"),
            ("GITHUB_API_URL", &format!("{server}/api/v3")),
            ("GITHUB_GRAPHQL_URL", &format!("{server}/api/graphql")),
            ("ACTIONS_RUNTIME_TOKEN", "runtime-token"),
            ("INPUT_GITHUB-TOKEN", TOKEN),
        ];
        let env = runner.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Self {
            world,
            commit: commit.to_owned(),
            payload,
            env,
            files: Vec::new(),
            binary: None,
            earlier_steps: Vec::new(),
        }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn event(&self) -> &str {
        &self.env["GITHUB_EVENT_NAME"]
    }

    pub fn input(self, name: &str, value: &str) -> Self {
        self.env(&format!("INPUT_{}", name.to_uppercase()), value)
    }

    /// A file that an earlier step put into the workspace.
    pub fn file(mut self, name: &str, text: &str) -> Self {
        self.files.push((name.to_owned(), text.to_owned()));
        self
    }

    /// A shell command that runs in the workspace after the checkout.
    pub fn after(mut self, command: &str) -> Self {
        self.earlier_steps.push(command.to_owned());
        self
    }

    /// Runs another build of Sluiceway in the place of today's.
    pub fn binary(mut self, program: PathBuf) -> Self {
        self.binary = Some(program);
        self
    }

    pub fn run(&self) -> Ran {
        self.start().finish()
    }

    /// Runs the job again, as the button does.
    pub fn rerun(&self) -> Ran {
        self.clone().env("GITHUB_RUN_ATTEMPT", "2").run()
    }

    pub fn start(&self) -> Running<'a> {
        let world = self.world;
        let workspace = world.checkout(&self.commit);
        super::git::lay_out(&workspace, &self.files);
        for step in &self.earlier_steps {
            assert!(Command::new("bash").args(["-ec", step]).current_dir(&workspace).status().unwrap().success());
        }
        let temp = workspace.with_extension("temp");
        write(&temp.join("workflow/event.json"), self.payload.to_string());
        ["output", "summary", "env"].iter().for_each(|name| write(&temp.join("file_commands").join(name), ""));
        ["tmp", "home"].iter().for_each(|name| fs::create_dir(temp.join(name)).unwrap());

        let (seen_workspace, seen_temp) = if world.image.is_some() {
            (Path::new("/github/workspace"), Path::new("/github"))
        } else {
            (&*workspace, &*temp)
        };
        let paths = [
            ("GITHUB_EVENT_PATH", "workflow/event.json"),
            ("GITHUB_OUTPUT", "file_commands/output"),
            ("GITHUB_STEP_SUMMARY", "file_commands/summary"),
            ("GITHUB_ENV", "file_commands/env"),
            ("TMPDIR", "tmp"),
        ];
        let paths = paths
            .map(|(name, file)| (name, seen_temp.join(file)))
            .into_iter()
            .chain([("GITHUB_WORKSPACE", seen_workspace.to_owned())]);
        let mut env: BTreeMap<String, String> =
            paths.map(|(name, path)| (name.to_owned(), path.to_str().unwrap().to_owned())).collect();
        env.extend(self.env.clone());
        let mut command = match &world.image {
            Some(image) => in_image(world, image, &workspace, &temp, &env),
            None => world.command(&self.binary.clone().unwrap_or_else(tools::sluiceway)),
        };
        let (log, traffic_before) = (File::create(temp.join("log")).unwrap(), world.github.state().traffic.len());
        let command = if world.image.is_some() { &mut command } else { command.envs(&env) };
        let child = command
            .current_dir(&workspace)
            .stdin(Stdio::null())
            .stderr(log.try_clone().unwrap())
            .stdout(log)
            .spawn()
            .unwrap();
        Running { world, child, workspace, temp, traffic_before, began: Instant::now() }
    }
}

/// The runner's own `docker run`, less the Docker socket, plus the host's network and the directory of the state.
fn in_image(world: &World, image: &str, workspace: &Path, temp: &Path, env: &BTreeMap<String, String>) -> Command {
    assert!(
        Command::new("chown")
            .arg("-R")
            .arg(format!("{RUNNER_USER}:{RUNNER_USER}"))
            .arg(workspace)
            .arg(temp.join("home"))
            .status()
            .unwrap()
            .success()
    );
    let engine = std::env::var("CONTAINER_RUN").unwrap_or_else(|_| "docker run".to_owned());
    let mut words = engine.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["--rm", "--network=host", "--workdir", "/github/workspace", "-e", "HOME=/github/home"]);
    let of_host = ["PATH", "HOME", "PULUMI_PYTHON_CMD"];
    for (name, value) in world.env.iter().filter(|(name, _)| !of_host.contains(&name.as_str())).chain(env) {
        command.arg("-e").arg(format!("{name}={value}"));
    }
    let state = world.path("state");
    let mounts =
        ["workflow", "file_commands", "home", "tmp"].map(|name| (temp.join(name), Path::new("/github").join(name)));
    for (from, to) in mounts.into_iter().chain([
        (workspace.to_owned(), "/github/workspace".into()),
        (state.clone(), "/github/state".into()),
        (state.clone(), state),
    ]) {
        command.arg("-v").arg(format!("{}:{}", from.display(), to.display()));
    }
    command.arg(image);
    command
}

impl Running<'_> {
    /// Waits until a file exists in the directory of the state.
    pub fn until(&mut self, name: &str) {
        let (file, began) = (self.world.path("state").join(name), Instant::now());
        while !file.exists() {
            let log = || fs::read_to_string(self.temp.join("log")).unwrap();
            assert!(
                self.child.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_secs(300),
                "{name} never came:\n{}",
                log()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// Every job is held to what must never happen: a leak, a plan left behind, a request that GitHub would not take.
    pub fn finish(mut self) -> Ran {
        let (status, seconds) = (self.child.wait().unwrap().code(), self.began.elapsed().as_secs_f64());
        let read = |name: &str| fs::read_to_string(self.temp.join(name)).unwrap();
        let output_text = read("file_commands/output");
        let outputs = read_outputs(&output_text);
        let result_text = outputs
            .get("result-file")
            .and_then(|file| fs::read_to_string(self.workspace.join(file)).ok())
            .unwrap_or_default();
        let requests = self.world.github.state().traffic[self.traffic_before..].to_vec();
        let (log, summary) = (read("log"), read("file_commands/summary"));

        let sent: String = requests.iter().map(|exchange| exchange.body.to_string()).collect();
        let annotations: String = log
            .lines()
            .filter(|line| ["::error", "::warning", "::notice"].iter().any(|command| line.starts_with(command)))
            .collect();
        for (place, text) in [
            ("a request", &sent),
            ("the summary", &summary),
            ("the outputs", &output_text),
            ("the result file", &result_text),
            ("an annotation", &annotations),
        ] {
            assert!(!text.contains("CANARY-"), "a value reached {place}:\n{text}");
        }
        let payloads = requests.iter().map(|exchange| exchange.body["payload"].to_string().chars().count());
        assert!(payloads.max() <= Some(16_000), "a payload is too long");
        assert!(!log.contains(TOKEN) && !log.contains("panicked at"), "{log}");
        let left: Vec<_> = fs::read_dir(self.temp.join("tmp"))
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .filter(|name| name.to_string_lossy().starts_with("sluiceway"))
            .collect();
        assert!(status.is_none() || left.is_empty(), "{left:?} was left behind");
        for exchange in requests.iter().filter(|_| self.world.checked) {
            conformance::check(exchange).unwrap_or_else(|why| panic!("{why}"));
        }
        if self.world.image.is_some() {
            let roots = Command::new("find")
                .arg(&self.workspace)
                .arg(self.temp.join("home"))
                .args(["-user", "root"])
                .output()
                .unwrap();
            assert_eq!(String::from_utf8_lossy(&roots.stdout), "", "these belong to root");
        }
        Ran {
            status,
            log,
            summary,
            outputs,
            result: serde_json::from_str(&result_text).unwrap_or_default(),
            requests,
            workspace: self.workspace,
            seconds,
        }
    }
}

/// Reads the file of a step's outputs as the runner does.
fn read_outputs(text: &str) -> BTreeMap<String, String> {
    let (mut lines, mut outputs) = (text.lines(), BTreeMap::new());
    while let Some(line) = lines.next() {
        let (name, value) = match line.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None => {
                let (name, end) = line.split_once("<<").unwrap();
                (name, Vec::from_iter(lines.by_ref().take_while(|line| *line != end)).join("\n"))
            }
        };
        outputs.insert(name.to_owned(), value);
    }
    outputs
}

impl Ran {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.log);
        self
    }

    /// Checks the exit status and every stack's state, given as `id=state, id=state`.
    #[track_caller]
    pub fn ends(self, status: i32, states: &str) -> Self {
        let stacks = self.result["stacks"].as_array().into_iter().flatten();
        let found: Vec<String> = stacks
            .map(|stack| {
                format!("{}={}", stack["stackId"].as_str().unwrap(), stack["state"].as_str().unwrap_or("none"))
            })
            .collect();
        assert_eq!(found.join(", "), states, "{}", self.log);
        self.expect(status)
    }

    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        assert!(self.log.contains(text), "the log lacks {text:?}:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn fails_with(self, id: &str, reason: &str) -> Self {
        assert_eq!(self.stack(id)["reason"], reason, "{}", self.log);
        self.expect(1)
    }

    #[track_caller]
    pub fn stack(&self, id: &str) -> &Value {
        let mut stacks = self.result["stacks"].as_array().into_iter().flatten();
        stacks.find(|stack| stack["stackId"] == id).unwrap_or_else(|| panic!("the result has no {id}:\n{}", self.log))
    }

    pub fn code(&self, id: &str) -> String {
        let stack = self.stack(id);
        ["hash", "fingerprint"].iter().filter_map(|key| stack[key].as_str()).collect::<Vec<_>>().join("-")
    }
}
