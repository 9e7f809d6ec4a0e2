//! Previews a stack with the outputs that its dependencies will have.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;

use super::{
    commands::Commands,
    outputs,
    plan::{Rewritten, SavedPlan},
    stand_in::StandIn,
    unit_reads::{self, Rendered},
};
use crate::adapters::{
    driver::Previewed,
    json::{self, Json},
    opentofu::{
        origins::Sources,
        redirect::{self, Code, MarkedInput, Redirected, Redirection, UNKNOWN_OUTPUT, home::Home, inputs},
    },
    outputs::{Upstream, Usage, cannot_redirect, explain, warning_of_removal},
    sensitive::Secrets,
};
use crate::core::diff::{Assumption, Effect, Keys, Op, PreviewRequest, ValueRules};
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
    let candidates = of_unit(commands, session, upstream);
    let mut rendered = match candidates.is_empty() {
        true => Rendered::default(),
        false => unit_reads::render(commands, session).await.map_err(|failure| explain(failure, &candidates))?,
    };
    let by_inputs = rendered.answered(session, &stand_in, candidates)?;
    rendered.mark_what_is_computed((commands, session), &stand_in, &by_inputs).await?;

    let home = outputs::home(commands, session).await?;
    let sources = Sources::on_disk(&home.working_dir, &commands.data_dir(session), session.root());
    let code = sources.by_directory();
    let states = assumptions(upstream, redirect::usage(&code));
    let all = [by_inputs.as_slice(), &states].concat();
    let Some((first, _)) = all.first() else { return Ok(None) };
    let refuse = |why: &str| cannot_redirect(&first.id, why);
    if home.is_hosted() {
        return Err(refuse("its plan may run on another machine"));
    }
    if code_has(&code, UNKNOWN_OUTPUT) {
        return Err(refuse(unit_reads::GENERATES_CODE));
    }

    let inputs = marked_inputs(rendered, &code, &by_inputs);
    let in_variable = session.env.get("TF_ENCRYPTION").is_some_and(|it| it.to_string_lossy().contains(DECRYPTED_READS));
    let decrypts_reads = commands.is_opentofu() && (in_variable || code_has(&code, DECRYPTED_READS));
    let wanted = Redirection { states: &states, inputs: &inputs, decrypts_reads };
    // `Redirected::write` links only the files that exist when it runs, so the stack's own lock file goes in first.
    let _swap = commands.lock_files.use_own(session);
    let copy = Redirected::write(&code, &home.working_dir, stand_in.dir(), &wanted, refuse)?;
    stand_in.plan_in(&copy.working_dir)?;
    stand_in.replace_inputs(&inputs::with_nulls(inputs::forms(&inputs).into()))?;

    let mut was_read = Vec::new();
    let mut as_original = |document: &str| {
        was_read = (0..states.len()).map(|index| copy.was_read(index, document)).collect();
        match shows_a_placeholder(document) {
            true => Err(refuse(
                "one of them is not known yet, and this stack receives it in a way that cannot carry an unknown value",
            )),
            false => Ok(copy.as_original(document)),
        }
    };
    let sources = &sources.run_in(copy.working_dir.clone()).with_variables(inputs::forms(&inputs));
    let result =
        SavedPlan::make(commands, session, request, rules, Some(Rewritten { sources, as_original: &mut as_original }))
            .await;
    let mut previewed = result.map_err(|failure| explain(failure, &all))?;
    let read = states.into_iter().zip(was_read).filter(|(_, was_read)| *was_read).map(|(read, _)| read);
    let assumed = Vec::from_iter(by_inputs.into_iter().chain(read));
    if assumed.iter().any(|(_, assumption)| !assumption.sensitive.is_empty()) {
        // The tool plans an update where our sensitive mark is all that differs. The real read has no such mark.
        previewed.parsed.changes.retain(|change| change.effect != Effect::Real(Op::Update(Keys::default()), None));
    }
    previewed.parsed.notices.extend(warning_of_removal(&assumed));
    assumed.into_iter().for_each(|(_, assumption)| assumption.add_to(&mut previewed.parsed.assumes));
    Ok(Some(previewed))
}

/// What the stack's wrapper may assume of its dependencies. Without a wrapper, that is nothing.
pub fn of_unit<'u>(
    commands: &Commands,
    session: &Session<'_>,
    upstream: &'u [Upstream],
) -> Vec<(&'u Upstream, Assumption)> {
    assumptions(upstream, (!commands.wrapper.is_none() && !upstream.is_empty()).then(|| unit_reads::usage(session)))
}

fn marked_inputs(
    rendered: Rendered,
    code: &Code<'_>,
    read: &[(&Upstream, Assumption)],
) -> BTreeMap<String, MarkedInput> {
    let mut secrets = Secrets::default();
    for (upstream, assumption) in read {
        secrets.add_texts(&upstream.outputs.secrets_in(|name| assumption.sensitive.contains(name)));
    }
    let root = code.get(Path::new("."));
    root.zip(rendered.inputs).map(|(root, all)| inputs::marked(all, root, &secrets)).unwrap_or_default()
}

fn code_has(code: &Code<'_>, word: &str) -> bool {
    code.values().flat_map(|files| files.values()).any(|text| text.contains(word))
}

/// The dependencies that use this adapter and whose planned outputs the code may read, according to `usage`.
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
