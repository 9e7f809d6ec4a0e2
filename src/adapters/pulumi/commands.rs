//! Pulumi's command lines for one stack.

use std::ffi::OsString;

use semver::Version;

use super::{
    messages::watch,
    scratch_backend::{Exported, StackName},
};
use crate::core::diff::{Purpose, Refresh};
use crate::core::failure::Failure;
use crate::exec::{
    child::{Call, Stdout},
    program::Program,
    session::{Session, captured_text},
};

pub static PULUMI: Program = Program {
    name: "pulumi",
    packages: &["pulumi"],
    version_file: None,
    version_args: &["version"],
    version_key: "",
    version_spoilers: &[],
    floor: Some(Version::new(3, 125, 0)),
    optional: false,
};

pub struct Commands {
    pub name: StackName,
}

impl Commands {
    pub fn on_stack(&self, session: &Session<'_>, args: &[&str]) -> Call {
        let stack = match &session.stack.settings.organization {
            Some(organization) => format!("{organization}/{}", self.name.stack),
            None => self.name.stack.clone(),
        };
        call(session, &[args, &["--stack", &stack]].concat())
    }

    /// Builds a preview or a deploy. We always pass `--refresh`, or else the project's own option would decide.
    pub fn operation(&self, session: &Session<'_>, purpose: Purpose, flags: &[&str], refresh: Refresh) -> Call {
        let verb: &[&str] = match (purpose, session.stack.settings.destroy) {
            (Purpose::Show, false) => &["preview"],
            (Purpose::Show, true) => &["destroy", "--preview-only"],
            (Purpose::Deploy, false) => &["up"],
            (Purpose::Deploy, true) => &["destroy"],
        };
        let mut call = self.on_stack(session, &[verb, flags, &[&format!("--refresh={}", refresh.is_on())]].concat());
        let replaced = session.stack.forced_replace.as_deref().filter(|_| !session.stack.settings.destroy);
        call.args.extend(replaced.map(replace_flag));
        call
    }

    pub async fn export(&self, session: &Session<'_>) -> Result<Exported, Failure> {
        read_export(session, self.on_stack(session, &["stack", "export"])).await
    }
}

/// People may give the whole URN or only its end, which is the resource's name.
fn replace_flag(address: &str) -> OsString {
    let start = if address.starts_with("urn:") { "" } else { "**::" };
    format!("--replace={start}{address}").into()
}

pub async fn read_export(session: &Session<'_>, call: Call) -> Result<Exported, Failure> {
    Ok(Exported::read(&captured_text(&run(session, &Call { stdout: Stdout::Document, ..call }).await?)?)?)
}

pub fn call(session: &Session<'_>, args: &[&str]) -> Call {
    let mut call = session.call(&PULUMI);
    call.args.extend(args.iter().chain(&["--non-interactive", "--color", "never"]).map(OsString::from));
    call.env.set("PULUMI_SKIP_UPDATE_CHECK", "true");
    call.env.remove("PULUMI_ENABLE_STREAMING_JSON_PREVIEW");
    call.env.remove("PULUMI_OPTION_JSON");
    call.env.remove("PULUMI_OPTION_SHOW_SECRETS");
    call
}

pub async fn run(session: &Session<'_>, call: &Call) -> Result<Vec<u8>, Failure> {
    let (ended, messages) = watch(session, call).await?;
    if ended.succeeded() { Ok(ended.stdout) } else { Err(messages.failure(ended.code)) }
}
