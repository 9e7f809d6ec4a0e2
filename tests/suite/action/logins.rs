//! A step passes variables on to its own stack, and to no other.

use super::{assert_has, file};
use crate::support::world::{World, module};

const CODE: &str =
    "variable \"role\" {\n  default = \"none\"\n}\nresource \"terraform_data\" \"a\" {\n  input = var.role\n}";

fn with_steps(steps: &str) -> World {
    let config = format!(
        "stacks:\n  - {{path: app, tool: opentofu, each: [dev, prod], options: {{workspace: '{{name}}'}}}}\n  \
         - {{path: other, tool: opentofu}}\n  - path: app\n    name: prod\n    steps:\n{steps}"
    );
    World::new(&[
        file("sluiceway.yaml", config),
        file("app/main.tf", module("app", "")),
        file("other/main.tf", module("other", "")),
    ])
}

#[test]
fn the_variables_reach_the_tool_and_the_later_steps_of_one_stack_and_are_masked() {
    let world = with_steps(
        r#"      beforeInit:
        - printf 'export TF_VAR_role=CANARY-role\r\n\n# keys\nKEY<<END\nCANARY-1\nCANARY-2\nEND\n' | sed "w $SLUICEWAY_ENV"
        - test "$TF_VAR_role" = CANARY-role
      afterDeploy: echo "key $KEY"
"#,
    );
    let pull = world.reviewed(&["app", "other"].map(|dir| file(&format!("{dir}/main.tf"), module(dir, CODE))));
    let ran = world.merge(pull).run().ends(0, "app:dev=deployed, app:prod=deployed, other=deployed");
    assert_eq!(["app/prod", "app/dev", "other"].map(|state| world.value(state)), ["CANARY-role", "none", "none"]);
    assert_has(&ran.log, "key ***");
    assert!(!ran.log.contains("CANARY-"), "{}", ran.log);
}

#[test]
fn a_line_that_sets_no_variable_fails_the_stack_and_is_not_quoted() {
    let world = with_steps("      beforePreview: echo CANARY-token | sed \"w $SLUICEWAY_ENV\"\n");
    let ran = world.on("workflow_dispatch").run().fails_with("app:prod", "step").logs("Line 1 of what it wrote");
    assert!(!ran.log.contains("CANARY-"), "{}", ran.log);
}
