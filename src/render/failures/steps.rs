//! What we say of the user's own steps, policies and listed outputs.

use crate::core::{
    failure::{Failure, Notice, Reason},
    stack::Moment,
    text,
};

/// What stands in a policy's message for a marked value.
pub const HIDDEN: &str = "(sensitive)";
const MOST_MESSAGES: usize = 10;
const MESSAGE_CHARACTERS: usize = 300;

#[derive(Debug, thiserror::Error)]
pub enum StepFault {
    #[error(
        "Command {number} of `steps.{}` {}. The job log has its output.{}",
        .moment.key(),
        .status.map_or("was stopped".to_owned(), |status| format!("exited with {status}")),
        if *.moment == Moment::AfterDeploy { " The deploy itself is complete, and these steps stay owed." } else { "" }
    )]
    Failed { moment: Moment, number: usize, status: Option<i32> },
    #[error("Its `steps.afterDeploy` have not run to their end since its last deploy. The line runs them again.")]
    StillOwed,
}

#[derive(Debug, thiserror::Error)]
pub enum PolicyFault {
    #[error("The policies could not be run. Check the directories in `policies`; the job log has Conftest's words.")]
    CannotRun,
    #[error("{}", denials(.0))]
    Denied(Vec<String>),
}

#[derive(Debug, thiserror::Error)]
pub enum BadOutput<'a> {
    #[error("The output `{0}` is sensitive, so it is never given. Take it out of `outputs`.")]
    Sensitive(&'a str),
    #[error("The state has no output `{0}`. Correct `outputs`, or deploy the output first.")]
    Missing(&'a str),
    #[error("The tool's list of outputs is not the JSON that it should be.")]
    Unreadable,
}

impl From<StepFault> for Failure {
    fn from(fault: StepFault) -> Self {
        Self::new(Reason::Step, fault.to_string())
    }
}

impl From<PolicyFault> for Failure {
    fn from(fault: PolicyFault) -> Self {
        Self::new(Reason::Policy, fault.to_string())
    }
}

impl From<BadOutput<'_>> for Failure {
    fn from(fault: BadOutput<'_>) -> Self {
        Self::new(Reason::Unreadable, fault.to_string())
    }
}

pub fn policy_warnings(messages: &[String]) -> Vec<Notice> {
    let texts = messages.iter().take(MOST_MESSAGES).map(|message| format!("A policy warns: {}", quoted(message)));
    texts.chain(rest(messages, "warning")).map(|text| Notice { text, location: None }).collect()
}

fn denials(messages: &[String]) -> String {
    let texts = messages.iter().take(MOST_MESSAGES).map(|message| format!("Denied: {}.", quoted(message)));
    texts.chain(rest(messages, "denial")).collect::<Vec<_>>().join(" ")
}

fn rest(messages: &[String], noun: &str) -> Option<String> {
    let more = messages.len().checked_sub(MOST_MESSAGES).filter(|more| *more > 0)?;
    Some(format!("The policies have {}.", text::count(more, &format!("more {noun}"))))
}

fn quoted(message: &str) -> String {
    format!("`{}`", text::shorten(&message.replace('`', "'"), MESSAGE_CHARACTERS))
}
