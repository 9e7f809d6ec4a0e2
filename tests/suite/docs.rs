//! Keeps the manual true: its reference tables, its schema, its links and every YAML example.

use std::{collections::BTreeSet, fs, process::Command};

use clap::CommandFactory;
use serde_json::Value;
use sluiceway::{
    cli::Cli,
    core::{failure::Reason, limits, state::State},
    project::{schema::schema, workflow::Workflow},
};

use crate::{
    helpers::{Said, dir_with, open},
    support::tools::{installed, project},
};

pub fn read(file: &str) -> String {
    fs::read_to_string(project(file)).unwrap()
}

pub fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

pub fn keys(map: &Value) -> BTreeSet<String> {
    map.as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect()
}

pub fn pages() -> Vec<String> {
    let docs =
        fs::read_dir(project("docs")).unwrap().map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    docs.filter(|file| file.ends_with(".md"))
        .chain(["README.md", "CONTRIBUTING.md", "SECURITY.md"].map(str::to_owned))
        .collect()
}

pub fn examples() -> Vec<String> {
    let blocks = |text: String| {
        text.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    pages().iter().flat_map(|page| blocks(read(page))).collect()
}

/// The names in the first column of the tables whose first heading is `heading`.
fn first_column(page: &str, heading: &str) -> BTreeSet<String> {
    let text = read(page);
    let rows = text.split("\n\n").filter(|block| block.starts_with(&format!("| {heading} |"))).flat_map(str::lines);
    rows.filter_map(|row| Some(row.strip_prefix("| `")?.split('`').next()?.to_owned())).collect()
}

/// serde names every variant when it meets an unknown one.
fn variants<T: serde::de::DeserializeOwned + std::fmt::Debug>() -> BTreeSet<String> {
    serde_json::from_str::<T>("\"?\"")
        .unwrap_err()
        .to_string()
        .split('`')
        .skip(3)
        .step_by(2)
        .map(str::to_owned)
        .collect()
}

fn leaves(schema: &Value, prefix: &str) -> Vec<String> {
    let each =
        schema["properties"].as_object().into_iter().flatten().map(|(key, inner)| match inner.get("properties") {
            Some(_) => leaves(inner, &format!("{key}.")),
            None => [vec![format!("{prefix}{key}")], leaves(&inner["items"], "")].concat(),
        });
    each.flatten().collect()
}

#[test]
fn the_committed_schema_is_current() {
    assert_eq!(
        serde_json::from_str::<Value>(&read("docs/sluiceway.schema.json")).unwrap(),
        schema(),
        "run: cargo run -- schema >docs/sluiceway.schema.json"
    );
}

#[test]
fn the_reference_tables_list_just_what_exists() {
    let action = yaml(&read("action.yml"));
    assert_eq!(first_column("docs/configuration.md", "Key"), leaves(&schema(), "").into_iter().collect());
    assert_eq!(first_column("docs/interface.md", "Input"), keys(&action["inputs"]));
    assert_eq!(first_column("docs/interface.md", "Output"), keys(&action["outputs"]));
    assert_eq!(first_column("docs/troubleshooting.md", "Reason"), variants::<Reason>());
    assert_eq!(first_column("docs/gate.md", "State"), variants::<State>());

    let interface = read("docs/interface.md");
    for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let flags = command.get_arguments().filter_map(|flag| Some(format!("--{}", flag.get_long()?)));
        flags
            .chain([format!("`sluiceway {}", command.get_name())])
            .for_each(|word| assert!(interface.contains(&word), "{word}"));
    }
}

