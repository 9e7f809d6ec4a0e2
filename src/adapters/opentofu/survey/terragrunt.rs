//! What a Terragrunt unit's `terragrunt.hcl`, and the files that it includes, say about it.

use std::collections::{BTreeSet, HashMap};

use hcl_edit::{expr::Expression, structure::Body, visit::Visit};

use super::{
    expression::{Evaluator, Language, StaticText, attribute, blocks},
    module::{self, Paths},
    syntax,
};
use crate::{
    adapters::opentofu::driver::wrapper::UnitSource,
    core::{limits, path},
    render::config::files::{BadSource, Opaque},
    repo::Repo,
};

pub const FILE: &str = "terragrunt.hcl";

#[derive(Debug, Default)]
pub struct Unit {
    /// The directory of a local `source`.
    pub source: Option<String>,
    pub kind_of_source: UnitSource,
    /// The directories of the units that it depends on.
    pub dependencies: Vec<String>,
    pub files: BTreeSet<StaticText>,
    pub opaque: Option<Opaque>,
}

/// The place of one file in a unit's configuration.
struct InUnit<'a> {
    repo: &'a Repo,
    unit: &'a str,
    /// The directory of the included file that the expression stands in or refers to.
    parent: &'a str,
    /// The locals of exposed includes, by label and name.
    exposed: &'a HashMap<(String, String), StaticText>,
}

/// A `terragrunt.hcl` above other units that includes nothing is their shared root, not a unit.
pub fn is_unit(repo: &Repo, dir: &str) -> bool {
    let file = path::child(dir, FILE);
    let above_others = || repo.dirs_below(dir).any(|below| repo.is_file(&path::child(below, FILE)));
    let includes = || parse(repo, &file).map_or(true, |body| blocks(&body, "include").next().is_some());
    repo.is_file(&file) && (module::has_sources(repo, dir) || !above_others() || includes())
}

fn parse(repo: &Repo, file: &str) -> Result<Body, Opaque> {
    let text = repo.read(file, limits::SOURCE_BYTES).map_err(BadSource::from);
    text.and_then(|text| syntax::parse_body(&text)).map_err(|why| Opaque::Source(file.to_owned(), why))
}

impl Unit {
    pub fn read(repo: &Repo, dir: &str) -> Self {
        let mut unit = Self::default();
        if let Err(why) = unit.add_all(repo, dir) {
            unit.opaque = Some(why);
        }
        let above = path::upwards(dir)
            .skip(1)
            .flat_map(|parent| repo.names_in(parent).map(move |name| path::child(parent, name)));
        unit.files.extend(
            above
                .filter(|file| file.ends_with(".hcl") && !file.ends_with(".lock.hcl"))
                .map(|file| StaticText::repo_path(&file)),
        );
        unit
    }

    fn add_all(&mut self, repo: &Repo, dir: &str) -> Result<(), Opaque> {
        let own = parse(repo, &path::child(dir, FILE))?;
        let none = HashMap::new();
        let early = InUnit { repo, unit: dir, parent: dir, exposed: &none };
        let (mut exposed, mut first_parent) = (HashMap::new(), None);
        for include in blocks(&own, "include") {
            let known = attribute(include, "path").map(|path| Evaluator::new(&early, [&own]).known(path));
            let Some(file) = known.filter(|known| known.whole).and_then(|known| known.resolve(dir)) else {
                self.opaque = Some(Opaque::Include(dir.to_owned()));
                continue;
            };
            self.files.insert(StaticText::repo_path(&file));
            let body = parse(repo, &file)?;
            let language = InUnit { parent: path::parent(&file), ..early };
            let evaluator = Evaluator::new(&language, [&body]);
            self.add(dir, &body, &evaluator);
            let label = include.labels.first().map_or("", |label| label.as_str());
            for local in blocks(&body, "locals").flat_map(|block| block.body.attributes()) {
                exposed.insert((label.to_owned(), local.key.as_str().to_owned()), evaluator.known(&local.value));
            }
            first_parent.get_or_insert(path::parent(&file).to_owned());
        }
        let language = InUnit { parent: first_parent.as_deref().unwrap_or(dir), exposed: &exposed, ..early };
        self.add(dir, &own, &Evaluator::new(&language, [&own]));
        Ok(())
    }

