//! What a run says as it goes: workflow commands in a job log, or plain lines at a terminal.

use std::{cell::RefCell, fmt::Display, io::Write};

use indicatif::{ProgressBar, ProgressStyle};
use secrecy::{ExposeSecret, SecretString};

use crate::core::escape;
use crate::core::failure::Location;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Everything goes to stdout: the runner keeps no order between two streams.
    Workflow,
    /// Everything goes to stderr, and stdout is left for the result.
    Terminal,
    Silent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Notice,
    Warning,
    Error,
}

/// Who gets to see a group of a tool's lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Only the job log shows the lines, collapsed under their title.
    JobLog,
    /// The lines explain a failure, or were asked for, so a terminal shows them too.
    TerminalToo,
}

#[derive(Debug)]
pub struct Log {
    style: Style,
    bar: RefCell<Option<ProgressBar>>,
    secrets: RefCell<Vec<SecretString>>,
}

impl Log {
    pub fn new(style: Style) -> Self {
        Self { style, bar: RefCell::new(None), secrets: RefCell::default() }
    }

    /// Masks the text in the tools' lines. We do not ask the runner to, because a terminal has no runner.
    pub fn hide(&self, secret: &str) {
        let (secret, mut secrets) = (secret.trim(), self.secrets.borrow_mut());
        if !secret.is_empty() && secrets.iter().all(|known| known.expose_secret() != secret) {
            // The longest come first, so that a secret which holds another is masked whole.
            let place = secrets.partition_point(|known| known.expose_secret().len() > secret.len());
            secrets.insert(place, secret.into());
        }
    }

    fn masked(&self, line: &str) -> String {
        self.secrets.borrow().iter().fold(line.to_owned(), |line, secret| line.replace(secret.expose_secret(), "***"))
    }

    /// Writes one line of our own. It is escaped, so a name in it cannot act as a workflow command.
    pub fn say(&self, text: impl Display) {
        self.write(&format!("{}\n", escape::log_line(&text.to_string())));
    }

    /// A line that only a job log gets, because a terminal has its progress bar and the result.
    pub fn say_in_job(&self, text: impl Display) {
        if self.style == Style::Workflow {
            self.say(text);
        }
    }

    pub fn annotate(&self, level: Level, text: impl Display, location: Option<&Location>) {
        let (word, colour) = match level {
            Level::Notice => ("notice", console::Color::Cyan),
            Level::Warning => ("warning", console::Color::Yellow),
            Level::Error => ("error", console::Color::Red),
        };
        let text = escape::log_line(&text.to_string());
        if self.style == Style::Workflow {
            let properties = location.map(properties).unwrap_or_default();
            self.write(&format!("::{word}{properties}::{}\n", escape::command_data(&text)));
        } else {
            self.write(&format!("{}: {text}\n", console::style(word).for_stderr().fg(colour).bold()));
        }
    }

    /// Writes a tool's lines as one group, so that they do not mix with those of other stacks.
    pub fn group(&self, title: impl Display, lines: &[String], audience: Audience) {
        let title = escape::log_line(&title.to_string());
        let lines = &Vec::from_iter(lines.iter().map(|line| self.masked(line)));
        if self.style == Style::Workflow {
            self.write(&format!("::group::{}\n{}::endgroup::\n", escape::command_data(&title), fenced(lines)));
        } else if audience == Audience::TerminalToo && !lines.is_empty() {
            let indented: String = lines.iter().map(|line| format!("  {}\n", escape::tool_line(line))).collect();
            self.write(&format!("{title}\n{indented}"));
        }
    }

    /// One line of a running deploy.
    pub fn live(&self, stack_id: &str, line: &str) {
        let line = format!("[{stack_id}] {}", self.masked(line));
        self.write(&match self.style {
            Style::Workflow => fenced(&[line]),
            _ => format!("{}\n", escape::tool_line(&line)),
        });
    }

    /// Shows a bar on a terminal, until [`Log::end_progress`].
    pub fn begin_progress(&self, total: usize) {
        if self.style == Style::Terminal {
            let style = ProgressStyle::with_template("{spinner} {pos}/{len} stacks {wide_bar} {elapsed}");
            let bar = ProgressBar::new(total as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            bar.enable_steady_tick(std::time::Duration::from_millis(120));
            self.bar.replace(Some(bar));
        }
    }

    pub fn advance(&self) {
        self.bar.borrow().iter().for_each(|bar| bar.inc(1));
    }

    pub fn end_progress(&self) {
        self.bar.take().iter().for_each(ProgressBar::finish_and_clear);
    }

    /// Ignores a failed write, because a cancelled job's log closes while its deploy must still finish.
    fn write(&self, text: &str) {
        let _ = match (self.style, &*self.bar.borrow()) {
            (Style::Workflow, _) => std::io::stdout().write_all(text.as_bytes()),
            (Style::Terminal, Some(bar)) => bar.suspend(|| std::io::stderr().write_all(text.as_bytes())),
            (Style::Terminal, None) => std::io::stderr().write_all(text.as_bytes()),
            (Style::Silent, _) => Ok(()),
        };
    }
}

/// The properties by which an annotation points at a file. Line 0 is the file as a whole.
fn properties(location: &Location) -> String {
    let file = escape::command_property(&location.file);
    if location.line == 0 { format!(" file={file}") } else { format!(" file={file},line={}", location.line) }
}

/// Puts a tool's lines between `stop-commands` markers. The token is random, so that no line can end them early.
fn fenced(lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let token = random_token();
    let body: String = lines.iter().map(|line| format!("{}\n", escape::tool_line(line))).collect();
    format!("::stop-commands::{token}\n{body}::{token}::\n")
}

pub fn random_token() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}

/// Traces requests and commands to stderr, under the runner's debug logging or `SLUICEWAY_DEBUG=1`.
pub fn enable_debugging() {
    use tracing_subscriber::{filter::Targets, fmt::format::FmtSpan, prelude::*};
    if ["RUNNER_DEBUG", "SLUICEWAY_DEBUG"].iter().any(|name| std::env::var_os(name).is_some_and(|value| value == "1")) {
        let lines = tracing_subscriber::fmt::layer()
            .without_time()
            .with_target(false)
            .with_span_events(FmtSpan::NEW)
            .with_writer(std::io::stderr);
        tracing_subscriber::registry()
            .with(lines.with_filter(Targets::new().with_target("sluiceway", tracing::Level::DEBUG)))
            .init();
    }
}
