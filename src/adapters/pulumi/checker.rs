//! Looks for mistakes in how a Pulumi stack is set up.

use std::collections::BTreeMap;

use crate::adapters::{CheckSetup, findings::SetupProblem};
use crate::repo::Repo;

/// The runtimes whose language the image neither has nor installs by itself.
const NOT_IN_IMAGE: [&str; 3] = ["go", "dotnet", "java"];

pub struct Checker {
    pub runtime: String,
}

impl CheckSetup for Checker {
    fn problems(&self, _: &Repo, is_set: &dyn Fn(&str) -> bool) -> Vec<SetupProblem> {
        let missing = NOT_IN_IMAGE.into_iter().find(|runtime| *runtime == self.runtime && !is_set("action/runner"));
        Vec::from_iter(missing.map(SetupProblem::RuntimeNotInImage))
    }

    fn environments(&self, _: &Repo) -> BTreeMap<String, Vec<String>> {
        BTreeMap::new()
    }
}
