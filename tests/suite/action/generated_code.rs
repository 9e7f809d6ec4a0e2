//! Stacks whose code comes wholly from a `beforeInit` step.

use super::{
    file,
    pulumi::{self, cloud, offline, program},
};
use crate::{
    helpers::{dir_with, open},
    support::{
        tools::installed,
        world::{World, holding},
    },
};

#[test]
fn a_change_to_the_template_of_generated_code_is_reviewed_and_deployed() {
    let config = r#"
steps:
  beforeInit: sed "s/NAME/$SLUICEWAY_STACK/" ../template >main.tf
stacks:
  - { path: plain, tool: tofu }
  - { path: unit, tool: tofu, options: { wrapper: terragrunt }, steps: { beforeInit: touch terragrunt.hcl } }
"#;
    let world = World::new(&[
        file("sluiceway.yaml", config),
        file("plain/README.md", "Generated."),
        file("unit/README.md", "Generated."),
        file("template", holding("NAME", "1")),
    ]);
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let pull = world.reviewed(&[file("template", holding("NAME", "2"))]);
    world.merge(pull).run().ends(0, "plain=deployed, unit=deployed");
    assert_eq!([world.value("plain"), world.value("unit")], [2, 2]);
}

#[test]
fn a_generated_pulumi_project_deploys() {
    let world = pulumi::world("thing('a', size=1)");
    let step = "printf \"name: p\\nruntime: python\\n\" >Pulumi.yaml";
    let config = format!("stacks: [{{path: p, tool: pulumi, name: dev, steps: {{beforeInit: '{step}'}}}}]");
    let pull = world.propose(&[file("sluiceway.yaml", config), program("thing('a', size=2)")]);
    offline(world.on_pull(pull)).after("rm p/Pulumi.yaml").run().ends(0, "p:dev=pending");
    offline(world.merge(pull)).after("rm p/Pulumi.yaml").run().ends(0, "p:dev=deployed");
    assert_eq!(cloud(&world), [2]);
}

#[test]
fn only_a_step_before_the_init_excuses_a_directory_without_code() {
    let with = |more: &str| {
        let config = format!("stacks:\n  - {{path: a, tool: tofu}}\n{more}");
        open(dir_with(&[("sluiceway.yaml", &*config), ("a/generate.sh", "")]).path())
    };
    let late = with("steps: {beforePreview: sh generate.sh}").err().unwrap();
    assert!(late.starts_with("sluiceway.yaml:2: `a` has no `.tf`"), "{late}");
    let project = with("  - {path: a, steps: {beforeInit: sh generate.sh}}").unwrap();
    let stack = &project.catalog.stacks()[0];
    assert!(!stack.is_empty && stack.reads.opaque.is_some());
}