    fn add(&mut self, dir: &str, body: &Body, evaluator: &Evaluator<'_>) {
        let mut paths = Paths { evaluator, found: std::mem::take(&mut self.files) };
        paths.visit_body(body);
        self.files = paths.found;

        for source in blocks(body, "terraform")
            .filter_map(|block| attribute(block, "source"))
            .map(|source| evaluator.known(source))
        {
            self.kind_of_source = UnitSource::Elsewhere;
            let plain_folder = source.whole && !source.text.contains([':', '?']);
            self.source = source.resolve(dir).filter(|_| source.whole && (source.may_be_local() || plain_folder));
            if source.may_be_local() && !source.whole {
                self.opaque = Some(Opaque::UnitSource(dir.to_owned()));
            }
        }
        let arguments = blocks(body, "terraform").flat_map(|block| blocks(&block.body, "extra_arguments"));
        let var_files =
            arguments.flat_map(|block| ["required_var_files", "optional_var_files"].map(|key| attribute(block, key)));
        self.files.extend(
            var_files
                .flatten()
                .flat_map(items)
                .map(|file| evaluator.known(file))
                .filter(|known| !known.text.is_empty()),
        );

        let single = blocks(body, "dependency").filter_map(|block| attribute(block, "config_path"));
        let listed = blocks(body, "dependencies").filter_map(|block| attribute(block, "paths")).flat_map(items);
        for known in single.chain(listed).map(|path| evaluator.known(path)) {
            match known.resolve(dir).filter(|_| known.whole) {
                Some(unit) if unit.ends_with(".hcl") => self.dependencies.push(path::parent(&unit).to_owned()),
                Some(unit) => self.dependencies.push(unit),
                None => self.opaque = Some(Opaque::Dependency(dir.to_owned())),
            }
        }
    }
}

fn items(list: &Expression) -> Vec<&Expression> {
    list.as_array().map_or_else(|| vec![list], |items| items.iter().collect())
}

impl Language for InUnit<'_> {
    fn variable(&self, names: &[&str]) -> Option<StaticText> {
        let (["include", label, "locals", name] | ["include", label @ "locals", name]) = names else { return None };
        let label = if names.len() == 3 { "" } else { label };
        self.exposed.get(&(label.to_owned(), (*name).to_owned())).cloned()
    }

    fn function(&self, name: &str, args: &[StaticText]) -> Option<StaticText> {
        let climb =
            |from: &str, to: &str| vec![".."; path::upwards(from).take_while(|dir| *dir != to).count()].join("/");
        let or_here = |text: &str| StaticText::text(if text.is_empty() { "." } else { text });
        Some(match name {
            "get_terragrunt_dir" | "get_original_terragrunt_dir" => StaticText::repo_path(self.unit),
            "get_parent_terragrunt_dir" => StaticText::repo_path(self.parent),
            "get_repo_root" => StaticText::repo_path(path::ROOT),
            "get_path_from_repo_root" => StaticText::text(self.unit),
            "get_path_to_repo_root" => or_here(&climb(self.unit, path::ROOT)),
            "path_relative_from_include" if path::within(self.unit, self.parent) => {
                or_here(&climb(self.unit, self.parent))
            }
            "path_relative_to_include" if self.parent == path::ROOT => StaticText::text(self.unit),
            "path_relative_to_include" => or_here(self.unit.strip_prefix(self.parent)?.trim_start_matches('/')),
            "find_in_parent_folders" => {
                let wanted = args.first().map_or(Some(FILE), |name| name.whole.then_some(name.text.as_str()))?;
                let mut places = path::upwards(self.unit).skip(1).filter_map(|dir| path::join(dir, wanted));
                StaticText::repo_path(&places.find(|place| self.repo.is_file(place) || self.repo.is_dir(place))?)
            }
            _ => return None,
        })
    }
}
