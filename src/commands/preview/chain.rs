//! Previews stacks in the order of their dependencies, each with the outputs that those have planned.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, VecDeque},
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{sync::Mutex, time::Instant};

use super::single;
use crate::commands::Run;
use crate::core::diff::{Preview, PreviewRequest, Purpose, Refresh};
use crate::core::failure::{Failure, Notice};
use crate::core::ids::StackId;
use crate::core::outcome::Outcome;
use crate::core::review::{
    chain::{self, Outcomes, PlannedDiff},
    kept::Kept,
};
use crate::core::stack::Stack;
use crate::engine::{AssumedOutputs, Inits, StillNeeded};

const GOES_FIRST: &str = "This stack and one of its dependencies both only delete objects. So this stack deploys first, with the dependency's old outputs. The new outputs will then change it again, and that second change will need a deploy command.";

/// A stack whose dependencies have ended, and that needs a preview.
struct Turn<'a> {
    stack: &'a Stack,
    is_claimed: bool,
    /// It is previewed even if it reads none of the outputs that change.
    is_certain: bool,
    planned: BTreeMap<StackId, PlannedDiff>,
}

/// The stacks whose turn has come, and whose inits may still have to run. An init stops all other work, so the first of
/// these stacks to start runs the inits of them all.
#[derive(Default)]
struct Unprepared<'a> {
    /// Each with whether it gets planned outputs.
    stacks: RefCell<BTreeMap<&'a StackId, (&'a Stack, bool)>>,
    busy: Mutex<()>,
}

impl<'a> Unprepared<'a> {
    fn add(&self, turn: &Turn<'a>) {
        self.stacks.borrow_mut().insert(&turn.stack.id, (turn.stack, !turn.planned.is_empty()));
    }

    async fn prepare(&self, run: &Run<'_>, stack: &Stack) {
        let _busy = self.busy.lock().await;
        if !self.stacks.borrow().contains_key(&stack.id) {
            return;
        }
        let all = self.stacks.take();
        for (gets_planned_outputs, inits) in [(false, Inits::All), (true, Inits::ThoseThatReadNoOutputs)] {
            let stacks = Vec::from_iter(all.values().filter(|it| it.1 == gets_planned_outputs).map(|it| it.0));
            run.engine.prepare(&stacks, inits).await;
        }
    }
}

/// A stack that is not `claimed`, or whose preview is `kept`, gets an outcome only if it reads an output that changes.
pub async fn preview(run: &Run<'_>, stacks: &[&Stack], claimed: &[&Stack], kept: &Kept, refresh: Refresh) -> Outcomes {
    let claimed: BTreeSet<&StackId> = claimed.iter().map(|stack| &stack.id).collect();
    let is_certain = |stack: &Stack| claimed.contains(&stack.id) && !kept.serves_dependents(stack);
    let certain = Vec::from_iter(stacks.iter().copied().filter(|stack| is_certain(stack)));
    let (mut outcomes, mut total) = (Outcomes::new(), certain.len());
    run.log.begin_progress(total);
    run.engine.prepare(&certain, Inits::ThoseThatReadNoOutputs).await;

    let (mut turns, unprepared) = (run.chain().turns(stacks), &Unprepared::default());
    let (mut queue, mut running) = (VecDeque::new(), FuturesUnordered::new());
    loop {
        while let due = turns.take_due()
            && !due.is_empty()
        {
            for stack in due {
                let (is_certain, planned) = (is_certain(stack), run.chain().planned_for(stack, &outcomes));
                if !is_certain && planned.is_empty() {
                    turns.end(&stack.id);
                    continue;
                }
                total += usize::from(!is_certain);
                let turn = Turn { stack, is_claimed: claimed.contains(&stack.id), is_certain, planned };
                unprepared.add(&turn);
                queue.push_back(turn);
            }
        }
        let room = queue.len().min(run.concurrency - running.len());
        running.extend(queue.drain(..room).map(|turn| take(run, turn, unprepared, refresh)));
        let Some((id, outcome)) = running.next().await else { break };
        outcome.iter().for_each(|outcome| single::announce(run, outcome, outcomes.len(), total));
        outcomes.extend(outcome.map(|outcome| (id.clone(), outcome)));
        turns.end(id);
    }
    run.log.end_progress();
    outcomes
}

async fn take<'a>(
    run: &Run<'_>,
    turn: Turn<'a>,
    unprepared: &Unprepared<'_>,
    refresh: Refresh,
) -> (&'a StackId, Option<Outcome>) {
    let stack = turn.stack;
    unprepared.prepare(run, stack).await;
    let began = Instant::now();
    let result = one(run, turn, refresh).await.transpose();
    run.engine.finish(stack, StillNeeded::Nothing).await;
    (&stack.id, result.map(|result| Outcome { took: began.elapsed(), ..Outcome::previewed(&stack.id, result) }))
}

async fn one(run: &Run<'_>, turn: Turn<'_>, refresh: Refresh) -> Result<Option<Preview>, Failure> {
    let (Turn { stack, is_claimed, is_certain, planned }, request) =
        (turn, PreviewRequest::new(Purpose::Show, refresh));
    let plain = async || single::plan(run, stack, request).await.map(|planned| planned.preview);
    let ids: Vec<&StackId> = planned.keys().collect();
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
        Ok(None) if is_certain => return plain().await.map(Some),
        Err(failure) if !is_claimed => return Err(chain::failure_of_follower(failure)),
        other => return other,
    };
    chain::record_dependency_sums(&mut ahead, &planned);

    // Of two stacks that only delete, the dependent deploys first. The review must show what it does at that time.
    let may_go_first = is_claimed && ahead.diff.counts().delete > 0 && planned.values().any(|it| it.only_deletes);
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
