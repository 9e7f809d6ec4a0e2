//! Workspaces, data directories and remote backends, as the real tools treat them.

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use super::{assert_has, empty_stacks, file, set};
use crate::support::{
    git::{GONE, Git},
    tools::write,
    world::{World, config, module},
};

fn serve(answer: impl Fn(&Request) -> ResponseTemplate + Send + Sync + 'static) -> MockServer {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let server = MockServer::builder().start().await;
        Mock::given(any()).respond_with(answer).mount(&server).await;
        server
    })
}

#[test]
fn a_fetched_modules_path_is_the_same_in_every_run_of_a_stack_with_its_own_init() {
    let world = empty_stacks(&["app, options: {ownInit: true}"]);
    let source = Git::init(&world.path("state/module"));
    source.commit(&[("main.tf", "resource \"terraform_data\" \"a\" {\n  input = path.module\n}")]);
    let call = file("app/call.tf", "module \"m\" {\n  source = \"git::file://@STATE@/module\"\n}");
    world.merge(world.reviewed(&[call])).run().ends(0, "app=deployed");
    world.on("workflow_dispatch").run().ends(0, "app=in-sync");
    assert!(world.objects("app")["module.m.terraform_data.a"].as_str().unwrap().starts_with(".terraform/"));
}

#[test]
fn a_provider_that_only_a_workspaces_state_needs_is_installed_for_it() {
    let world = empty_stacks(&["app, each: [dev, prod, test], options: {workspace: '{name}'}"]).with_providers();
    let pet = "resource \"random_pet\" \"p\" {\n  count = terraform.workspace == \"prod\" ? 1 : 0\n}";
    world.merge(world.reviewed(&[file("app/pet.tf", pet)])).run().expect(0);
    let pull = world.reviewed(&[file("app/pet.tf", GONE), set("app", 1)]);
    world.merge(pull).input("concurrency", "3").run().ends(0, "app:dev=deployed, app:prod=deployed, app:test=deployed");
    assert_eq!(Vec::from_iter(world.objects("app/prod").into_keys()), ["terraform_data.a"]);
}

/// An organisation with the one workspace `app-prod`, which has no state and runs locally.
fn workspaces_api(request: &Request) -> ResponseTemplate {
    let workspace = json!({"id": "ws-1", "type": "workspaces", "attributes": {
        "name": "app-prod", "execution-mode": "local", "operations": false, "tag-names": ["app"], "terraform-version": "latest",
    }});
    let data = |data: Value| json!({"data": data, "meta": {"pagination": {"current-page": 1, "total-pages": 1}}});
    let body = match request.url.path().trim_start_matches("/api/v2/") {
        "ping" => json!({}),
        "organizations/acme/entitlement-set" => {
            data(json!({"id": "org-1", "type": "entitlement-sets", "attributes": {"operations": false}}))
        }
        "organizations/acme/workspaces" => data(json!([workspace])),
        "organizations/acme/workspaces/app-prod" | "workspaces/ws-1" => data(workspace),
        _ => return ResponseTemplate::new(404),
    };
    ResponseTemplate::new(200).insert_header("TFP-API-Version", "2.6").set_body_json(body)
}

#[test]
fn a_backend_that_finds_its_workspaces_by_tags_or_a_prefix_is_initialised_in_one() {
    let server = serve(workspaces_api);
    let place = "hostname = \"tfe.example.invalid\"\norganization = \"acme\"";
    for (block, workspace) in [
        (format!("cloud {{\n{place}\nworkspaces {{ tags = [\"app\"] }}\n}}"), "app-prod"),
        (format!("backend \"remote\" {{\n{place}\nworkspaces {{ prefix = \"app-\" }}\n}}"), "prod"),
    ] {
        let code = format!("terraform {{\n{block}\n}}\nresource \"terraform_data\" \"a\" {{}}");
        let world =
            World::new(&[config(&[&format!("app, options: {{workspace: {workspace}}}")]), ("app/main.tf", code)]);
        let host = format!(
            "host \"tfe.example.invalid\" {{\n  services = {{ \"tfe.v2\" = \"{0}/api/v2/\", \"tfe.v2.1\" = \"{0}/api/v2/\" }}\n}}",
            server.uri()
        );
        write(&world.path("state/cli.tfrc"), host + "\ncredentials \"tfe.example.invalid\" {\n  token = \"test\"\n}\n");
        world.on("workflow_dispatch").run().ends(0, "app=pending");
    }
}

