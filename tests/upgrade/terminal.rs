//! A person at a terminal, in a checkout of `main`, with a released binary and today's at hand.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fs::File,
    path::{Path, PathBuf},
    process::Stdio,
};

use serde_json::Value;

use crate::{
    releases::Release,
    results::assert_keeps_fields,
    support::{tools, world::World},
};

/// The commands and flags that today's binary was given, as `preview` and `preview --stack`.
pub type Typed = RefCell<BTreeSet<String>>;

pub struct Terminal<'a> {
    pub dir: PathBuf,
    pub env: BTreeMap<&'static str, &'static str>,
    /// The file that commands get as their stdin.
    pub stdin: Option<PathBuf>,
    release: Release,
    world: &'a World,
    typed: &'a Typed,
}

pub struct Printed {
    pub out: String,
    pub err: String,
}

impl<'a> Terminal<'a> {
    pub fn open(release: Release, world: &'a World, typed: &'a Typed) -> Self {
        Self { dir: world.checkout(&world.tip()), env: BTreeMap::new(), stdin: None, release, world, typed }
    }

    /// Runs the released binary, which must exit with this status.
    #[track_caller]
    pub fn old(&self, line: &str, status: i32) -> Printed {
        self.run(&self.release.binary(), line, status)
    }

    /// Runs today's binary, which must exit with this status.
    #[track_caller]
    pub fn today(&self, line: &str, status: i32) -> Printed {
        let command = line.split(' ').next().unwrap();
        let flags = flags_in(line).map(|flag| format!("{command} {flag}"));
        self.typed.borrow_mut().extend(flags.chain([command.to_owned()]));
        self.run(&tools::sluiceway(), line, status)
    }

    /// Runs both, asserts that today's JSON holds all that the old one does, and gives today's.
    #[track_caller]
    pub fn both(&self, line: &str, status: i32) -> Value {
        let (then, now) = (self.old(line, status).json(), self.today(line, status).json());
        assert_keeps_fields(self.release, &then, &now, line);
        now
    }

    #[track_caller]
    fn run(&self, binary: &Path, line: &str, status: i32) -> Printed {
        let stdin = self.stdin.as_ref().map_or_else(Stdio::null, |file| File::open(file).unwrap().into());
        let mut command = self.world.command(binary);
        let output =
            command.args(line.split(' ')).envs(&self.env).current_dir(&self.dir).stdin(stdin).output().unwrap();
        let (out, err) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        assert_eq!(output.status.code(), Some(status), "sluiceway {line}\n{out}\n{err}");
        Printed { out, err }
    }
}

impl Printed {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}:\n{}", self.out))
    }
}

/// A flag that a help text only mentions in a sentence stands in backticks, and is left out.
pub fn flags_in(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().filter(|word| word.starts_with("--") && !word.contains('`'))
}
