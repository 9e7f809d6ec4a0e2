//! The preview that the gate judges. If the stack was reviewed with unknown outputs, we first preview it
//! with the same outputs unknown.

use tracing::{Instrument, debug_span};

use super::{context::Context, throttle::PlaceInWave};
use crate::commands::preview;
use crate::core::diff::{Preview, PreviewRequest, Purpose};
use crate::core::failure::Failure;
use crate::core::gate::{
    Facts,
    assumptions::{NotFilledIn, Replay},
};
use crate::core::ids::StackId;
use crate::core::stack::Stack;
use crate::engine::{AssumedOutputs, Inits, PendingDeploy, Planned};

pub struct Fresh<'a> {
    pub preview: Preview,
    /// A dry run may have no plan.
    pub deploy: Option<Box<dyn PendingDeploy + 'a>>,
    pub not_filled_in: Option<NotFilledIn>,
}

/// `leave_wave` gives up the stack's place in its wave, so that the others do not wait for it.
pub async fn preview<'a>(
    context: &Context<'a>,
    stack: &'a Stack,
    facts: &Facts<'_>,
    leave_wave: impl FnOnce() -> Option<PlaceInWave<'a>>,
) -> Result<Fresh<'a>, Failure> {
    let (run, request) = (context.run, PreviewRequest::new(facts.preview_purpose(), facts.authority.refresh()));
    if let Some(preview) = rehearse(context, stack, facts, request).await? {
        return Ok(Fresh { preview, deploy: None, not_filled_in: None });
    }
    let changes = context.history(&stack.id).undeployed_at(context.at.position);
    let replay = Replay::of(&context.journal.ledger(), &changes).filter(|_| facts.awaited.is_none());
    let again = match &replay {
        Some(Ok(replay)) => {
            // Stacks with steps take turns in their directory. A stack of this wave may hold a dependency's directory
            // while it waits for us, and we need that directory to read the outputs. So we leave the wave.
            if run.catalog().stacks().iter().any(|stack| !stack.settings.steps.is_empty()) {
                drop(leave_wave());
            }
            as_reviewed(context, stack, replay, request).instrument(debug_span!("replay")).await
        }
        _ => None,
    };
    let request = PreviewRequest { needs_outlines: again.is_some(), ..request };
    let Planned { mut preview, deploy } = plan(context, stack, request).await?;
    let not_filled_in = replay.and_then(|replay| replay.and_then(|replay| replay.link(again, &mut preview)).err());
    Ok(Fresh { preview: Preview { outlines: None, ..preview }, deploy: Some(deploy), not_filled_in })
}

pub async fn plan<'a>(
    context: &Context<'a>,
    stack: &'a Stack,
    request: PreviewRequest,
) -> Result<Planned<'a>, Failure> {
    let _slot = context.throttle.tool_slot().await;
    preview::plan(context.run, stack, request).instrument(debug_span!("preview")).await
}

async fn as_reviewed(
    context: &Context<'_>,
    stack: &Stack,
    replay: &Replay,
    request: PreviewRequest,
) -> Option<Preview> {
    let run = context.run;
    let dependencies: Vec<&Stack> =
        replay.assumptions.iter().filter_map(|it| run.catalog().get(&it.dependency)).collect();
    run.engine.prepare(&dependencies, Inits::ThoseThatReadNoOutputs).await;
    let request =
        PreviewRequest { purpose: Purpose::Show, needs_outlines: true, ..request }.or_refresh(stack.settings.refresh);
    let _slot = context.throttle.tool_slot().await;
    run.engine.preview_ahead(stack, request, AssumedOutputs::AsReviewed(&replay.assumptions)).await.ok().flatten()
}

/// In a dry run no dependency has deployed. So a stack that awaits one gets the outputs that it has planned.
async fn rehearse(
    context: &Context<'_>,
    stack: &Stack,
    facts: &Facts<'_>,
    request: PreviewRequest,
) -> Result<Option<Preview>, Failure> {
    if !facts.dry_run || facts.awaited.is_none() || facts.blocker.is_some() {
        return Ok(None);
    }
    let dependencies: Vec<&StackId> = context.run.catalog().graph.dependencies(&stack.id).into_iter().collect();
    let _slot = context.throttle.tool_slot().await;
    let request = request.or_refresh(stack.settings.refresh);
    context.run.engine.preview_ahead(stack, request, AssumedOutputs::Planned(&dependencies)).await
}
