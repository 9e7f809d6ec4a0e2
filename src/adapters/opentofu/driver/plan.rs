//! A plan file, from the `plan` that writes it to the `apply` that carries it out.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use tempfile::TempDir;

use super::{commands::Commands, messages::watch, variables};
use crate::{
    adapters::{
        driver::{Plan, Previewed},
        opentofu::fold,
    },
    core::{
        diff::{
            preview::{Folded, PreviewRequest},
            values::ValueRules,
        },
        failure::Failure,
    },
    exec::session::{Session, captured_text},
    render::failures::opentofu::{Fault, Note},
};

/// The file holds every value, so it lies in a private directory that goes when this is dropped.
pub struct SavedPlan<'d> {
    commands: &'d Commands,
    dir: TempDir,
}

impl<'d> SavedPlan<'d> {
    pub async fn make(
        commands: &'d Commands,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<Previewed<'d>, Failure> {
        let plan = Self { commands, dir: session.private_dir()? };
        let _locks = commands.locks.use_own(session);
        let (ended, messages) = watch(session, &commands.plan(session, request, &plan.file())).await?;
        let may_have_changes = match ended.code {
            Some(0) if messages.was_excluded => return Err(Fault::Excluded.into()),
            // A wrapper may turn 2 into 0, so the exit status alone does not show an empty plan.
            Some(0) => !messages.shows_nothing(),
            Some(2) if plan.file().exists() => true,
            _ => return Err(messages.failure()),
        };
        let is_shown = may_have_changes || session.stack.settings.needs_document();
        let document = if is_shown { plan.show(session).await? } else { Vec::new() };
        let folded = match may_have_changes {
            true => fold::fold(&captured_text(&document)?, rules, request.refresh)?,
            false => Folded::default(),
        };
        let folded = Folded { notices: messages.notices.into_iter().collect(), ..folded };
        Ok(Previewed { folded, plan: Box::new(plan), document })
    }

    fn file(&self) -> PathBuf {
        self.dir.path().join("plan")
    }

    async fn show(&self, session: &Session<'_>) -> Result<Vec<u8>, Failure> {
        let mut call = self.commands.show(session, &self.file());
        loop {
            let (ended, messages) = watch(session, &call).await?;
            if ended.succeeded() {
                return Ok(ended.stdout);
            }
            if !messages.rejected_flag || call.env.get("TF_CLI_ARGS").is_none() {
                return Err(messages.failure());
            }
            session.note(Note::ShowAgain);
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
}

#[async_trait(?Send)]
impl Plan for SavedPlan<'_> {
    async fn deploy(&self, session: &Session<'_>) -> Result<(), Failure> {
        let _locks = self.commands.locks.use_own(session);
        let apply = |last_var_file: Option<&Path>| self.commands.apply(session, &self.file(), last_var_file);
        let (mut ended, mut messages) = watch(session, &apply(None)).await?;
        if !messages.mismatched.is_empty()
            && let Some(var_file) = self.write_variables(session, &messages.mismatched).await
        {
            session.note(Note::ApplyAgain);
            (ended, messages) = watch(session, &apply(Some(&var_file))).await?;
        }
        if !ended.succeeded() {
            return Err(messages.failure());
        }
        if !messages.confirms_apply() {
            return Err(messages.failure_behind_success(self.commands.wrapper.unconfirmed_apply()));
        }
        Ok(())
    }
}