/// No remote run can be had offline, so a script prints what one does: the plan for people, although JSON was asked for.
#[test]
fn the_text_plan_of_a_remote_run_stays_out_of_the_log() {
    let world = empty_stacks(&["app"]);
    let remote = "echo 'Running plan in HCP Terraform.'; \"$real\" plan -no-color; \"$real\" \"$@\" >/dev/null; exit";
    world.wrap("tofu", &format!("if [ $1 = plan ]; then {remote}; fi; exec \"$real\" \"$@\""));
    let ran = world.on_pull(world.propose(&[set("app", "\"CANARY-1\"")])).run().ends(0, "app=pending");
    assert!(!ran.log.contains("CANARY-"), "{}", ran.log);
    ran.logs("Plan: 1 to add");
}

#[test]
fn a_new_stack_whose_backend_may_not_write_its_first_state_waits_and_is_held_after_the_merge() {
    let read_only = serve(|request| match (request.method.as_str(), request.url.query()) {
        ("GET", Some(query)) if query.contains("list-type") => {
            ResponseTemplate::new(200).set_body_string("<ListBucketResult/>")
        }
        ("GET" | "HEAD", _) => ResponseTemplate::new(404).set_body_string("<Error><Code>NoSuchKey</Code></Error>"),
        _ => ResponseTemplate::new(403).set_body_string("<Error><Code>AccessDenied</Code></Error>"),
    });
    let backend = format!(
        "terraform {{\n  backend \"s3\" {{\n    bucket = \"b\"\n    key = \"app\"\n    region = \"eu-west-1\"\n    use_path_style = true\n    \
         skip_credentials_validation = true\n    skip_requesting_account_id = true\n    endpoints = {{ s3 = \"{}\" }}\n  }}\n}}",
        read_only.uri()
    );
    let world = empty_stacks(&["app, options: {workspace: prod}"]);
    let pull = world.propose(&[set("app", 1)]);
    let job = world.on_pull(pull).file("app/main.tf", &backend).env("AWS_EC2_METADATA_DISABLED", "true");
    let ran = job.env("AWS_ACCESS_KEY_ID", "test").env("AWS_SECRET_ACCESS_KEY", "test").run().ends(0, "app=waiting");
    assert_eq!(ran.stack("app")["reason"], "no-state-yet");
    assert_has(&world.said(pull, "review"), "`app` has no state yet");
    // The deploy job's backend is one that it may write to.
    world.merge(pull).run().ends(0, "app=held");
    world.confirm(pull).run().ends(0, "app=deployed");
}

#[test]
fn a_type_that_needs_a_refresh_is_named_until_the_config_decides() {
    let world = empty_stacks(&["app"]).with_providers();
    let code = module("app", "resource \"local_file\" \"f\" {\n  filename = \"f\"\n  content = \"x\"\n}");
    let pull = world.reviewed(&[file("app/main.tf", code)]);
    assert_has(&world.said(pull, "review"), "`app` has `local_file`, which a preview gets wrong without a refresh");
    world.on_pull(pull).input("mode", "check").run().logs("Set `refresh: true`, or `false` to accept that");
    world.amend(pull, &[config(&["app, refresh: true"])]);
    world.on_pull(pull).run().expect(0);
    assert!(!world.said(pull, "review").contains("gets wrong"));
}
