//! Previews a stack with the exports that its dependencies will have.

use std::collections::BTreeSet;

use super::{
    commands::Commands,
    errors::Fault,
    preview::{Previewer, Shown},
    scratch_backend::{Home, ScratchBackend},
};
use crate::adapters::outputs::{Upstream, Usage, cannot_redirect, explain};
use crate::core::diff::{Assumption, Refresh, ValueRules};
use crate::core::failure::Failure;
use crate::exec::session::Session;

/// `words` are those of the stack's program.
pub async fn preview(
    commands: &Commands,
    session: &Session<'_>,
    refresh: Refresh,
    rules: &ValueRules,
    upstream: &[Upstream],
    words: &BTreeSet<String>,
) -> Result<Option<Shown>, Failure> {
    let usage = Usage { named: BTreeSet::new(), words_if_whole: Some(words.clone()) };
    let ours = upstream.iter().filter(|dependency| dependency.outputs.home::<Home>().is_some());
    let assumed: Vec<(&Upstream, Assumption)> = ours.filter_map(|it| Some((it, it.assumption(&usage)?))).collect();
    if assumed.is_empty() {
        return Ok(None);
    }
    // A program that names none of the changed exports need not wait for them.
    let named = assumed.iter().find(|(_, assumption)| assumption.outputs.iter().any(|name| words.contains(name)));
    let refuse = || named.map_or(Ok(None), |(it, _)| Err(cannot_redirect(&it.id, "the stacks are in Pulumi Cloud")));
    let own = commands.export(session).await?;
    if own.is_hosted() || session.stack.settings.organization.as_ref().is_some_and(|name| name != "organization") {
        return refuse();
    }

    let (backend, mut assumable) = (ScratchBackend::new(session)?, Vec::new());
    backend.add(&commands.name, &own)?;
    for (dependency, assumption) in &assumed {
        let Some(home) = dependency.outputs.home::<Home>() else { continue };
        backend.add_exports(&home, &dependency.outputs)?;
        assumable.push((home.name, assumption.clone()));
    }
    let previewer = Previewer { commands, session, refresh, backend: Some(&backend) };
    for reference in own.references() {
        // The program may no longer read this stack. If it does, the preview reports that the stack is missing.
        let _ = previewer.copy_if_missing(&reference).await;
    }
    match previewer.preview(rules, assumable).await {
        Ok(shown) => Ok(Some(shown)),
        Err(failure) if failure.detail == Some(Fault::OtherOrganization.to_string()) => refuse(),
        Err(failure) => Err(explain(failure, &assumed)),
    }
}
