//! Finds projects and their stacks from the files alone.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use super::{
    checker::Checker,
    commands::Commands,
    driver::{Programs, StackDriver},
    manifests::Manifests,
    packages::Runtime,
    program::{self, ProgramSource},
    scratch_backend::StackName,
    worth_showing,
};
use crate::adapters::{
    Declaration, DirFilter, DiscoveredStack, Discovery, Lookalike, StateAddress, StateRead, WorthShowing,
    findings::Undeclared, follow_links,
};
use crate::config::{
    problem::{BadFile, Problems},
    yaml::{self, BadYaml, Node},
};
use crate::core::limits;
use crate::core::partial_text::PartialText;
use crate::core::path;
use crate::core::stack::{Reads, ReadsOutputs};
use crate::repo::Repo;

/// The extensions of a project file, in the order in which Pulumi tries them.
const EXTENSIONS: [&str; 3] = [".json", ".yaml", ".yml"];

pub struct Projects<'a> {
    repo: &'a Repo,
    manifests: Manifests<'a>,
    /// The projects that were already read, by directory. One project may have thousands of stacks.
    known: HashMap<String, Rc<Project<'a>>>,
}

/// A directory with a project file.
struct Project<'a> {
    repo: &'a Repo,
    dir: String,
    name: String,
    /// The backend that the project file names, or an empty text.
    backend: String,
    file: String,
    extension: &'static str,
    /// The directory that holds the `Pulumi.<stack>.yaml` files.
    stack_dir: String,
    /// The files that every stack of the project depends on.
    reads: Reads,
    states_read: Vec<StateRead>,
    /// The words of the program, if it has a stack reference.
    words: Rc<BTreeSet<String>>,
    runtime: String,
    programs: Programs,
    warning: Option<String>,
}

/// The keys of a project file that matter here.
#[derive(Default)]
struct ProjectFile {
    name: String,
    backend: String,
    stack_dir: Option<String>,
    main: Option<String>,
    runtime: Runtime,
}

/// A problem on a line of a project file. Line 0 is the file as a whole.
struct Problem(usize, BadFile);

impl<'a> Projects<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, manifests: Manifests::new(repo), known: HashMap::new() }
    }

    fn extension(&self, dir: &str) -> Option<&'static str> {
        EXTENSIONS.into_iter().find(|extension| self.repo.is_file(&project_file(dir, extension)))
    }

    fn dirs(&self) -> impl Iterator<Item = &'a str> {
        self.repo.dirs().filter(|dir| self.extension(dir).is_some())
    }

    fn project(&mut self, dir: &str, problems: &mut Problems) -> Option<Rc<Project<'a>>> {
        if let Some(project) = self.known.get(dir) {
            return Some(project.clone());
        }
        let extension = self.extension(dir)?;
        let report = |Problem(line, cause)| problems.in_file(&project_file(dir, extension), line, cause);
        let project = Rc::new(Project::read(self, dir, extension).map_err(report).ok()?);
        self.known.insert(dir.to_owned(), project.clone());
        Some(project)
    }
}

impl Discovery for Projects<'_> {
    fn discover(&mut self, problems: &mut Problems) -> Vec<(String, DiscoveredStack)> {
        let dirs: Vec<&str> = self.dirs().collect();
        dirs.into_iter().filter_map(|dir| Some(self.project(dir, problems)?.stacks(problems))).flatten().collect()
    }

    fn stack_dirs(&mut self, matches: &dyn Fn(&str) -> bool, _: Option<&Node>) -> Vec<String> {
        self.dirs().filter(|dir| matches(dir)).map(str::to_owned).collect()
    }

    fn declare(&mut self, declaration: &Declaration<'_>, problems: &mut Problems) -> Option<DiscoveredStack> {
        let &Declaration { dir, name, line, options, .. } = declaration;
        let problem = match name.filter(|name| is_stack_name(name)) {
            Some(name) if self.extension(dir).is_none() && self.repo.is_dir(dir) && options.is_none() => {
                let missing_code = Some(BadProject::NoProjectFile(dir).to_string());
                let project = Project::with_keys(self, dir, ".yaml", ProjectFile::default()).ok()?;
                return Some(DiscoveredStack { missing_code, ..project.stack(name) });
            }
            _ if self.extension(dir).is_none() => BadProject::NoProjectFile(dir),
            _ if options.is_some() => BadProject::Options,
            None => BadProject::NoName,
            Some(name) => return Some(self.project(dir, problems)?.stack(name)),
        };
        problems.at(line, problem);
        None
    }

    fn worth_showing(&mut self) -> Vec<&'static WorthShowing> {
        worth_showing::for_projects(self.repo, self.dirs().flat_map(path::upwards).collect::<BTreeSet<_>>().into_iter())
    }

    fn lookalikes(&mut self, wanted: DirFilter<'_>) -> Vec<Lookalike> {
        let dirs = self.dirs().filter(|dir| wanted.takes(dir, dir));
        dirs.map(|dir| Lookalike { dir: dir.to_owned(), what: Undeclared::ProjectWithoutStack }).collect()
    }
}

