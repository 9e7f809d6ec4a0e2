//! The real aws provider against `moto`, with S3 as the backend.

use super::{assert_has, file, steady};
use crate::support::{
    moto::Moto,
    tools::{files_below, project},
    world::World,
};

#[test]
fn a_policy_a_rule_a_tag_sweep_and_a_failed_update_can_each_be_judged_from_the_comment() {
    let example = files_below(&project("fixtures/examples/aws"));
    let mut world = World::new(&example);
    let moto = Moto::serve(&mut world);
    world.apply("app");
    let mut code = example[0].1.clone();
    let mut edited = |edits: &[(&str, &str)]| {
        code = edits.iter().fold(code.clone(), |code, (old, new)| code.replace(old, new));
        [file("app/main.tf", code.clone())]
    };

    let pull = world.reviewed(&edited(&[
        ("\"s3:GetObject\"", "\"*\""),
        ("{ 443 =", "{ 22 = \"0.0.0.0/0\", 443 ="),
        (
            "team = \"CANARY-platform\"",
            "team = count.index == 10 ? \"CANARY-odd\" : \"CANARY-core\", cost = \"CANARY-42\"",
        ),
        ("\nresource \"aws_cloudwatch_log_group\" \"legacy\" {\n  name = \"/legacy\"\n}\n", ""),
    ]));
    let review = world.said(pull, "review");
    insta::assert_snapshot!(steady(review.split("```").nth(1).unwrap()), @r#"
    diff
    - delete  aws_cloudwatch_log_group  legacy
    ! update  aws_cloudwatch_log_group  service[10]  (other values than the rest)
    +            tags.cost: added
                 tags.team
    ! update  aws_iam_policy            worker
                 policy.Statement[0].Action[0]  s3:GetObject → *
    ! update  aws_security_group        web
                 ingress: 1 added
    +            ingress[] = { cidr_blocks = ["0.0.0.0/0"], from_port = 22, protocol = tcp, to_port = 22 }
    ! update  aws_cloudwatch_log_group  × 11: service[0], [1], [2], [3], [4], [5], [6], [7], [8], [9], [11]
              the same in all 11:
    +            tags.cost: added
                 tags.team
    "#);
    world.merge(pull).run().ends(0, "app=deployed");
    assert_has(&moto.ask(&world, "ec2", "describe_security_groups(GroupNames=['web'])"), "'FromPort': 22");
    assert_has(&moto.ask(&world, "logs", "list_tags_log_group(logGroupName='/service/10')"), "CANARY-odd");
    assert_has(
        &moto.ask(&world, "iam", "get_account_authorization_details(Filter=['LocalManagedPolicy'])"),
        "'Action': ['*']",
    );

    // The cloud refuses an action without a service, after the provider has taken the new policy into the state.
    let pull = world.reviewed(&edited(&[("[\"*\"]", "[\"nonsense\"]"), ("{ 22 = \"0.0.0.0/0\", 443 =", "{ 443 =")]));
    world.merge(pull).run().fails_with("app", "tool-error");
    let report = world.said(pull, "report");
    assert_has(&report, "Already applied: `update aws_security_group web`. Left to do: 1 update.");
    assert_has(&report, "! update  aws_iam_policy  worker");
    assert!(!moto.ask(&world, "ec2", "describe_security_groups(GroupNames=['web'])").contains("'FromPort': 22"));
}
