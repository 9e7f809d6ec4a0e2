//! What a custom workflow of Atlantis passes to the tool.

use super::{items, texts};
use crate::config::yaml::{Node, Value};

/// The steps that Atlantis runs by itself, and that need nothing of us.
const BUILT_IN: [&str; 5] = ["init", "plan", "apply", "show", "import"];
/// Sluiceway sets these arguments itself, or does not need them.
const NEEDLESS: [&str; 6] = ["-input", "-no-color", "-reconfigure", "-lock", "-upgrade", "-compact-warnings"];

#[derive(Default)]
pub struct Workflow {
    pub var_files: Vec<String>,
    pub backend_config: Vec<String>,
    /// Atlantis selects the project's workspace only in its own steps.
    pub uses_workspace: bool,
    /// The start of each step, and each flag, that we cannot convert.
    pub rest: Vec<String>,
}

impl Workflow {
    /// `variables` are those that Atlantis sets for its commands, each with its value.
    pub fn read(node: &Node, variables: &[(&str, &str)]) -> Self {
        let steps_of = |stage| items(node.get(stage).and_then(|stage| stage.get("steps")));
        let mut workflow = Self { uses_workspace: steps_of("plan").is_empty(), ..Self::default() };
        for step in steps_of("plan").iter().chain(steps_of("apply")).chain(steps_of("policy_check")) {
            let built_in = BUILT_IN.into_iter().find(|name| step.text() == Some(name) || step.get(name).is_some());
            let words = match built_in {
                Some(name) => texts(step.get(name).and_then(|it| it.get("extra_args"))).join(" "),
                None => texts(step.get("run").map(|run| run.get("command").unwrap_or(run))).join(" "),
            };
            workflow.uses_workspace |= built_in.is_some() || words.contains("WORKSPACE");
            let with_value = |text: String, (name, value): &(&str, &str)| {
                text.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
            };
            let other_flags = workflow.add_arguments(&variables.iter().fold(words.clone(), with_value));
            let rest = if built_in.is_some() { other_flags } else { vec![label_of(step, &words)] };
            workflow.rest.extend(Vec::from_iter(rest.into_iter().filter(|it| !workflow.rest.contains(it))));
        }
        workflow
    }

    /// Takes the var files and the backend settings. Gives the other flags that matter.
    fn add_arguments(&mut self, line: &str) -> Vec<String> {
        let (mut words, mut others) = (line.split_whitespace().map(|word| word.replace(['"', '\''], "")), Vec::new());
        while let Some(word) = words.next() {
            let (flag, value) = word.split_once('=').map_or((&*word, None), |(flag, value)| (flag, Some(value)));
            let list = match flag.trim_start_matches('-') {
                "var-file" => &mut self.var_files,
                "backend-config" => &mut self.backend_config,
                _ => {
                    let matters = flag.starts_with('-') && !NEEDLESS.iter().any(|start| flag.starts_with(start));
                    others.extend(matters.then(|| flag.to_owned()));
                    continue;
                }
            };
            let value = value.map(str::to_owned).or_else(|| words.next());
            list.extend(value.map(|it| it.trim_start_matches("./").to_owned()).filter(|it| !list.contains(it)));
        }
        others
    }
}

/// Names a step without its values, which may be secrets: `env AWS_PROFILE`, or `run terragrunt`.
fn label_of(step: &Node, command: &str) -> String {
    let kind =
        if let Value::Map(pairs) = &step.value { pairs.first().map(|pair| pair.key.as_str()) } else { step.text() };
    let variable = step.get("env").and_then(|env| env.get("name")?.text());
    let first_word = command.split([' ', '\n', '=']).next();
    format!("{} {}", kind.unwrap_or_default(), variable.or(first_word).unwrap_or_default()).trim().to_owned()
}
