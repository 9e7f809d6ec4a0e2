//! The errors that end a run before any stack has a result, and the exit status for each.

use std::{fmt, io};

use crate::config::problem::Problem;
use crate::core::failure::Location;
use crate::log::{Level, Log};

#[derive(Debug)]
pub enum Error {
    Config(Vec<Problem>),
    /// A message that says what is wrong with the workflow or the command line, and how to correct it.
    Usage(String),
    /// What could not be done, and the system's reason.
    Io(String, io::Error),
}

impl Error {
    pub fn system(what_failed: impl Into<String>, cause: io::Error) -> Self {
        Self::Io(what_failed.into(), cause)
    }

    /// Says what is wrong, and gives the exit status.
    pub fn report(&self, log: &Log) -> u8 {
        match self {
            Self::Config(problems) => {
                for problem in problems {
                    let location = Location { file: problem.file.clone(), line: problem.line.unwrap_or(0) as u64 };
                    log.annotate(Level::Error, problem, Some(&location));
                }
            }
            _ => self.to_string().lines().for_each(|line| log.annotate(Level::Error, line, None)),
        }
        if matches!(self, Self::Io(..)) { 1 } else { 2 }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(problems) => problems.iter().try_for_each(|problem| writeln!(f, "{problem}")),
            Self::Usage(text) => f.write_str(text),
            Self::Io(what, cause) => write!(f, "{what}: {cause}."),
        }
    }
}
