//! Finds projects and their stacks from the files alone.

use super::driver;
use crate::{
    adapters::{Found, Survey, follow_links},
    config::{problem::Problems, yaml},
    core::{limits, path, stack::Reads},
    repo::Repo,
};

/// In the order in which Pulumi looks for a project file.
const EXTENSIONS: [&str; 3] = [".json", ".yaml", ".yml"];

pub struct Projects<'a>(pub &'a Repo);

#[derive(Default)]
struct Project {
    stack_dir: Option<String>,
    main: Option<String>,
    runtime: Option<String>,
}

impl Survey for Projects<'_> {
    fn discover(&mut self, problems: &mut Problems) -> Vec<(String, Found)> {
        self.0.dirs().flat_map(|dir| stacks(self.0, dir, problems)).collect()
    }
}

fn stacks(repo: &Repo, dir: &str, problems: &mut Problems) -> Vec<(String, Found)> {
    let project_file = |extension| path::child(dir, &format!("Pulumi{extension}"));
    let Some(extension) = EXTENSIONS.into_iter().find(|extension| repo.is_file(&project_file(*extension))) else {
        return Vec::new();
    };
    let file = project_file(extension);
    let text = repo
        .read(&file, limits::YAML_BYTES)
        .map_err(|why| (0, format!("The file {why}. Save it as UTF-8, within 1 MiB.")));
    let project = match text.clone().and_then(|text| Project::parse(&text, extension)) {
        Ok(project) => project,
        // Where the stack files must lie beside it, their previews fail with the tool's own error, and no other stack stops.
        Err(_) if text.is_ok_and(|text| !text.contains("stackConfigDir")) => Project::default(),
        Err((line, message)) => {
            problems.in_file(&file, line, message);
            return Vec::new();
        }
    };
    let Some(stack_dir) = path::join(dir, project.stack_dir.as_deref().unwrap_or(path::ROOT)) else {
        problems.in_file(
            &file,
            0,
            "`stackConfigDir` leaves the repository, so its stacks cannot be found. Point it at a directory inside.",
        );
        return Vec::new();
    };

    let name_of = |file: &str, extension: &str| Some(file.strip_prefix("Pulumi.")?.strip_suffix(extension)?.to_owned());
    let names: Vec<String> = repo.names_in(&stack_dir).filter_map(|file| name_of(file, extension)).collect();
    let is_stack = |name: &&String| {
        is_stack_name(name)
            && !name.strip_suffix(".deploy").is_some_and(|stack| names.iter().any(|other| other == stack))
    };
    let strays = repo
        .names_in(&stack_dir)
        .filter(|file| EXTENSIONS.iter().any(|other| *other != extension && name_of(file, other).is_some()));
    problems.warnings.extend(strays.map(|stray| {
        format!("Pulumi passes over `{}`, whose extension is not that of `{file}`.", path::child(&stack_dir, stray))
    }));
    if names.is_empty() {
        problems
            .warnings
            .insert(format!("`{file}` has no `Pulumi.<stack>{extension}` in `{stack_dir}`, so it gives no stack."));
    }
    let needs = driver::requirements(repo, dir, project.runtime.as_deref());

    let found = names.iter().filter(is_stack).map(|name| {
        let own = path::child(&stack_dir, &format!("Pulumi.{name}{extension}"));
        let mut reads = Reads {
            nested: true,
            private: [own.clone()].into(),
            paths: [own, file.clone()].into(),
            ..Reads::default()
        };
        reads.paths.extend(needs.iter().filter_map(|need| need.pin.as_ref()?.file.clone()));
        // `main` may be a file, whose neighbours it imports.
        let main = project.main.as_ref().and_then(|main| path::join(dir, main)).filter(|main| !path::within(main, dir));
        reads.modules.extend(main.map(|main| if repo.is_file(&main) { path::parent(&main).to_owned() } else { main }));
        follow_links(repo, dir, &mut reads);
        let driver = driver::for_stack(name, needs.clone());
        let found = Found {
            path: dir.to_owned(),
            tool: super::NAME,
            reads,
            needs: Vec::new(),
            state: None,
            warning: None,
            driver,
        };
        (name.clone(), found)
    });
    found.collect()
}

fn is_stack_name(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

impl Project {
    fn parse(text: &str, extension: &str) -> Result<Self, (usize, String)> {
        // Written again without white space, JSON is safe to read as YAML.
        let compact = (extension == ".json").then(|| serde_json::from_str::<serde_json::Value>(text)).transpose();
        let compact =
            compact.map_err(|error| (error.line(), "This is not valid JSON. Correct the syntax.".to_owned()))?;
        let root = yaml::parse(compact.map(|json| json.to_string()).as_deref().unwrap_or(text))
            .map_err(|error| (error.line, error.message))?;
        let text_of = |key| root.get(key)?.text().filter(|text| !text.is_empty()).map(str::to_owned);
        Ok(Self {
            stack_dir: text_of("stackConfigDir").or_else(|| text_of("config")),
            main: text_of("main"),
            runtime: text_of("runtime").or_else(|| Some(root.get("runtime")?.get("name")?.text()?.to_owned())),
        })
    }
}
