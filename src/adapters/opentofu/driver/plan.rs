//! A plan file, from the `plan` that writes it to the `apply` that carries it out.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use tempfile::TempDir;

use super::{
    commands::Commands,
    encryption,
    errors::Fault,
    messages::{Messages, watch},
    outputs, plan_arguments, push, short_show, state_origin,
    unsaved::SaveWatcher,
    variables,
};
use crate::adapters::{
    driver::{DeployEnd, Plan, Previewed},
    opentofu::{origins::Sources, parse},
};
use crate::core::diff::{ParsedPlan, PreviewRequest, Purpose, ValueRules};
use crate::core::failure::Failure;
use crate::exec::{
    child::Ended,
    session::{Session, captured_text},
};

/// The plan file holds every value, so we keep it in a private directory that is deleted when this is dropped.
pub struct SavedPlan<'d> {
    commands: &'d Commands,
    dir: TempDir,
}

/// The tool plans a rewritten copy of the code.
pub struct Rewritten<'r> {
    /// The code as it was.
    pub sources: &'r Sources,
    /// Turns the plan's JSON into what that code would give.
    pub as_original: &'r mut dyn FnMut(&str) -> Result<String, Failure>,
}

impl<'d> SavedPlan<'d> {
    pub async fn make(
        commands: &'d Commands,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
        mut rewritten: Option<Rewritten<'_>>,
    ) -> Result<Previewed<'d>, Failure> {
        let plan = Self { commands, dir: session.private_dir()? };
        let _swap = commands.lock_files.use_own(session);
        let mut call = commands.plan(session, request, &plan.file());
        if request.purpose == Purpose::Deploy {
            plan_arguments::record(&commands.wrapper, &mut call, plan.dir.path())?;
        }
        let (ended, messages) = watch(session, &call).await?;
        let may_have_changes = match ended.code {
            Some(0) if messages.seen.was_excluded => return Err(Fault::Excluded.into()),
            // A wrapper may turn 2 into 0, so the exit status alone does not show an empty plan.
            Some(0) => !messages.shows_nothing(),
            Some(2) if plan.file().exists() => true,
            _ => return Err(messages.failure()),
        };
        let is_shown = may_have_changes || session.stack.settings.needs_document();
        let mut document = if is_shown { plan.show_after_plan(session, &messages).await? } else { Vec::new() };
        if let Some(rewritten) = &mut rewritten {
            document = (rewritten.as_original)(&captured_text(&document)?)?.into();
        }
        let parsed = match may_have_changes {
            true => {
                let (original, needs_sources) = (rewritten.map(|it| it.sources), rules.fingerprint_mode.is_on());
                let own = if needs_sources && original.is_none() { plan.sources(session).await? } else { None };
                let sources = original.filter(|_| needs_sources).or(own.as_ref());
                parse::parse(&captured_text(&document)?, sources, rules, request.refresh)?
            }
            false => ParsedPlan { outlines: rules.outlines.map(|_| Default::default()), ..ParsedPlan::default() },
        };
        let of_wrapper = commands.wrapper.notice().filter(|_| may_have_changes);
        let notices = messages.seen.notices.into_iter().chain(of_wrapper).collect();
        let mut parsed = ParsedPlan { notices, ..parsed };
        encryption::add_rewrite(commands, session, request, messages.seen.unencrypted_method, &mut parsed).await?;
        let outputs = outputs::planned(commands, session, &document, &parsed).await?;
        Ok(Previewed { parsed, plan: Box::new(plan), document, outputs })
    }

    fn file(&self) -> PathBuf {
        self.dir.path().join("plan")
    }

    /// The files that this plan was made from. We ask Terragrunt where the tool ran only if we need to know.
    async fn sources(&self, session: &Session<'_>) -> Result<Option<Sources>, Failure> {
        let in_plan = Sources::in_plan(&self.file(), session.root());
        if in_plan.as_ref().is_some_and(|sources| !sources.may_read_files()) {
            return Ok(in_plan);
        }
        let working_dir = match self.commands.wrapper.is_none() {
            true => Some(session.dir()),
            false => encryption::working_directory(self.commands, session).await?,
        };
        let Some(dir) = working_dir else {
            session.note("Terragrunt did not say where it ran the tool, so the fingerprint covers no file there.");
            return Ok(in_plan);
        };
        let data_dir = &self.commands.data_dir(session);
        Ok(Some(in_plan.unwrap_or_else(|| Sources::on_disk(&dir, data_dir, session.root())).run_in(dir)))
    }

    /// Tries the shortened `show` first. If that fails, the full one either succeeds or reports the real cause.
    async fn show_after_plan(&self, session: &Session<'_>, plan_messages: &Messages<'_>) -> Result<Vec<u8>, Failure> {
        // Terragrunt runs the tool in a directory of its own choice, and may give it a CLI config too.
        if self.commands.wrapper.is_none()
            && !plan_messages.seen.has_dev_overrides
            && let Some(shortened) = short_show::prepare(&self.commands.show(session, &self.file()), &self.file())
        {
            let (ended, _) = watch(session, &shortened).await?;
            if ended.succeeded() {
                return Ok(ended.stdout);
            }
            session.note("`show` failed with Sluiceway's temporary CLI config, so it runs again with yours.");
        }
        self.show(session).await
    }

    async fn show(&self, session: &Session<'_>) -> Result<Vec<u8>, Failure> {
        let mut call = self.commands.show(session, &self.file());
        loop {
            let (ended, messages) = watch(session, &call).await?;
            if ended.succeeded() {
                return Ok(ended.stdout);
            }
            if !messages.seen.rejected_flag || call.env.get("TF_CLI_ARGS").is_none() {
                return Err(messages.failure());
            }
            session.note("`show` rejects a flag in TF_CLI_ARGS, so it runs again without them.");
            call.env.remove("TF_CLI_ARGS");
        }
    }

    /// Writes a var file beside the plan, with the plan's own values of these variables.
    async fn write_variables(&self, session: &Session<'_>, names: &BTreeSet<String>) -> Option<PathBuf> {
        let document = self.show(session).await.ok()?;
        let file = self.dir.path().join("saved.tfvars.json");
        std::fs::write(&file, variables::as_var_file(&captured_text(&document).ok()?, names)?).ok()?;
        Some(file)
    }

    async fn apply<'s>(
        &'s self,
        session: &'s Session<'s>,
        last_var_file: Option<&Path>,
    ) -> (Result<Ended, Failure>, Messages<'s>) {
        let call = self.commands.apply(session, &self.file(), last_var_file);
        let mut messages = Messages::new(session, &call);
        messages.save_watcher = Some(SaveWatcher::new(session, &self.commands.wrapper, &call));
        (messages.run(&call).await, messages)
    }

    /// The state that the apply started from. If the plan is encrypted, we take what the apply has left in the backend.
    async fn state_before(&self, session: &Session<'_>) -> Option<Vec<u8>> {
        match state_origin::state_in_plan(&self.file()) {
            Some(state) => Some(state),
            None => push::pull(self.commands, session).await.ok(),
        }
    }

    /// The result of an apply whose state the backend did not refuse.
    fn judge(&self, ended: &Ended, messages: &Messages<'_>) -> Result<(), Failure> {
        if !ended.succeeded() {
            return Err(messages.failure());
        }
        if !messages.confirms_apply() {
            let cause = if self.commands.wrapper.is_none() { Fault::UnconfirmedApply } else { Fault::SkippedApply };
            return Err(messages.unconfirmed_failure(cause));
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Plan for SavedPlan<'_> {
    async fn deploy(&self, session: &Session<'_>) -> DeployEnd {
        let _swap = self.commands.lock_files.use_own(session);
        let (mut ended, mut messages) = self.apply(session, None).await;
        if !messages.seen.mismatched.is_empty()
            && let Some(var_file) = self.write_variables(session, &messages.seen.mismatched).await
        {
            session.note("Nothing was applied, so `apply` runs again with the values that the plan holds.");
            (ended, messages) = self.apply(session, Some(&var_file)).await;
        }
        // A unit's `download_dir` can be anywhere, so we ask Terragrunt if the usual places have no file.
        if let Some(save_watcher) =
            messages.save_watcher.as_mut().filter(|it| it.lacks_state() && !self.commands.wrapper.is_none())
            && let Ok(Some(dir)) = encryption::working_directory(self.commands, session).await
        {
            save_watcher.look_in(dir);
        }
        let mut unsaved = messages.save_watcher.take().and_then(SaveWatcher::finish);
        if let Some(state) = unsaved.as_mut().and_then(|it| it.state.as_mut())
            && let Some(before) = self.state_before(session).await
            && let Some(with_before) = state_origin::with_state_before(state, &before)
        {
            *state = with_before;
        }
        let result = ended.and_then(|ended| match unsaved {
            None => self.judge(&ended, &messages),
            Some(_) if messages.has_error() => Err(messages.failure()),
            // The tool saves its state last, so without another error it has made every change.
            Some(_) => Ok(()),
        });
        DeployEnd { result, notices: messages.seen.notices.into_iter().collect(), unsaved }
    }
}
