//! The commands that read files and run no tool.

use std::{fs::File, path::Path};

use serde_json::json;

use super::{
    args::{CheckFormat, Diff, Format},
    errors::BadArguments,
    fingerprint_mode, print_json, print_text, root,
};
use crate::adapters;
use crate::commands::{check::Check, init};
use crate::core::diff::{Preview, ValueRules};
use crate::core::escape;
use crate::core::failure::Failure;
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::outcome::Outcome;
use crate::core::stack::{Scope, Settings};
use crate::error::Error;
use crate::exec::{session::captured_text, unreadable::Unreadable};
use crate::log::{Level, Log};
use crate::project::{self, FILE_NAMES, Project};
use crate::render::{
    Byline, Medium,
    result::StackEntry,
    review::{Notes, Previews},
    terminal,
};
use crate::repo::{ReadError, read_bounded};

pub fn check(format: CheckFormat, log: &Log) -> Result<u8, Error> {
    let project = Project::open(&root()?);
    if let (Err(Error::Config(problems)), CheckFormat::Json) = (&project, format) {
        print_json(&json!({"stacks": [], "problems": problems}))?;
    }
    let (project, scope) = (project?, Scope::default());
    let check = Check::new(&project, &scope);
    match format {
        CheckFormat::Json => print_json(&check)?,
        CheckFormat::Text => print_text(&(check.lines().join("\n") + "\n"))?,
    }
    check.warnings.iter().for_each(|warning| log.annotate(Level::Warning, warning, None));
    Ok(0)
}

pub fn init() -> Result<u8, Error> {
    let lines = init::run(project::open_repo(&root()?)?)?;
    print_text(&lines.iter().map(|line| escape::visible(line) + "\n").collect::<String>()).map(|()| 0)
}

pub fn workflow() -> Result<u8, Error> {
    print_text(&init::workflow_text(&Project::open(&root()?)?)).map(|()| 0)
}

pub fn diff(args: &Diff) -> Result<u8, Error> {
    let tool = adapters::tool(&args.tool).ok_or_else(|| BadArguments::UnknownTool(args.tool.clone()))?;
    let rules = rules_for(&args.stack)?;
    let preview_of = |bytes: &[u8]| -> Result<Preview, Failure> {
        let parsed = adapters::of(tool).parse_plan(&captured_text(bytes)?, &rules, args.refresh.into())?;
        Ok(Preview::new(&args.stack, parsed, &rules.fingerprint_mode)?)
    };
    let preview = match read(&args.file) {
        Ok(bytes) => preview_of(&bytes),
        Err(ReadError::TooLarge(_)) => Err(Unreadable::TooLarge.into()),
        Err(why) => {
            return Err(BadArguments::UnreadablePlan { file: args.file.display().to_string(), why }.into());
        }
    };
    let outcomes = [Outcome::previewed(&args.stack, preview)];
    match args.format {
        Format::Json => print_json(&StackEntry::new(&outcomes[0])),
        Format::Text => print_text(&terminal::outcomes(&outcomes)),
        Format::Markdown => {
            let previews = Previews {
                outcomes: &outcomes,
                catalog: None,
                notes: &Notes::default(),
                commit: None,
                for_merge: false,
                byline: &Byline::default(),
            };
            print_text(&previews.render(Medium::Comment(0)))
        }
    }?;
    Ok(u8::from(outcomes[0].fails_run()))
}

fn read(file: &Path) -> Result<Vec<u8>, ReadError> {
    if file == Path::new("-") {
        return read_bounded(std::io::stdin().lock(), limits::DOCUMENT_BYTES);
    }
    let file = File::open(file)?;
    if file.metadata()?.len() > limits::DOCUMENT_BYTES as u64 {
        return Err(ReadError::TooLarge(limits::DOCUMENT_BYTES));
    }
    read_bounded(file, limits::DOCUMENT_BYTES)
}

/// Inside a repository with a config, its settings apply, so that the code is that of a preview.
fn rules_for(stack_id: &StackId) -> Result<ValueRules, Error> {
    let root = root()?;
    if !FILE_NAMES.iter().any(|name| root.join(name).exists()) {
        return Ok(ValueRules::new(Default::default(), &Settings::default(), fingerprint_mode()));
    }
    let (listed, settings) = project::value_settings(&project::open_repo(&root)?, stack_id).map_err(Error::Config)?;
    Ok(ValueRules::new(listed, &settings, fingerprint_mode()))
}
