//! Checks a plan against the stack's policies, with Conftest.

use std::{fs, path::Path};

use serde::Deserialize;

use super::policy_data::{self, DataFile};
use crate::adapters::driver::Driver;
use crate::core::failure::{Failure, Notice, Reason};
use crate::core::limits;
use crate::core::text;
use crate::exec::{
    child::{Call, Stdout},
    program::Program,
    session::Session,
};

const CANNOT_RUN: &str =
    "The policies could not be run. Check the directories in `policies`; the job log has Conftest's words.";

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
struct PolicyMessages {
    denials: Vec<String>,
    warnings: Vec<String>,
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

/// Runs the stack's policies on the plan, which is both in `document` and saved in `file`.
/// Their warnings are added to `notices`. An error keeps the stack from deploying.
pub async fn check(
    session: &Session<'_>,
    driver: &dyn Driver,
    document: &[u8],
    file: &Path,
    notices: &mut Vec<Notice>,
) -> Result<(), Failure> {
    let mut printed = Vec::new();
    let mut result = run_conftest(session, file, &mut printed).await;
    let listed = result.iter_mut().flat_map(|messages| [&mut messages.denials, &mut messages.warnings]);
    let shown = listed.flat_map(|messages| messages.iter_mut().take(limits::POLICY_MESSAGES));
    driver.hide_sensitive(document, shown.chain(&mut printed).collect()).map_err(|_| cannot_run())?;
    printed.iter().for_each(|line| session.note(line));
    let PolicyMessages { denials, warnings } =
        result.map_err(|failure| Failure { reason: Reason::Policy, ..failure })?;

    let warnings = sentences(&warnings, "warning", |message| format!("A policy warns: `{message}`"));
    notices.extend(warnings.into_iter().map(|text| Notice { text, location: None }));
    let denials = sentences(&denials, "denial", |message| format!("Denied: `{message}`."));
    if denials.is_empty() { Ok(()) } else { Err(Failure::new(Reason::Policy, denials.join(" "))) }
}

fn cannot_run() -> Failure {
    Failure::new(Reason::Policy, CANNOT_RUN)
}

/// Conftest's errors can quote values, so its lines go to `printed` and not straight to the log.
async fn run_conftest(
    session: &Session<'_>,
    document: &Path,
    printed: &mut Vec<String>,
) -> Result<PolicyMessages, Failure> {
    let mut call = Call {
        // In the stack's directory, Conftest would obey a `conftest.toml` that it finds there.
        dir: session.scratch_dir()?.to_owned(),
        stdin: Some(document.to_owned()),
        stdout: Stdout::Document,
        ..session.call(&CONFTEST)
    };
    call.args.extend(["test", "--all-namespaces", "--no-color", "--parser=json", "--output=json"].map(Into::into));
    let dirs = &session.stack.settings.policies;
    for dir in dirs {
        call.args.extend(["--policy".into(), session.root().join(dir).into()]);
    }
    let (data, copies) = (policy_data::files_to_load(session.root(), dirs)?, session.private_dir()?);
    let copy_of = |file: &DataFile| copies.path().join(file.dir.to_string()).join(&file.path);
    for file in &data {
        write_with_folders(&copy_of(file), &file.content).map_err(|_| cannot_run())?;
    }
    for dir in (0..dirs.len()).filter(|dir| data.iter().any(|file| file.dir == *dir)) {
        call.args.extend(["--data".into(), copies.path().join(dir.to_string()).into()]);
    }
    call.args.push("-".into());
    let ended = session.run(&call, &mut |_, line| printed.push(line.to_owned())).await?;
    let Ok(namespaces) = serde_json::from_slice::<Vec<Namespace>>(&ended.stdout) else {
        let is_blamed = |file: &&DataFile| printed.iter().any(|line| line.contains(&*copy_of(file).to_string_lossy()));
        return Err(data.iter().find(is_blamed).map_or_else(cannot_run, |file| bad_data(&dirs[file.dir], file)));
    };
    let mut messages = PolicyMessages::default();
    for Namespace { failures, warnings } in namespaces {
        messages.denials.extend(failures.into_iter().map(|message| message.msg));
        messages.warnings.extend(warnings.into_iter().map(|message| message.msg));
    }
    let is_explained = ended.succeeded() || !messages.denials.is_empty();
    if is_explained { Ok(messages) } else { Err(cannot_run()) }
}

fn write_with_folders(file: &Path, content: &[u8]) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(file, content)
}

fn bad_data(dir: &str, file: &DataFile) -> Failure {
    let name = Path::new(dir).join(&file.path);
    let fix = "It must be valid JSON or YAML, with a map unless it is in a subfolder. It must not set a value that another data file sets";
    Failure::new(Reason::Policy, format!("The policies read `{}`, which cannot be loaded. {fix}.", name.display()))
}

/// Lists the first messages, each worded by `sentence`, and counts the rest.
fn sentences(messages: &[String], noun: &str, sentence: fn(&str) -> String) -> Vec<String> {
    let (named, rest) = messages.split_at(messages.len().min(limits::POLICY_MESSAGES));
    let worded =
        named.iter().map(|message| sentence(&text::shorten(&message.replace('`', "'"), limits::QUOTE_CHARACTERS)));
    let counted = format!("The policies have {}.", text::count(rest.len(), &format!("more {noun}")));
    worded.chain((!rest.is_empty()).then_some(counted)).collect()
}
