//! Warns where the repository's workflows lack something that the config needs.

use std::collections::BTreeSet;

use super::{Project, workflow::Workflow, workflows};
use crate::config::yaml::{self, Node, Value};
use crate::core::limits;

#[derive(Debug, thiserror::Error)]
enum Gap<'a> {
    #[error("No workflow runs a job with `scope: {0}`, so the stacks of that scope get no review and never deploy.")]
    Scope(&'a str),
    #[error(
        "No workflow has a step with `mode: resume`, so a stack whose soak, freeze or window has passed waits for the next merge."
    )]
    Resume,
    #[error(
        "The config names a team, but no workflow gives the `teams-token` input. The workflow's own token cannot read teams."
    )]
    TeamsToken,
    #[error(
        "A workflow skips a job when a pull request is edited. A skipped job counts as passed, so editing the title lets a pull request merge although its preview failed. The job needs a condition that is also true for edits."
    )]
    SkippedEdit,
}

impl Project {
    pub fn workflow_gaps(&self) -> Vec<String> {
        let read = |file: String| yaml::parse(&self.repo.read(&file, limits::YAML_BYTES).ok()?).ok();
        let files: Vec<Node> = workflows(&self.repo).filter_map(read).collect();
        let given = |input: &str| BTreeSet::from_iter(files.iter().flat_map(|file| possible_values(file, input)));
        let (needs, scopes) = (Workflow::of(self), given("scope"));
        let names = self.scopes.iter().map(|declared| declared.scope.name.as_str());
        let mut gaps = Vec::from_iter(names.filter(|name| !scopes.contains(name)).map(Gap::Scope));
        gaps.extend(
            (needs.resumes && !given("mode").iter().any(|mode| mode.contains("resume"))).then_some(Gap::Resume),
        );
        let is_other_token = |value: &&str| {
            value.contains("${{") && !["github.token", "secrets.GITHUB_TOKEN"].iter().any(|own| value.contains(own))
        };
        let mut tokens =
            files.iter().flat_map(|file| [typed_values(file, "teams-token"), typed_values(file, "github-token")]);
        let has_token = tokens.any(|values| values.iter().any(is_other_token));
        gaps.extend((needs.reads_teams && !has_token).then_some(Gap::TeamsToken));
        let skips_edits = |node: &&Node| {
            let condition = node.get("if").and_then(Node::text).unwrap_or_default();
            node.get("steps").is_some() && condition.replace(' ', "").contains("action!='edited'")
        };
        gaps.extend(files.iter().flat_map(all_nodes).find(skips_edits).map(|_| Gap::SkippedEdit));
        gaps.iter().map(|gap| format!("{gap} `sluiceway workflow` prints a workflow that has it.")).collect()
    }
}

/// What the file may give as this input. An expression may stand for any text in the file, such as an item of a matrix.
fn possible_values<'n>(file: &'n Node, input: &str) -> Vec<&'n str> {
    let values = typed_values(file, input);
    match values.iter().any(|value| value.contains("${{")) {
        true => all_nodes(file).into_iter().filter_map(Node::text).collect(),
        false => values,
    }
}

fn typed_values<'n>(file: &'n Node, input: &str) -> Vec<&'n str> {
    all_nodes(file).into_iter().filter_map(|node| node.get("with")?.get(input)?.text()).collect()
}

fn all_nodes(node: &Node) -> Vec<&Node> {
    let below = match &node.value {
        Value::List(items) => items.iter().flat_map(all_nodes).collect(),
        Value::Map(pairs) => pairs.iter().flat_map(|pair| all_nodes(&pair.node)).collect(),
        _ => Vec::new(),
    };
    [vec![node], below].concat()
}
