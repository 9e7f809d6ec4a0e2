//! Previews a stack with the outputs that its dependencies will have.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{
    commands::Commands,
    outputs,
    plan::{Rewritten, SavedPlan},
    stand_in::StandIn,
};
use crate::adapters::{
    driver::Previewed,
    json::{self, Json},
    opentofu::{
        origins::Sources,
        redirect::{self, Redirected, Redirection, UNKNOWN_OUTPUT, home::Home},
    },
    outputs::{Upstream, Usage, cannot_redirect, explain},
};
use crate::core::diff::{Assumption, PreviewRequest, ValueRules};
use crate::core::failure::Failure;
use crate::exec::session::Session;

const DECRYPTED_READS: &str = "remote_state_data_sources";

pub async fn preview<'d>(
    commands: &'d Commands,
    session: &Session<'_>,
    request: PreviewRequest,
    rules: &ValueRules,
    upstream: &[Upstream],
) -> Result<Option<Previewed<'d>>, Failure> {
    let stand_in = StandIn::start(session, commands.tool, upstream)?;
    let home = outputs::home(commands, session).await?;
    let sources = Sources::on_disk(&home.working_dir, &commands.data_dir(session), session.root());
    let code = sources.by_directory();
    let states = assumptions(upstream, redirect::usage(&code));
    let Some((first, _)) = states.first() else { return Ok(None) };
    let refuse = |why: &str| cannot_redirect(&first.id, why);
    if home.is_hosted() {
        return Err(refuse("its plan may run on another machine"));
    }

    let encryption = session.env.get("TF_ENCRYPTION").unwrap_or_default().to_string_lossy();
    let is_in_code = code.values().flat_map(|files| files.values()).any(|text| text.contains(DECRYPTED_READS));
    let decrypts_reads = commands.is_opentofu() && (is_in_code || encryption.contains(DECRYPTED_READS));
    let wanted = Redirection { states: &states, inputs: &BTreeMap::new(), decrypts_reads };
    let copy = Redirected::write(&code, &home.working_dir, stand_in.dir(), &wanted, refuse)?;
    stand_in.plan_in(&copy.working_dir)?;

    let mut was_read = Vec::new();
    let mut as_original = |document: &str| {
        was_read = (0..states.len()).map(|index| copy.was_read(index, document)).collect();
        match shows_a_placeholder(document) {
            true => Err(refuse("an unknown output reaches it in a way that only known values can")),
            false => Ok(copy.as_original(document)),
        }
    };
    let rewritten = Rewritten { sources: &sources.run_in(copy.working_dir.clone()), as_original: &mut as_original };
    let result = SavedPlan::make(commands, session, request, rules, Some(rewritten)).await;
    let mut previewed = result.map_err(|failure| explain(failure, &states))?;
    let read = states.into_iter().zip(was_read).filter(|(_, was_read)| *was_read);
    previewed.parsed.assumes = read.map(|((_, assumption), _)| assumption).collect();
    Ok(Some(previewed))
}

/// The dependencies of this adapter whose changes code with this usage may see.
fn assumptions(upstream: &[Upstream], usage: Option<Usage>) -> Vec<(&Upstream, Assumption)> {
    let ours = upstream.iter().filter(|dependency| dependency.outputs.home::<Home>().is_some());
    ours.filter_map(|dependency| Some((dependency, dependency.assumption(usage.as_ref()?)?))).collect()
}

/// Whether the plan takes the placeholder for a real value somewhere.
fn shows_a_placeholder(document: &str) -> bool {
    #[derive(Deserialize)]
    struct Changes<'a> {
        #[serde(borrow)]
        format_version: Option<Json<'a>>,
        resource_changes: Option<Json<'a>>,
        output_changes: Option<Json<'a>>,
    }
    let plan = json::document(document, |plan: &Changes<'_>| plan.format_version.is_some());
    let mut changes = plan.into_iter().flat_map(|plan| [plan.resource_changes, plan.output_changes]).flatten();
    changes.any(|changes| changes.raw().contains(UNKNOWN_OUTPUT))
}
