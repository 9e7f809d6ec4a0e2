//! Previews stacks in the order of their dependencies, each with the outputs that those have planned.

use std::collections::BTreeSet;

use super::single;
use crate::commands::Run;
use crate::core::diff::{Preview, PreviewRequest, Purpose, Refresh};
use crate::core::failure::{Failure, Notice};
use crate::core::ids::StackId;
use crate::core::review::chain::{self, Outcomes};
use crate::core::stack::Stack;
use crate::engine::{AssumedOutputs, Inits, StillNeeded};

const GOES_FIRST: &str = "This stack and one of its dependencies both only delete objects. So this stack deploys first, with the dependency's old outputs. The new outputs will then change it again, and that second change will need a deploy command.";

/// A stack that is not `claimed` gets an outcome only if it reads an output that changes.
pub async fn preview(run: &Run<'_>, stacks: &[&Stack], claimed: &[&Stack], refresh: Refresh) -> Outcomes {
    let claimed: BTreeSet<&StackId> = claimed.iter().map(|stack| &stack.id).collect();
    let (mut outcomes, mut total) = (Outcomes::new(), stacks.iter().filter(|it| claimed.contains(&it.id)).count());
    run.log.begin_progress(total);
    for wave in run.chain().in_waves(stacks) {
        let (ahead, mut plain): (Vec<&Stack>, _) =
            wave.into_iter().partition(|stack| !run.chain().planned_for(stack, &outcomes).is_empty());
        plain.retain(|stack| claimed.contains(&stack.id));
        total += ahead.iter().filter(|stack| !claimed.contains(&stack.id)).count();
        for (stacks, inits) in [(&plain, Inits::All), (&ahead, Inits::ThoseThatReadNoOutputs)] {
            if !stacks.is_empty() {
                run.engine.prepare(stacks, inits).await;
            }
        }
        let preview = async |stack: &Stack| {
            let result = one(run, stack, &outcomes, claimed.contains(&stack.id), refresh).await;
            run.engine.finish(stack, StillNeeded::Nothing).await;
            result.transpose()
        };
        let ended = single::side_by_side(run, &[plain, ahead].concat(), (outcomes.len(), total), preview).await;
        outcomes.extend(ended.into_iter().map(|outcome| (outcome.id.clone(), outcome)));
    }
    run.log.end_progress();
    outcomes
}

async fn one(
    run: &Run<'_>,
    stack: &Stack,
    earlier: &Outcomes,
    is_claimed: bool,
    refresh: Refresh,
) -> Result<Option<Preview>, Failure> {
    let (request, planned) = (PreviewRequest::new(Purpose::Show, refresh), run.chain().planned_for(stack, earlier));
    let plain = async || single::plan(run, stack, request).await.map(|planned| planned.preview);
    let ids: Vec<&StackId> = planned.keys().copied().collect();
    let ahead = match ids.is_empty() {
        true => Ok(None),
        false => {
            run.engine
                .preview_ahead(stack, request.or_refresh(stack.settings.refresh), AssumedOutputs::Planned(&ids))
                .await
        }
    };
    let mut ahead = match ahead {
        Ok(Some(preview)) => Preview { refresh, ..preview },
        Ok(None) if is_claimed => return plain().await.map(Some),
        Err(failure) if !is_claimed => return Err(chain::failure_of_follower(failure)),
        other => return other,
    };
    chain::record_dependency_sums(&mut ahead, &planned);

    // Of two stacks that only delete, the dependent deploys first. The review must show what it does at that time.
    let may_go_first = is_claimed && ahead.diff.counts().delete > 0 && planned.values().any(|it| it.only_deletes());
    if may_go_first && let Ok(mut first) = plain().await {
        if first.only_deletes() {
            let changes_again = first.hash != ahead.hash;
            first.notices.extend(changes_again.then(|| Notice { text: GOES_FIRST.to_owned(), location: None }));
            return Ok(Some(first));
        }
        // Dependents get the outputs of this stack's last preview, which is now the plain one. So we preview it with
        // the planned outputs once more.
        if stack.settings.has_dependents && first.hash != ahead.hash {
            run.engine
                .preview_ahead(stack, request.or_refresh(stack.settings.refresh), AssumedOutputs::Planned(&ids))
                .await?;
        }
    }
    Ok(Some(ahead))
}
