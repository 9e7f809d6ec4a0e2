//! A deploy at a terminal. It asks nothing of GitHub, and leaves nothing there.

use tokio::time::Instant;

use crate::{
    commands::{Layout, Run, RunResult, preview},
    core::{
        diff::{
            code::Code,
            preview::{PreviewRequest, Purpose, Refresh},
        },
        failure::Reason,
        gate::{self, Facts, Verdict, outcome::Outcome},
        stack::Stack,
        state::State,
    },
    engine::Planned,
};

/// Deploys one stack if its fresh code is the given one.
pub async fn by_code(run: &Run<'_>, stack: &Stack, code: Code, refresh: Refresh) -> RunResult {
    run.engine.prepare(&[stack], Purpose::Deploy).await;
    let began = Instant::now();
    let outcome = Outcome { refresh, ..deploy(run, stack, code, refresh.or(stack.settings.refresh)).await };
    let outcome = Outcome { took: began.elapsed(), ..outcome };
    preview::announce(run, &outcome, 0, 1);
    let mut result = RunResult::new(vec![outcome], Layout::Deploy);
    super::outputs::collect(run, &mut result).await;
    result
}

async fn deploy(run: &Run<'_>, stack: &Stack, code: Code, refresh: Refresh) -> Outcome {
    let preview = async |purpose| run.engine.preview(stack, PreviewRequest { purpose, refresh }).await;
    let Planned { preview: fresh, deploy } = match preview(Purpose::Deploy).await {
        Ok(planned) => planned,
        Err(failure) => return Outcome::previewed(&stack.id, Err(failure)),
    };
    let verdict = gate::decide(&Facts {
        settings: &stack.settings,
        fresh: &fresh,
        key_id: run.key_id,
        evidence: &[],
        settled: true,
        deploys: &[],
        confirmed: Some(code),
        blocker: None,
        deployed_dependency: None,
    });
    let outcome = Outcome::previewed(&stack.id, Ok(fresh));
    match verdict {
        _ if outcome.is_denied() => outcome,
        Verdict::InSync => outcome,
        Verdict::Stop(cause) => {
            drop(deploy);
            preview::with_unsteady_paths(run, stack, Outcome { refresh, ..outcome.stopped(cause) }).await
        }
        Verdict::Deploy => match deploy.run().await {
            Ok(()) => Outcome { state: State::Deployed, ..outcome },
            // A deploy that failed part-way leaves another diff than it began with. The way forward needs that one.
            Err(failure) if failure.reason == Reason::ToolError => match preview(Purpose::Look).await {
                Ok(Planned { preview: left, .. }) => outcome.with_rest(&left, left.clone()).failed(failure),
                Err(_) => Outcome { preview: None, ..outcome.failed(failure) },
            },
            Err(failure) if failure.reason == Reason::Step => Outcome {
                preview: preview(Purpose::Look).await.ok().map(|left| left.preview),
                ..outcome.owing_steps(failure)
            },
            Err(failure) => outcome.failed(failure),
        },
    }
}
