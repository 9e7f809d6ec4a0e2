//! What a custom workflow of Atlantis passes to the tool.

use super::{items, texts};
use crate::config::yaml::Node;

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
    /// It has steps or arguments that we cannot convert.
    pub has_more: bool,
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
            let has_other_arguments = workflow.add_arguments(&variables.iter().fold(words, with_value));
            workflow.has_more |= built_in.is_none() || has_other_arguments;
        }
        workflow
    }

    /// Takes the var files and the backend settings. Says whether there are other arguments that matter.
    fn add_arguments(&mut self, line: &str) -> bool {
        let (mut words, mut has_others) = (line.split_whitespace().map(|word| word.replace(['"', '\''], "")), false);
        while let Some(word) = words.next() {
            let (flag, value) = word.split_once('=').map_or((&*word, None), |(flag, value)| (flag, Some(value)));
            let list = match flag.trim_start_matches('-') {
                "var-file" => &mut self.var_files,
                "backend-config" => &mut self.backend_config,
                _ => {
                    has_others |= !NEEDLESS.iter().any(|start| flag.starts_with(start));
                    continue;
                }
            };
            let value = value.map(str::to_owned).or_else(|| words.next());
            list.extend(value.map(|it| it.trim_start_matches("./").to_owned()).filter(|it| !list.contains(it)));
        }
        has_others
    }
}
