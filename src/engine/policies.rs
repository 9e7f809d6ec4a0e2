//! Has Conftest judge a plan.

use std::path::Path;

use serde::Deserialize;

use crate::{
    core::failure::Failure,
    exec::{
        child::{Call, Stdout},
        program::Program,
        session::Session,
    },
    render::failures::steps::PolicyFault,
};

pub static CONFTEST: Program = Program {
    name: "conftest",
    packages: &["conftest"],
    version_file: None,
    version_args: &["--version"],
    version_key: "Conftest:",
    version_spoilers: &[],
    floor: None,
    optional: false,
};

/// The messages as the policies wrote them. They can hold any value of the plan.
#[derive(Default)]
pub struct Judgement {
    pub denials: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Namespace {
    #[serde(default)]
    failures: Vec<Message>,
    #[serde(default)]
    warnings: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    msg: String,
}

pub async fn judge(session: &Session<'_>, document: &Path) -> Result<Judgement, Failure> {
    let mut call = Call {
        // It would read a `conftest.toml` in the stack's directory.
        dir: session.scratch_dir()?.to_owned(),
        stdin: Some(document.to_owned()),
        stdout: Stdout::Document,
        ..session.call(&CONFTEST)
    };
    call.args.extend(["test", "--all-namespaces", "--no-color", "--parser=json", "--output=json"].map(Into::into));
    for dir in &session.stack.settings.policies {
        call.args.extend(["--policy".into(), session.root().join(dir).into()]);
    }
    call.args.push("-".into());
    let ended = session.run(&call, &mut |_, line| session.note(line)).await?;
    let namespaces: Vec<Namespace> = serde_json::from_slice(&ended.stdout).map_err(|_| PolicyFault::CannotRun)?;
    let mut judgement = Judgement::default();
    for Namespace { failures, warnings } in namespaces {
        judgement.denials.extend(failures.into_iter().map(|message| message.msg));
        judgement.warnings.extend(warnings.into_iter().map(|message| message.msg));
    }
    let is_explained = ended.succeeded() || !judgement.denials.is_empty();
    if is_explained { Ok(judgement) } else { Err(PolicyFault::CannotRun.into()) }
}