fn project_file(dir: &str, extension: &str) -> String {
    path::child(dir, &format!("Pulumi{extension}"))
}

impl<'a> Project<'a> {
    fn read(projects: &Projects<'a>, dir: &str, extension: &'static str) -> Result<Self, Problem> {
        let (repo, file) = (projects.repo, project_file(dir, extension));
        let text = repo.read(&file, limits::YAML_BYTES).map_err(|why| Problem(0, BadFile::Unreadable(why)))?;
        let keys = match ProjectFile::parse(&text, extension) {
            Ok(keys) => keys,
            // Pulumi has no such limits, so it would run a project whose `main` and `runtime` we do not know.
            Err(problem @ Problem(_, BadFile::Yaml(BadYaml::TooDeep | BadYaml::TooLarge))) => return Err(problem),
            // We can still find the stacks. Their previews then fail with Pulumi's error, and other stacks go on.
            Err(_) if !text.contains("stackConfigDir") => ProjectFile::default(),
            Err(problem) => return Err(problem),
        };
        Self::with_keys(projects, dir, extension, keys)
    }

    fn with_keys(
        projects: &Projects<'a>,
        dir: &str,
        extension: &'static str,
        keys: ProjectFile,
    ) -> Result<Self, Problem> {
        let (repo, file) = (projects.repo, project_file(dir, extension));
        let stack_dir = path::join(dir, keys.stack_dir.as_deref().unwrap_or(path::ROOT));
        let stack_dir = stack_dir.ok_or(Problem(0, BadFile::StackFilesOutside))?;
        let programs = Programs::of(repo, dir, &keys.runtime);
        let mut reads = Reads { nested: true, paths: [file.clone()].into(), ..Reads::default() };
        reads.paths.extend(programs.requirements.iter().filter_map(|needed| needed.version_file()));
        reads.modules.extend(keys.main.and_then(|main| code_elsewhere(repo, dir, &main)));
        let program = ProgramSource::read(repo, reads.modules.iter().map(String::as_str).chain([dir]));
        reads.opaque = program.imports.opaque.clone();
        reads.add(program.imports);
        projects.manifests.add_packages(dir, &keys.runtime, &mut reads);
        let (name, states_read, warning) = (keys.name, program.references, program.warning);
        let is_in_own_dir = keys.backend.starts_with("file://.");
        let backend = if is_in_own_dir { format!("{dir} {}", keys.backend) } else { keys.backend };
        let (dir, words, runtime) = (dir.to_owned(), program.words.into(), keys.runtime.name);
        Ok(Self {
            repo,
            dir,
            name,
            backend,
            file,
            extension,
            stack_dir,
            reads,
            states_read,
            words,
            runtime,
            programs,
            warning,
        })
    }

    fn stacks(&self, problems: &mut Problems) -> Vec<(String, DiscoveredStack)> {
        let names: BTreeSet<&str> = self.names_with(self.extension).collect();
        self.warn(problems);
        // `Pulumi.<stack>.deploy.yaml` holds the settings of Pulumi's own deployments.
        let is_deploy_settings = |name: &str| name.strip_suffix(".deploy").is_some_and(|stack| names.contains(stack));
        let stacks = self.names_with(self.extension).filter(|name| is_stack_name(name) && !is_deploy_settings(name));
        stacks.map(|name| (name.to_owned(), self.stack(name))).collect()
    }

