//! What ends a run before it has outcomes.

use crate::{
    config::problem::Problem,
    core::failure::Location,
    log::{Level, Log},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the config is wrong")]
    Config(Vec<Problem>),
    /// A wrong input or call, with its fix.
    #[error("{0}")]
    Usage(String),
    #[error("{0}: {1}.")]
    Io(String, #[source] std::io::Error),
}

impl Error {
    /// Says what is wrong, and gives the exit status.
    pub fn report(&self, log: &Log) -> u8 {
        match self {
            Self::Config(problems) => {
                for problem in problems {
                    let place = Location { file: problem.file.clone(), line: problem.line.unwrap_or(0) as u64 };
                    log.annotate(Level::Error, &problem.to_string(), Some(&place));
                }
            }
            _ => self.to_string().lines().for_each(|line| log.annotate(Level::Error, line, None)),
        }
        if matches!(self, Self::Io(..)) { 1 } else { 2 }
    }
}
