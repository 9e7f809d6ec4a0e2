//! Runs a preview, in the stack's own backend or in a private one.

use std::{collections::BTreeMap, fs, path::Path};

use serde::de::IgnoredAny;

use super::{
    commands::{self, Commands},
    document::{Document, ROOT_TYPE},
    exports::Exports,
    messages::watch,
    names::Candidates,
    parse,
    scratch_backend::{ScratchBackend, StackName},
};
use crate::adapters::outputs::StackOutputs;
use crate::core::diff::{Assumption, Op, ParsedPlan, Purpose, Refresh, ValueRules};
use crate::core::failure::{Failure, Reason};
use crate::exec::{
    child::{Call, Stdout},
    session::{Session, captured_text},
};

/// Each stack that a private backend turns out to lack costs one more preview.
const MOST_MISSING_STACKS: usize = 8;
const NO_SAVED_PLAN: &str = "Pulumi did not write the file that `--save-plan` names, so a change to the stack's exports would go unseen. If `pulumi` is a wrapper script, let it pass that flag on.";

pub struct Previewer<'p> {
    pub commands: &'p Commands,
    pub session: &'p Session<'p>,
    pub refresh: Refresh,
    pub backend: Option<&'p ScratchBackend>,
}

pub struct Shown {
    pub parsed: ParsedPlan,
    pub document: Vec<u8>,
    pub outputs: Option<StackOutputs>,
}

/// What one successful `pulumi preview` gives.
#[derive(Default)]
struct Printed {
    document: Vec<u8>,
    /// The names in it that a provider may have generated.
    names: Candidates,
    exports: Exports,
}

impl Previewer<'_> {
    /// `assumable` are the dependencies whose planned exports the backend has.
    pub async fn preview(&self, rules: &ValueRules, assumable: Vec<(StackName, Assumption)>) -> Result<Shown, Failure> {
        let Printed { document, names, exports } = self.run().await?;
        let second = if names.need_a_second_preview() { Some(self.run().await?.names) } else { None };
        let text = captured_text(&document)?;
        let mut parsed = parse::parse(&text, second.as_ref(), rules, self.refresh)?;
        if !assumable.is_empty() {
            let project = &self.commands.name.project;
            let read =
                Vec::from_iter(Document::find(&text)?.references().filter_map(|it| StackName::parse(&it, project)));
            parsed.assumes.extend(assumable.into_iter().filter(|(name, _)| read.contains(name)).map(|(_, it)| it));
        }
        let reads_unknowns = !parsed.assumes.iter().all(Assumption::is_exact);
        exports.add_to(&mut parsed, rules, reads_unknowns)?;
        parsed.lacks_state = parsed.changes.iter().any(|it| it.type_name == ROOT_TYPE && it.op() == Some(&Op::Create));

        let mut outputs = None;
        if self.session.stack.settings.has_dependents && !parsed.changed_outputs.is_empty() {
            let all =
                self.commands.export(self.session).await?.outputs(&self.commands.name, Some(exports.into_values()));
            outputs = Some(all.planned(parsed.changed_outputs.iter().map(|it| it.name.clone()), parsed.lacks_state));
        }
        Ok(Shown { parsed, document, outputs })
    }

    /// Copies a stack that the program reads from the real backend into the private one. Says whether it was missing.
    pub async fn copy_if_missing(&self, reference: &str) -> Result<bool, Failure> {
        let name = StackName::parse(reference, &self.commands.name.project);
        let Some((backend, name)) = self.backend.zip(name).filter(|(backend, name)| !backend.has(name)) else {
            return Ok(false);
        };
        let export = commands::call(self.session, &["stack", "export", &format!("--stack={reference}")]);
        backend.add(&name, &commands::read_export(self.session, export).await?).map(|()| true)
    }

    async fn run(&self) -> Result<Printed, Failure> {
        let session = self.session;
        let mut call = Call {
            stdout: Stdout::Document,
            ..self.commands.operation(session, Purpose::Show, &["--json"], self.refresh)
        };
        let dir = session.private_dir()?;
        let saved_plan = (!session.stack.settings.destroy).then(|| dir.path().join("plan.json"));
        call.args.extend(saved_plan.iter().flat_map(|file| ["--save-plan".into(), file.into()]));
        self.backend.iter().for_each(|backend| call.env.set("PULUMI_BACKEND_URL", backend.url()));
        let mut copied = 0;
        loop {
            let (ended, mut messages) = watch(session, &call).await?;
            let text = captured_text(&ended.stdout)?;
            let document = Document::find(&text);
            // Only the errors go to the log. The rest of the document holds values, and all that the program printed.
            let errors: Vec<&str> = document.iter().flat_map(Document::errors).collect();
            errors.iter().flat_map(|error| error.lines()).for_each(|line| messages.line(line));
            // After a crash, Pulumi still prints a well-formed document, in which the stack looks up to date.
            if !ended.succeeded() || !errors.is_empty() {
                copied += 1;
                match messages.unknown_stack.as_ref().filter(|_| copied <= MOST_MISSING_STACKS) {
                    Some(reference) if self.copy_if_missing(reference).await? => continue,
                    _ => return Err(messages.failure(ended.code)),
                }
            }
            if is_already_destroyed(session, &ended.stdout) {
                return Ok(Printed { document: br#"{"steps": []}"#.to_vec(), ..Printed::default() });
            }
            let names = Candidates::of(&document?)?;
            let exports = saved_plan.as_deref().map(read_exports).transpose()?;
            return Ok(Printed { document: ended.stdout, names, exports: exports.unwrap_or_default() });
        }
    }
}

fn read_exports(saved_plan: &Path) -> Result<Exports, Failure> {
    let plan = fs::read(saved_plan).map_err(|_| Failure::new(Reason::Unreadable, NO_SAVED_PLAN))?;
    Ok(Exports::read(&plan)?)
}

/// The preview of a destroy has no list of steps at all if the stack is empty.
fn is_already_destroyed(session: &Session<'_>, output: &[u8]) -> bool {
    let members = || serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(output);
    session.stack.settings.destroy && members().is_ok_and(|members| !members.contains_key("steps"))
}
