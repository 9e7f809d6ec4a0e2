//! What only the container can show. `scripts/image` runs this, as root, with `SLUICEWAY_IMAGE` set.

#[path = "../support/mod.rs"]
mod support;

use std::{
    fs,
    net::{TcpListener, TcpStream},
    process::{Child, Command},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use nix::sys::signal::Signal;
use support::{
    git::Git,
    net::Front,
    tools::write,
    world::{STATE, World, config, module, pause, running},
};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

fn main() {
    let checks: [(&str, fn()); 5] = [
        (
            "git works for a tool, orphans are reaped, and a job's own PATH hides no program",
            the_container_is_a_sound_host,
        ),
        ("each package manager installs a project by its lock file", package_managers_work),
        ("a cancel reaches the tool, which keeps its state", a_cancel_reaches_the_tool),
        ("a private module comes over HTTPS, and only with its token", modules_over_https),
        ("a private module comes over SSH, and only from a known host", modules_over_ssh),
    ];
    for (name, check) in checks {
        check();
        println!("ok: {name}");
    }
}

/// Every job in the image also checks that nothing in the workspace is left to root.
fn world() -> World {
    let mut world = World::new(&[config(&["app"]), ("app/main.tf", module("app", ""))]);
    (world.checked, world.image) =
        (false, Some(std::env::var("SLUICEWAY_IMAGE").expect("scripts/image sets SLUICEWAY_IMAGE")));
    world
}

fn the_container_is_a_sound_host() {
    let world = world();
    let command = format!(
        "git rev-parse HEAD >{STATE}/head && node --version && make --version && (sleep 0.1 &) && sleep 1 && \
         cat /proc/1/comm >{STATE}/first && ! grep -l '^State:.Z' /proc/[0-9]*/status"
    );
    let pull = world.reviewed(&[("app/probe.tf", running("probe", &command, ""))]);
    world.merge(pull).env("PATH", "/host/bin").run().ends(0, "app=deployed");
    assert_eq!(fs::read_to_string(world.path("state/head")).unwrap().trim(), world.tip());
    assert_eq!(fs::read_to_string(world.path("state/first")).unwrap().trim(), "sluiceway");
}

/// Each makes a lock file for a project without dependencies, and installs by it, which needs no network.
fn package_managers_work() {
    let node = "echo '{\"name\": \"p\", \"version\": \"1.0.0\"}' >package.json";
    let python = "printf '[project]\\nname = \"p\"\\nversion = \"1\"\\nrequires-python = \">=3.9\"\\n' >pyproject.toml";
    let commands = [
        format!("{node} && yarn install --offline && test -f yarn.lock"),
        format!("{node} && pnpm install --offline && test -f pnpm-lock.yaml"),
        format!("{python} && uv sync --offline && test -f uv.lock"),
        format!("{python} && poetry install --no-root && test -f poetry.lock"),
    ];
    let probe = |(index, command)| {
        running(&format!("p{index}"), &format!("cd $(mktemp -d) && export HOME=$PWD && {command}"), "")
    };
    let (world, code) = (world(), commands.into_iter().enumerate().map(probe).collect::<String>());
    world.merge(world.reviewed(&[("app/probe.tf", code)])).run().ends(0, "app=deployed");
}

fn a_cancel_reaches_the_tool() {
    let world = world();
    let code = running("first", "true", "") + &running("slow", &pause("slow"), "depends_on = [terraform_data.first]");
    let mut job = world.merge(world.reviewed(&[("app/slow.tf", code)])).start();
    job.until("slow.waits");
    job.signal(Signal::SIGINT);
    job.finish().fails_with("app", "cancelled");
    assert!(world.objects("app").contains_key("terraform_data.first"));
    assert!(!world.path("state/.app.tfstate.lock.info").exists());
}

fn private_module(world: &World) -> Git {
    let git = Git::init(&world.path("module"));
    git.commit(&[("main.tf", "resource \"terraform_data\" \"a\" {}\n")]);
    git.run(&["update-server-info"]);
    git
}

fn call(source: &str) -> [(&'static str, String); 1] {
    [("app/call.tf", format!("module \"private\" {{\n  source = \"{source}\"\n}}\n"))]
}

fn modules_over_https() {
    let world = world();
    let files = private_module(&world).0.join(".git");
    let serve = move |request: &wiremock::Request| {
        let wanted = format!("Basic {}", STANDARD.encode("x-access-token:module-token"));
        if request.headers.get("authorization").is_none_or(|given| *given != wanted) {
            return ResponseTemplate::new(401).insert_header("www-authenticate", "Basic realm=\"git\"");
        }
        let file = fs::read(files.join(request.url.path().trim_start_matches("/module.git/")));
        file.map_or(ResponseTemplate::new(404), |bytes| ResponseTemplate::new(200).set_body_bytes(bytes))
    };
    let server = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let server = MockServer::start().await;
        Mock::given(any()).respond_with(serve).mount(&server).await;
        server
    });
    let front = Front::before(&server.uri());
    write(&world.path("state/ca.pem"), &front.ca_pem);

    let pull = world.propose(&call(&format!("git::https://{}/module.git", front.address)));
    let job = world.on_pull(pull).env("GIT_SSL_CAINFO", "/github/state/ca.pem");
    job.run().fails_with("app", "tool-error").logs("could not read Username");
    let rewrite = format!("url.https://x-access-token:module-token@{}/.insteadOf", front.address);
    let job = job
        .env("GIT_CONFIG_COUNT", "1")
        .env("GIT_CONFIG_KEY_0", &rewrite)
        .env("GIT_CONFIG_VALUE_0", &format!("https://{}/", front.address));
    assert_eq!(
        job.run().ends(0, "app=pending").stack("app")["changes"][0]["address"],
        "module.private.terraform_data.a"
    );
}