    /// The stack names in those `Pulumi.<stack>` files that have this extension.
    fn names_with(&self, extension: &'static str) -> impl Iterator<Item = &'a str> + use<'a> {
        let files = self.repo.names_in(&self.stack_dir);
        files.filter_map(move |file| file.strip_prefix("Pulumi.")?.strip_suffix(extension))
    }

    fn stack_file(&self, name: &str, extension: &str) -> String {
        path::child(&self.stack_dir, &format!("Pulumi.{name}{extension}"))
    }

    fn warn(&self, problems: &mut Problems) {
        let project = &self.file;
        for other in EXTENSIONS.into_iter().filter(|other| *other != self.extension) {
            for name in self.names_with(other) {
                problems.warn(BadProject::OtherExtension { file: &self.stack_file(name, other), project });
            }
        }
    }

    fn stack(&self, name: &str) -> DiscoveredStack {
        let own = self.stack_file(name, self.extension);
        let mut reads = Reads { private: [own.clone()].into(), ..self.reads.clone() };
        let own_text = || self.repo.read_lossy(&own, limits::YAML_BYTES).unwrap_or_default();
        let states_read = program::with_names_from_config(&self.states_read, own_text);
        reads.paths.insert(own);
        follow_links(self.repo, &self.dir, &mut reads);
        let address =
            StateAddress { kind: super::NAME, key: PartialText::of(&self.name), details: vec![PartialText::of(name)] };
        DiscoveredStack {
            path: self.dir.clone(),
            tool: super::NAME,
            options: String::new(),
            reads,
            depends_on_dirs: Vec::new(),
            indirect_dependency_dirs: Vec::new(),
            state: (!self.name.is_empty()).then(|| format!("{} {} {name} {}", super::NAME, self.name, self.backend)),
            address: Some(address),
            states_read,
            // A package of the program may have the reference.
            reads_outputs: if self.words.is_empty() { ReadsOutputs::Maybe } else { ReadsOutputs::Yes },
            warning: self.warning.clone(),
            checker: Some(Box::new(Checker { runtime: self.runtime.clone() })),
            is_empty: false,
            missing_code: None,
            needs_refresh: Vec::new(),
            driver: Rc::new(StackDriver {
                commands: Commands { name: StackName { project: self.name.clone(), stack: name.to_owned() } },
                programs: self.programs.clone(),
                words: self.words.clone(),
            }),
        }
    }
}

/// The directory of `main`, if that is outside the project. If `main` is a file, it may import its neighbours.
fn code_elsewhere(repo: &Repo, dir: &str, main: &str) -> Option<String> {
    let main = path::join(dir, main).filter(|main| !path::within(main, dir))?;
    Some(if repo.is_file(&main) { path::parent(&main).to_owned() } else { main })
}

fn is_stack_name(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

impl ProjectFile {
    fn parse(text: &str, extension: &str) -> Result<Self, Problem> {
        let root = if extension == ".json" {
            let json: serde_json::Value =
                serde_json::from_str(text).map_err(|error| Problem(error.line(), BadFile::Json))?;
            // Our YAML reader can safely read JSON once the JSON is printed without white space.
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
            name: text_of("name").unwrap_or_default(),
            backend: root.get("backend").and_then(|it| it.get("url")?.text()).unwrap_or_default().to_owned(),
            stack_dir: text_of("stackConfigDir").or_else(|| text_of("config")),
            main: text_of("main"),
            runtime: Runtime {
                name: text_of("runtime").or_else(|| below_runtime(&["name"])).unwrap_or_default(),
                manager: ["packagemanager", "toolchain"].into_iter().find_map(|key| below_runtime(&["options", key])),
            },
        })
    }
}

/// What is wrong with an entry for Pulumi.
#[derive(Debug, thiserror::Error)]
enum BadProject<'a> {
    #[error("`{0}` has no `Pulumi.yaml`. Point `path` at a project.")]
    NoProjectFile(&'a str),
    #[error(
        "A Pulumi stack has a name of letters, digits, `_`, `.` and `-`. Give it in `name` or `each`, or remove `tool` to only add settings."
    )]
    NoName,
    #[error("Pulumi takes no `options`. Remove them.")]
    Options,
    #[error("Pulumi ignores `{file}`, because its extension differs from that of `{project}`.")]
    OtherExtension { file: &'a str, project: &'a str },
}
