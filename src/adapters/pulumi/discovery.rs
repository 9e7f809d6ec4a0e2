//! Finds projects and their stacks from the files alone.

use std::collections::BTreeSet;

use super::{
    driver::{self, Programs},
    packages::Runtime,
    worth_showing,
};
use crate::{
    adapters::{Found, Survey, WorthShowing, follow_links},
    config::{problem::Problems, yaml},
    core::{limits, path, stack::Reads},
    render::config::{files::BadFile, stacks::Warning},
    repo::Repo,
};

/// In the order in which Pulumi looks for a project file.
const EXTENSIONS: [&str; 3] = [".json", ".yaml", ".yml"];

pub struct Projects<'a>(pub &'a Repo);

/// A directory with a project file.
struct Project<'a> {
    repo: &'a Repo,
    dir: &'a str,
    file: String,
    extension: &'static str,
    /// Where its stacks' files lie.
    stack_dir: String,
    main: Option<String>,
    programs: Programs,
}

/// The keys of a project file that matter here.
#[derive(Default)]
struct Keys {
    stack_dir: Option<String>,
    main: Option<String>,
    runtime: Runtime,
}

/// A problem on a line of a project file. Line 0 is the file as a whole.
struct Problem(usize, BadFile);

impl Survey for Projects<'_> {
    fn discover(&mut self, problems: &mut Problems) -> Vec<(String, Found)> {
        let mut found = Vec::new();
        for dir in self.0.dirs() {
            let Some(extension) =
                EXTENSIONS.into_iter().find(|extension| self.0.is_file(&project_file(dir, extension)))
            else {
                continue;
            };
            match Project::read(self.0, dir, extension) {
                Ok(project) => found.extend(project.stacks(problems)),
                Err(Problem(line, cause)) => problems.in_file(&project_file(dir, extension), line, cause),
            }
        }
        found
    }

    fn worth_showing(&mut self) -> Vec<&'static WorthShowing> {
        let is_project = |dir: &&str| EXTENSIONS.iter().any(|extension| self.0.is_file(&project_file(dir, extension)));
        worth_showing::for_projects(
            self.0,
            self.0.dirs().filter(is_project).flat_map(path::upwards).collect::<BTreeSet<_>>().into_iter(),
        )
    }
}

fn project_file(dir: &str, extension: &str) -> String {
    path::child(dir, &format!("Pulumi{extension}"))
}

impl<'a> Project<'a> {
    fn read(repo: &'a Repo, dir: &'a str, extension: &'static str) -> Result<Self, Problem> {
        let file = project_file(dir, extension);
        let text = repo.read(&file, limits::YAML_BYTES).map_err(|why| Problem(0, BadFile::Unreadable(why)))?;
        let keys = match Keys::parse(&text, extension) {
            Ok(keys) => keys,
            // Its stacks can still be found, so their previews fail with the tool's own error, and no other stack stops.
            Err(_) if !text.contains("stackConfigDir") => Keys::default(),
            Err(problem) => return Err(problem),
        };
        let stack_dir = path::join(dir, keys.stack_dir.as_deref().unwrap_or(path::ROOT));
        let stack_dir = stack_dir.ok_or(Problem(0, BadFile::StackFilesOutside))?;
        let programs = Programs::of(repo, dir, &keys.runtime);
        Ok(Self { repo, dir, file, extension, stack_dir, main: keys.main, programs })
    }

    fn stacks(&self, problems: &mut Problems) -> Vec<(String, Found)> {
        let names: Vec<&str> = self.names_with(self.extension).collect();
        self.warn(&names, problems);
        // `Pulumi.<stack>.deploy.yaml` holds the settings of Pulumi's own deployments.
        let is_deploy_settings = |name: &str| name.strip_suffix(".deploy").is_some_and(|stack| names.contains(&stack));
        let stacks = names.iter().filter(|name| is_stack_name(name) && !is_deploy_settings(name));
        stacks.map(|name| ((*name).to_owned(), self.stack(name))).collect()
    }

    /// The names in the stack files that have this extension.
    fn names_with(&self, extension: &'static str) -> impl Iterator<Item = &'a str> + use<'a> {
        let files = self.repo.names_in(&self.stack_dir);
        files.filter_map(move |file| file.strip_prefix("Pulumi.")?.strip_suffix(extension))
    }

    fn stack_file(&self, name: &str, extension: &str) -> String {
        path::child(&self.stack_dir, &format!("Pulumi.{name}{extension}"))
    }

    fn warn(&self, names: &[&str], problems: &mut Problems) {
        let project = &self.file;
        for other in EXTENSIONS.into_iter().filter(|other| *other != self.extension) {
            for name in self.names_with(other) {
                problems.warn(Warning::OtherExtension { file: &self.stack_file(name, other), project });
            }
        }
        if names.is_empty() {
            problems.warn(Warning::NoStackFile { project, extension: self.extension, dir: &self.stack_dir });
        }
    }

    fn stack(&self, name: &str) -> Found {
        let own = self.stack_file(name, self.extension);
        let paths = [own.clone(), self.file.clone()].into();
        let mut reads = Reads { nested: true, private: [own].into(), paths, ..Reads::default() };
        reads.paths.extend(self.programs.requirements.iter().filter_map(|needed| needed.pin.as_ref()?.file.clone()));
        reads.modules.extend(self.code_elsewhere());
        follow_links(self.repo, self.dir, &mut reads);
        Found {
            path: self.dir.to_owned(),
            tool: super::NAME,
            reads,
            depends_on_dirs: Vec::new(),
            state: None,
            warning: None,
            needs_refresh: Vec::new(),
            driver: driver::for_stack(name, self.programs.clone()),
        }
    }

    /// The directory of `main`, if that lies outside the project. It may be a file, which imports its neighbours.
    fn code_elsewhere(&self) -> Option<String> {
        let main = path::join(self.dir, self.main.as_ref()?).filter(|main| !path::within(main, self.dir))?;
        Some(if self.repo.is_file(&main) { path::parent(&main).to_owned() } else { main })
    }
}

fn is_stack_name(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

impl Keys {
    fn parse(text: &str, extension: &str) -> Result<Self, Problem> {
        let root = if extension == ".json" {
            let json: serde_json::Value =
                serde_json::from_str(text).map_err(|error| Problem(error.line(), BadFile::Json))?;
            // Written again without white space, JSON is safe to read as YAML.
            yaml::parse(&json.to_string())
        } else {
            yaml::parse(text)
        };
        let root = root.map_err(|error| Problem(error.line, BadFile::Yaml(error.cause)))?;
        let text_of = |key| root.get(key)?.text().filter(|text| !text.is_empty()).map(str::to_owned);
        let below_runtime = |keys: &[&str]| {
            Some(keys.iter().try_fold(root.get("runtime")?, |node, key| node.get(key))?.text()?.to_owned())
        };
        Ok(Self {
            stack_dir: text_of("stackConfigDir").or_else(|| text_of("config")),
            main: text_of("main"),
            runtime: Runtime {
                name: text_of("runtime").or_else(|| below_runtime(&["name"])).unwrap_or_default(),
                manager: ["packagemanager", "toolchain"].into_iter().find_map(|key| below_runtime(&["options", key])),
            },
        })
    }
}