#[test]
fn the_limits_are_those_of_the_code() {
    use limits::*;
    let page = read("docs/limits.md");
    for text in [
        format!("| {} MiB, also with aliases expanded; {YAML_DEPTH} levels |", YAML_BYTES / MIB),
        format!("| {STACKS} |"),
        format!("| {PATTERN_BYTES} bytes |"),
        format!("| {PROGRAM_FILES}, and {} that", 2 * PROGRAM_FILES),
        format!("| {} MiB; {SOURCE_DEPTH} levels; {SOURCE_OPERATORS} operators", SOURCE_BYTES / MIB),
        format!("| {} MiB; {VALUE_DEPTH} levels", DOCUMENT_BYTES / MIB),
        format!("| {} MiB unpacked", RECORD_BYTES / MIB),
        format!("| {} MiB unpacked", LOG_RECORD_BYTES / MIB),
        format!("| The newest {REMEMBERED_CHANGES},"),
        format!("| {COMMAND_BYTES} bytes; {COMMANDS} `deploy`"),
        format!("newest {COMBINED_REVIEWS} reviews; the last {COMBINED_DEPLOYS} deploys"),
        format!("holds {COMMENT_BYTES} bytes"),
    ] {
        assert!(page.contains(&text), "{text}");
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    for page in pages() {
        let (text, here) = (read(&page), project(&page));
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.starts_with("https://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = fs::read_to_string(if file.is_empty() { here.clone() } else { here.with_file_name(file) })
                .unwrap_or_else(|_| panic!("{page}: {link}"));
            let is_it = |line: &str| {
                line.starts_with('#') && line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-") == anchor
            };
            assert!(anchor.is_empty() || target.lines().any(is_it), "{page}: {link}");
        }
        assert!(page == "README.md" || read("README.md").contains(&format!("]({page})")), "{page}");
    }
}

#[test]
fn every_config_example_loads_and_fits_the_schema() {
    let files = [
        "infra/main.tf",
        "infra/net/main.tf",
        "infra/app/main.tf",
        "infra/app/config/dev.s3.tfbackend",
        "infra/app/config/dev.tfvars",
        "services/a/main.tf",
        "services/a/env/prod.tfvars",
        "live/a/terragrunt.hcl",
        "dev/app/main.tf",
        "prod/app/main.tf",
    ];
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let configs: Vec<String> = examples().into_iter().filter(|text| text.starts_with("# sluiceway.yaml\n")).collect();
    assert!(configs.len() >= 5 && !validator.is_valid(&yaml("stacks: [{path: a, tool: tofu, options: {varFile: x}}]")));
    for config in configs {
        validator.validate(&yaml(&config)).unwrap();
        let dir = dir_with(&[&files.map(|file| (file, ""))[..], &[("sluiceway.yaml", &config)]].concat());
        assert_eq!(open(dir.path()).unwrap_or_else(|problems| panic!("{problems}")).warnings, [""; 0]);
    }
}

#[test]
fn every_workflow_example_passes_the_linters_and_uses_real_inputs() {
    assert!(read("docs/getting-started.md").contains(&Workflow::default().text("main")));
    let whole = |text: String| match text.starts_with("- ") {
        true => text.lines().fold(
            "on: push\npermissions: {}\njobs:\n  job:\n    runs-on: ubuntu-latest\n    steps:\n".to_owned(),
            |job, line| format!("{job}      {line}\n"),
        ),
        false => text,
    };
    let production = examples().into_iter().find(|text| text.contains("breakGlass:")).unwrap();
    let dir = dir_with(&[("dev/app/main.tf", ""), ("prod/app/main.tf", ""), ("sluiceway.yaml", &production)]);
    let for_production = Workflow::of(&open(dir.path()).unwrap()).text("main");
    let others = examples().into_iter().filter(|text| !text.starts_with("# sluiceway.yaml\n"));
    let workflows: Vec<(String, String)> = others
        .chain([Workflow::default().text("release/1.0"), for_production])
        .map(whole)
        .enumerate()
        .map(|(n, text)| (format!(".github/workflows/{n}.yml"), text))
        .collect();
    assert!(workflows.len() >= 12);
    let inputs = keys(&yaml(&read("action.yml"))["inputs"]);
    for workflow in workflows.iter().map(|(_, text)| yaml(text)) {
        let steps = workflow["jobs"].as_object().unwrap().values().flat_map(|job| job["steps"].as_array().unwrap());
        steps
            .filter(|step| step["uses"].as_str().is_some_and(|name| name.starts_with("sluiceway/")))
            .for_each(|step| assert!(keys(&step["with"]).is_subset(&inputs), "{step}"));
    }

    let dir = dir_with(&workflows);
    let lint = |program: &str, args: &[&str]| {
        let mut command = Command::new(installed("linters/bin").join(program));
        Said::of(
            command
                .args(args)
                .args(workflows.iter().map(|(file, _)| file))
                .env("PATH", installed("linters/bin"))
                .current_dir(dir.path()),
            b"",
        )
        .expect(0)
    };
    // actionlint does not know `concurrency.queue` yet.
    lint("actionlint", &["-ignore", "^unexpected key \"queue\" for \"concurrency\""]);
    lint("zizmor", &["--offline", "--strict-collection", "--config", project(".github/zizmor.yml").to_str().unwrap()]);

    let parse_as_github = |files: Vec<&String>| {
        let mut node = Command::new(installed("node/bin/node"));
        node.arg(project("tests/support/check-workflows.mjs"));
        node.arg(installed("workflow-parser/node_modules/@actions/workflow-parser"));
        Said::of(node.args(files).current_dir(dir.path()), b"")
    };
    parse_as_github(workflows.iter().map(|(file, _)| file).collect()).expect(0);
    fs::write(dir.path().join("wrong.yml"), Workflow::default().text("main").replace("queue: max", "queue: all"))
        .unwrap();
    assert!(parse_as_github(vec![&"wrong.yml".to_owned()]).expect(1).err.contains("Unexpected value 'all'"));
}

#[test]
fn every_whole_workflow_has_the_key_and_skips_no_edit() {
    for text in examples().into_iter().filter(|text| text.contains("\njobs:")) {
        let workflow = yaml(&text);
        let steps = workflow["jobs"].as_object().unwrap().values().flat_map(|job| job["steps"].as_array().unwrap());
        for step in steps.filter(|step| step["uses"].as_str().is_some_and(|name| name.starts_with("sluiceway/"))) {
            let runs_no_tool = ["check", "report"].iter().any(|mode| step["with"]["mode"] == *mode);
            assert!(runs_no_tool || step["with"]["fingerprint-key"].is_string(), "{text}");
        }
        assert!(!text.contains("github.event.action"), "{text}");
    }
}

#[test]
fn every_source_path_in_the_architecture_exists() {
    let page = read("docs/architecture.md");
    let is_path = |span: &&str| ["src/", "core/", "commands/"].iter().any(|start| span.starts_with(start));
    let paths: Vec<&str> = page.split('`').skip(1).step_by(2).filter(is_path).collect();
    assert!(paths.len() > 20, "{paths:?}");
    let source = project("src");
    for path in paths {
        assert!(source.join(path.trim_start_matches("src/")).exists(), "{path}");
    }
}