struct Sshd(Child);

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn modules_over_ssh() {
    let world = world();
    let module = private_module(&world).0;
    let key = |name: &str| {
        assert!(
            Command::new("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                .arg(world.path(name))
                .status()
                .unwrap()
                .success()
        );
        fs::read_to_string(world.path(&format!("{name}.pub"))).unwrap()
    };
    let (host_key, other_key, _) = (key("host"), key("other"), key("state/deploy-key"));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {}\nAuthorizedKeysFile {}\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
         PidFile none\nUsePAM yes\nDisableForwarding yes\nForceCommand git upload-pack {}\n",
        world.path("host").display(),
        world.path("state/deploy-key.pub").display(),
        module.display()
    );
    write(&world.path("sshd_config"), settings);
    fs::create_dir_all("/run/sshd").unwrap();
    let _sshd = Sshd(
        Command::new("/usr/sbin/sshd")
            .args(["-D", "-f"])
            .arg(world.path("sshd_config"))
            .spawn()
            .expect("sshd is installed"),
    );
    let listens = || {
        TcpStream::connect(("127.0.0.1", port)).inspect_err(|_| std::thread::sleep(Duration::from_millis(100))).is_ok()
    };
    assert!((0..100).any(|_| listens()), "sshd did not start");

    let pull = world.propose(&call(&format!("git::ssh://root@127.0.0.1:{port}/module.git")));
    let job = world
        .on_pull(pull)
        .env("GIT_SSH_COMMAND", "ssh -i /github/state/deploy-key -o UserKnownHostsFile=/github/state/known_hosts");
    for known in [String::new(), format!("[127.0.0.1]:{port} {other_key}")] {
        write(&world.path("state/known_hosts"), known);
        job.run().fails_with("app", "tool-error").logs("Host key verification failed");
    }
    write(&world.path("state/known_hosts"), format!("[127.0.0.1]:{port} {host_key}"));
    assert_eq!(
        job.run().ends(0, "app=pending").stack("app")["changes"][0]["address"],
        "module.private.terraform_data.a"
    );
}
