//! A stack's outputs, for the previews of its dependents.

use super::{WORKSPACE, commands::Commands, encryption};
use crate::adapters::{
    opentofu::redirect::{home::Home, states},
    outputs::StackOutputs,
};
use crate::core::diff::ParsedPlan;
use crate::core::failure::Failure;
use crate::exec::session::{Session, captured_text};

pub async fn home(commands: &Commands, session: &Session<'_>) -> Result<Home, Failure> {
    let working_dir =
        if commands.wrapper.is_none() { None } else { encryption::working_directory(commands, session).await? };
    let call = commands.outputs(session);
    let workspace = call.env.get(WORKSPACE).and_then(|name| name.to_str());
    Ok(Home::read(working_dir.unwrap_or_else(|| session.dir()), &commands.data_dir(session), workspace))
}

/// Gives `None` if no other stack can learn anything from the plan.
pub async fn planned(
    commands: &Commands,
    session: &Session<'_>,
    document: &[u8],
    parsed: &ParsedPlan,
) -> Result<Option<StackOutputs>, Failure> {
    if !session.stack.settings.has_dependents || (parsed.changed_outputs.is_empty() && !parsed.lacks_state) {
        return Ok(None);
    }
    Ok(Some(states::planned(&captured_text(document)?, parsed, &home(commands, session).await?)?))
}
