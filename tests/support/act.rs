//! Runs a workflow file under `act`, on this machine and against the GitHub on loopback.

use std::{fs, path::PathBuf};

use super::{
    github::{REPOSITORY, TOKEN},
    job::Job,
    tools::{self, installed, on_path, project, write},
    world::World,
};

pub const FINGERPRINT_KEY: &str = "0123456789abcdef0123456789abcdef";

/// The stand-ins for other people's actions: the name, the inputs, and a script. Artifacts are files in `$ARTIFACTS`.
/// Each gets a prefix there, because `act` gives every job of a matrix the same `strategy.job-index`.
const STAND_INS: [(&str, &str, &str); 3] = [
    ("actions/upload-artifact@v6", "path", r#"if [ -f "$VALUE" ]; then cp "$VALUE" "$ARTIFACTS/$$-$VALUE"; fi"#),
    ("actions/download-artifact@v7", "path", r#"mkdir "$VALUE"; cp -r "$ARTIFACTS"/. "$VALUE""#),
    ("aws-actions/configure-aws-credentials@v5", "role-to-assume", LOGIN),
];

/// It makes the subject as GitHub does, and compares it with the patterns in `$TRUSTED`. A fork gets no token.
const LOGIN: &str = r#"subject=ref:$GITHUB_REF
        if [ "$GITHUB_EVENT_NAME" = pull_request ]; then subject=pull_request; fi
        if [ "${{ github.event.pull_request.head.repo.fork }}" = true ]; then echo "no OIDC token"; exit 1; fi
        set -f; for pattern in $TRUSTED; do if [[ $subject == $pattern ]]; then echo "logged in"; exit; fi; done
        echo "not trusted: $subject"; exit 1"#;

pub struct Act<'a> {
    world: &'a World,
    /// The patterns of the OIDC subjects that the cloud trusts, after `repo:OWNER/REPO:`.
    pub trusted: Vec<String>,
}

pub struct Acted {
    pub log: String,
    /// Each job that ran, as `name=succeeded` or `name=failed`, sorted.
    pub jobs: Vec<String>,
}

impl<'a> Act<'a> {
    pub fn new(world: &'a World, workflow: &str) -> Self {
        // This version of act rejects the setting.
        write(&world.path("act/workflow.yml"), workflow.replace(", queue: max", "").replace("      queue: max\n", ""));
        write(&world.path("act/sluiceway/action.yml"), fs::read(project("runner/action.yml")).unwrap());
        write(&world.path("act/sluiceway/start"), format!("exec '{}'", tools::sluiceway().display()));
        for (name, input, script) in STAND_INS {
            let step = format!(
                "- shell: bash\n      env: {{VALUE: '${{{{ inputs.{input} }}}}'}}\n      run: |\n        {script}"
            );
            let action =
                format!("name: stand-in\ninputs: {{{input}: {{}}}}\nruns:\n  using: composite\n  steps:\n    {step}\n");
            write(&Self::dir_of(world, name).join("action.yml"), action);
        }
        ["cp", "mkdir"].iter().for_each(|name| world.link(name, &on_path(name)));
        Self { world, trusted: Vec::new() }
    }

    fn dir_of(world: &World, action: &str) -> PathBuf {
        world.path("act").join(action.replace(['/', '@'], "-"))
    }

    /// Runs the workflow for the event of the job.
    pub fn run(&self, job: &Job<'_>) -> Acted {
        let (world, event, server) = (self.world, job.event(), self.world.github.url());
        let checkout = world.checkout(&job.commit);
        let (payload, artifacts) = (checkout.with_extension("json"), checkout.with_extension("artifacts"));
        write(&payload, job.payload.to_string());
        fs::create_dir(&artifacts).unwrap();
        let reference = match event {
            "pull_request" => format!("refs/pull/{}/merge", job.payload["number"]),
            "merge_group" => job.payload["merge_group"]["head_ref"].as_str().unwrap().to_owned(),
            _ => "refs/heads/main".to_owned(),
        };
        let mut act = world.command(&installed("act/bin/act"));
        act.args([event, "--actor=maintainer", "-P", "ubuntu-latest=-self-hosted", "--no-cache-server"]);
        act.args(["--action-offline-mode", "--container-daemon-socket", "-"]);
        act.arg("-W").arg(world.path("act/workflow.yml")).arg("-e").arg(payload);
        act.arg(format!("--local-repository=sluiceway/action@v1={}", world.path("act/sluiceway").display()));
        for (name, ..) in STAND_INS {
            act.arg(format!("--local-repository={name}={}", Self::dir_of(world, name).display()));
        }
        act.args([
            format!("--secret=GITHUB_TOKEN={TOKEN}"),
            format!("--secret=SLUICEWAY_FINGERPRINT_KEY={FINGERPRINT_KEY}"),
        ]);
        let variables = [
            ("GITHUB_API_URL", format!("{server}/api/v3")),
            ("GITHUB_GRAPHQL_URL", format!("{server}/api/graphql")),
            ("GITHUB_SERVER_URL", "https://github.example".to_owned()),
            ("GITHUB_REPOSITORY", REPOSITORY.to_owned()),
            ("GITHUB_RUN_ID", fastrand::u32(..).to_string()),
            ("GITHUB_REF", reference),
            ("SHA_REF", job.commit.clone()),
            ("ARTIFACTS", artifacts.display().to_string()),
            ("TRUSTED", self.trusted.join(" ")),
        ];
        act.args(variables.map(|(name, value)| format!("--env={name}={value}")));
        let output = act.env("ACT_DISABLE_VERSION_CHECK", "1").current_dir(checkout).output().unwrap();
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let ended = |line: &str| {
            let name = line.split_once('/')?.1.split(']').next()?.trim();
            Some(format!("{name}={}", line.split_once("🏁  Job ")?.1))
        };
        let mut jobs = Vec::from_iter(log.lines().filter_map(ended));
        jobs.sort();
        Acted { log, jobs }
    }
}

impl Acted {
    /// `jobs` are all that ran, in the order of their names. One without `=failed` must have succeeded.
    #[track_caller]
    pub fn ran(self, jobs: &str) -> Self {
        assert_eq!(self.jobs.join(" ").replace("=succeeded", ""), jobs, "{}", self.log);
        self
    }
}
