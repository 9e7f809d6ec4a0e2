//! Chains with the aws provider, Terraform, Terragrunt and Pulumi.

use super::{
    assert_has,
    chains::{THREE, output_of, three},
    file,
    pulumi::{cloud, offline},
};
use crate::support::{
    moto::Moto,
    tools::{files_below, installed, project},
    world::{World, config},
};

#[test]
fn a_vpc_a_subnet_and_a_security_group_are_created_and_replaced_without_a_command() {
    let example = files_below(&project("fixtures/examples/aws-chain"));
    let mut world = World::new(&[file("README.md", "")]);
    let moto = Moto::serve(&mut world);
    let all_deployed = "app=deployed, net=deployed, subnet=deployed";
    let vpc_of = |call: &str, list: &str| moto.ask(&world, "ec2", &format!("{call}['{list}'][0]['VpcId']"));
    let vpcs = |name: &str| {
        [
            vpc_of(&format!("describe_vpcs(Filters=[{{'Name': 'tag:Name', 'Values': ['{name}']}}])"), "Vpcs"),
            vpc_of("describe_subnets(Filters=[{'Name': 'tag:Name', 'Values': ['private']}])", "Subnets"),
            vpc_of("describe_security_groups(Filters=[{'Name': 'group-name', 'Values': ['app']}])", "SecurityGroups"),
        ]
    };
    world.merge(world.reviewed(&example)).run().ends(0, all_deployed);
    let first = vpcs("main");
    assert!(first.iter().all(|id| *id == first[0]), "{first:?}");

    let (name, code) = example.iter().find(|(name, _)| name == "net/main.tf").unwrap();
    let wider = code.replace("10.0.0.0/16", "10.1.0.0/16");
    let shown =
        "dashboard:\n  showInFull: [cidr_block, ingress]\nstacks: [{ path: '*', tool: opentofu, dependsOn: auto }]";
    let review = world.said(world.reviewed(&[file(name, wider.clone()), file("sluiceway.yaml", shown)]), "review");
    insta::assert_snapshot!(super::steady(&review), @r#"
    ### Sluiceway: 3 stacks change when this merges

    > [!CAUTION]
    > **3 objects would be destroyed.**
    > - `net` replaces `aws_vpc` `main`, forced by `cidr_block`
    > - `subnet` replaces `aws_subnet` `private`, forced by `cidr_block` and `vpc_id`
    > - `app` replaces `aws_security_group` `app`, forced by `vpc_id`

    | Stack | Replace | On merge | Hash |
    |---|--:|---|---|
    | `net` | **1** | deploys | `3561990450a5f6f5-<values>` |
    | `subnet` | **1** | deploys | `5ba1e8c263126da0-<values>` |
    | `app` | **1** | deploys | `1c38aa642f9d1f8b-<values>` |

    - `subnet` changes because `net` changes `cidr` and `vpc_id`. Some of those values are known only after the deploy, so a replace or an update may turn out to be unnecessary.
    - `app` changes because `subnet` changes `subnet`. Some of those values are known only after the deploy, so a replace or an update may turn out to be unnecessary.

    <details open><summary><code>net</code> 1 replace</summary>

    ```diff
    - replace aws_vpc  main
                 cidr_block  10.0.0.0/16 → 10.1.0.0/16  (forces the replace)
    #            recomputed: arn, default_network_acl_id, default_route_table_id, default_security_group_id, dhcp_options_id, ena…ssociation_id, ipv6_cidr_block, ipv6_cidr_block_network_border_group, main_route_table_id, owner_id
    # outputs cidr, vpc_id
    ```

    </details>

    <details open><summary><code>subnet</code> 1 replace</summary>

    ```diff
    - replace aws_subnet  private
                 cidr_block  10.0.1.0/24 → 10.1.1.0/24  (forces the replace)
                 vpc_id: known after the deploy  (forces the replace)
                 tags: known after the deploy
    #            recomputed: arn, availability_zone, availability_zone_id, id, ipv6_cidr_block, ipv6_cidr_block_association_id, owner_id, private_dns_hostname_type_on_launch
    # outputs subnet
    ```

    </details>

    <details open><summary><code>app</code> 1 replace</summary>

    ```diff
    - replace aws_security_group  app
                 vpc_id: known after the deploy  (forces the replace)
                 ingress[].cidr_blocks[0]  10.0.1.0/24 → 10.1.1.0/24
                 ingress[].description: known after the deploy
    #            recomputed: arn, egress, id, name_prefix, owner_id, tags_all
    ```

    </details>

    Previewed at 1a2b3c4. On merge, a stack deploys only if its diff is unchanged, apart from what is still unknown here. [Run](https://github.example/acme/infra/actions/runs/1)
    "#);

    // Neither moto nor AWS deletes a VPC that still has a subnet. So the old one is let go, and the new one takes its place.
    let let_go = "removed {\n  from = aws_vpc.main\n  lifecycle {\n    destroy = false\n  }\n}\n";
    let new = wider.replace("\"main\"", "\"next\"").replace("aws_vpc.main", "aws_vpc.next");
    let pull = world.reviewed(&[file(name, new + let_go)]);
    let review = world.said(pull, "review");
    assert_has(&review, "`subnet` replaces `aws_subnet` `private`");
    assert_has(&review, "`app` replaces `aws_security_group` `app`");
    world.merge(pull).run().ends(0, all_deployed);
    let second = vpcs("next");
    assert!(second.iter().all(|id| *id == second[0] && *id != first[0]), "{second:?}");
}

#[test]
fn terraform_deploys_a_new_chain() {
    for version in ["1.5", "1.14"] {
        let world = World::new(&[file("README.md", "")]);
        world.unlink("tofu");
        world.link("terraform", &installed(&format!("terraform-{version}/bin/terraform")));
        let (name, text) = config(&THREE);
        let pull = world.reviewed(&[three(), vec![file(name, text.replace("opentofu", "terraform"))]].concat());
        world.merge(pull).run().ends(0, "app=deployed, mid=deployed, net=deployed");
        assert_eq!(world.value("app"), output_of(&world, "mid", "id"));
    }
}

const ROOT: &str = "remote_state {\n  backend = \"local\"\n  generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n  config = { path = \"@STATE@/${path_relative_to_include()}.tfstate\" }\n}";
const INCLUDE: &str = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
const NET: &str = r#"
variable "generation" {}
resource "terraform_data" "vpc" {
  triggers_replace = var.generation
}
output "id" { value = terraform_data.vpc.id }
output "zones" { value = ["a", "z${var.generation}"] }
output "pw" {
  value     = "CANARY-password-${var.generation}"
  sensitive = true
}"#;
const APP_UNIT: &str = r#"
dependency "net" {
  config_path  = "../net"
  mock_outputs = { id = "mock", zones = ["mock"], pw = "mock" }
}
inputs = {
  name    = "in-${dependency.net.outputs.id}"
  pw      = dependency.net.outputs.pw
  network = { ids = [dependency.net.outputs.id], zones = dependency.net.outputs.zones }
}"#;
const APP: &str = r#"
variable "name" {
  nullable = false
  validation {
    condition     = startswith(var.name, "in-")
    error_message = "It must say where it is."
  }
}
variable "pw" { type = string }
variable "network" {
  type = object({ ids = list(string), zones = set(string), size = optional(number, 3) })
}
resource "terraform_data" "a" {
  input = { name = var.name, id = var.network.ids[0], size = var.network.size, pw = var.pw }
}
resource "terraform_data" "zone" {
  for_each = var.network.zones
}"#;

#[test]
fn planned_outputs_beat_the_mocks_of_a_terragrunt_unit() {
    for (package, entry) in [("terragrunt", ", env: {STAGE: dev}"), ("terragrunt-old", "")] {
        let world = World::new(&[file("live/root.hcl", ROOT)]);
        world.link("terragrunt", &installed(&format!("{package}/bin/terragrunt")));
        let net = |generation: u32| {
            file("live/net/terragrunt.hcl", format!("{INCLUDE}inputs = {{ generation = {generation} }}"))
        };
        let config = format!(
            "dashboard: {{showInFull: [input.pw]}}\nstacks: [{{path: 'live/*', tool: opentofu, options: {{wrapper: terragrunt}}{entry}}}]"
        );
        let first = vec![
            file("sluiceway.yaml", config),
            net(1),
            file("live/net/main.tf", NET),
            file("live/app/terragrunt.hcl", format!("{INCLUDE}{APP_UNIT}")),
            file("live/app/main.tf", APP),
        ];
        for files in [first, vec![net(2)]] {
            let pull = world.propose(&files);
            world.on_pull(pull).run().ends(0, "live/app=pending, live/net=pending");
            assert!(!world.said(pull, "review").contains("mock"));
            world.merge(pull).run().ends(0, "live/app=deployed, live/net=deployed");
            assert_eq!(world.value("app")["id"], output_of(&world, "net", "id"));
        }
        let pull = world.propose(&[file("live/net/main.tf", NET.replace("output \"id\"", "output \"vpc_id\""))]);
        world.on_pull(pull).run().ends(1, "live/app=failed, live/net=in-sync");
        assert_has(&world.said(pull, "review"), "at `live/app/terragrunt.hcl:10`");
        assert_has(&world.said(pull, "review"), "`live/net` will no longer output `id`");
    }
}

#[test]
fn what_terragrunt_computes_from_an_unknown_output_is_unknown_and_merged_mocks_hide_no_removal() {
    let world = World::new(&[file("live/root.hcl", ROOT)]);
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let unit = r#"
dependency "net" {
  config_path                             = "../net"
  mock_outputs                            = { id = "mock" }
  mock_outputs_merge_strategy_with_state  = "shallow"
  mock_outputs_allowed_terraform_commands = ["init", "plan", "show"]
}
inputs = { v = base64encode(split("-", dependency.net.outputs.id)[0]) }"#;
    let config =
        "dashboard: {showInFull: [input]}\nstacks: [{path: 'live/*', tool: opentofu, options: {wrapper: terragrunt}}]";
    let pull = world.reviewed(&[
        file("sluiceway.yaml", config),
        file("live/net/terragrunt.hcl", format!("{INCLUDE}inputs = {{ generation = 1 }}")),
        file("live/net/main.tf", NET),
        file("live/app/terragrunt.hcl", format!("{INCLUDE}{unit}")),
        file("live/app/main.tf", "variable \"v\" {}\nresource \"terraform_data\" \"a\" {\n  input = var.v\n}"),
    ]);
    assert!(!world.said(pull, "review").contains("input = "));
    world.merge(pull).run().ends(0, "live/app=deployed, live/net=deployed");

    let pull = world.propose(&[file("live/net/main.tf", NET.replace("output \"id\"", "output \"vpc_id\""))]);
    world.on_pull(pull).run().ends(1, "live/app=failed, live/net=in-sync").logs("will no longer output `id`");
}

fn program(dir: &str, body: &str) -> (String, String) {
    let head = "import pulumi\n\ndef thing(name, **inputs):\n    return pulumi.CustomResource('lab:index:Thing', name, inputs)\n\n";
    file(&format!("{dir}/__main__.py"), format!("{head}{body}\n"))
}

fn pulumi_stacks() -> World {
    let project = |dir: &str| file(&format!("{dir}/Pulumi.yaml"), format!("name: {dir}\nruntime: python\n"));
    let world = World::new(&["net", "app", "other"].map(|dir| [project(dir), program(dir, "")]).concat()).with_pulumi();
    for dir in ["net", "app", "other"] {
        let printed = world.by_hand(dir, &[&["pulumi", "stack", "init", "dev"], &["cat", "Pulumi.dev.yaml"]]);
        world.push(&[file(&format!("{dir}/Pulumi.dev.yaml"), &printed[printed.find("encryptionsalt").unwrap()..])]);
    }
    world.push(&[
        file("sluiceway.yaml", "stacks: [{path: app, dependsOn: 'net:dev'}]"),
        program("other", "pulumi.export('n', 10)"),
    ]);
    world.by_hand("other", &[&["pulumi", "up", "--yes", "--skip-preview", "--stack", "dev"]]);
    world
}

#[test]
fn a_stack_reference_gets_planned_exports_and_a_change_to_exports_alone_deploys() {
    let world = pulumi_stacks();
    let net = |size: u32, name: &str| {
        let exports =
            format!("pulumi.export('{name}', {size})\npulumi.export('pw', pulumi.Output.secret('CANARY-pw'))");
        program("net", &format!("pulumi.export('id', thing('vpc', size=1).id)\n{exports}"))
    };
    let app = "net = pulumi.StackReference('organization/net/dev')\nother = pulumi.StackReference('organization/other/dev')\n\
        thing('a', size=net.require_output('size'), vpc=net.get_output('id'), pw=net.get_output('pw'))\nthing('b', size=other.get_output('n'))";
    let pull = world.propose(&[net(2, "size"), program("app", app)]);
    offline(world.on_pull(pull)).run().ends(0, "app:dev=pending, net:dev=pending");
    offline(world.merge(pull)).run().ends(0, "app:dev=deployed, net:dev=deployed");
    assert_eq!(cloud(&world), [1, 2, 10]);

    let pull = world.propose(&[net(3, "size")]);
    let reviewed = offline(world.on_pull(pull)).run().ends(0, "app:dev=pending, net:dev=in-sync").code("app:dev");
    assert_has(&world.said(pull, "review"), "`app:dev` changes because `net:dev` changes `size`.");
    assert_eq!(
        offline(world.merge(pull)).run().ends(0, "app:dev=deployed, net:dev=deployed").code("app:dev"),
        reviewed
    );
    assert_eq!(cloud(&world), [1, 3, 10]);

    let (name, code) = net(3, "size");
    let pull = world.propose(&[(name, code + "pulumi.export('unread', 1)")]);
    offline(world.on_pull(pull)).run().ends(0, "app:dev=in-sync, net:dev=in-sync");
    assert_has(&world.said(pull, "review"), "`app:dev` is previewed with planned outputs, because");

    let pull = world.propose(&[net(3, "capacity")]);
    offline(world.on_pull(pull)).run().ends(1, "app:dev=failed, net:dev=in-sync");
    assert_has(&world.said(pull, "review"), "`net:dev` will no longer output `size`");
}

#[test]
fn a_pulumi_preview_that_saves_no_plan_fails_and_does_not_hide_an_export() {
    let world = pulumi_stacks();
    let pull = world.propose(&[program("net", "pulumi.export('size', 1)")]);
    world
        .wrap("pulumi", "\"$real\" \"$@\" || exit\nif [ \"${*: -2:1}\" = --save-plan ]; then /bin/rm \"${*: -1}\"; fi");
    offline(world.on_pull(pull)).run().fails_with("net:dev", "unreadable").logs("--save-plan");
}
