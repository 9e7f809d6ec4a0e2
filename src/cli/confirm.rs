//! What comes before a deploy from a terminal: the warnings, and the question.

use std::{io, thread, time::Duration};

use crate::commands::Run;
use crate::core::stack::Stack;
use crate::log::Level;
use crate::render::terminal;

const POLL: Duration = Duration::from_millis(50);

/// A terminal deploys the files as they are, and bypasses the guards that need GitHub.
pub fn warn(run: &Run<'_>, stack: &Stack, uncommitted: &[String]) {
    for warning in terminal::deploy_warnings(stack, uncommitted, (run.clock)()) {
        run.log.annotate(Level::Warning, warning, None);
    }
}

/// Only `yes` agrees. Reading blocks, so a thread does it while we watch for Ctrl-C.
pub async fn ask(run: &Run<'_>, stack: &Stack) -> bool {
    run.log.say(terminal::deploy_question(&stack.id));
    let reader = thread::spawn(|| io::stdin().lines().next());
    while !reader.is_finished() && !run.engine.is_cancelled() {
        tokio::time::sleep(POLL).await;
    }
    !run.engine.is_cancelled()
        && matches!(reader.join(), Ok(Some(Ok(answer))) if answer.trim().eq_ignore_ascii_case("yes"))
}
