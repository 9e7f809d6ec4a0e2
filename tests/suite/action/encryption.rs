//! A change to the state's encryption alone is reviewed and deployed.

use std::fs;

use super::{assert_has, empty_stacks, file, set};
use crate::support::{tools::installed, world::World};

/// The methods `none`, `old` and `new`, of which the state uses these two.
fn settings(method: &str, fallback: &str) -> String {
    let of_name = |name: &str| match name {
        "none" => ("method \"unencrypted\" \"none\" {}\n".to_owned(), "method.unencrypted.none".to_owned()),
        _ => {
            let key = format!("passphrase = \"the {name} long passphrase\"\niterations = 200000");
            let method = format!("method \"aes_gcm\" \"{name}\" {{\nkeys = key_provider.pbkdf2.{name}\n}}");
            (format!("key_provider \"pbkdf2\" \"{name}\" {{\n{key}\n}}\n{method}\n"), format!("method.aes_gcm.{name}"))
        }
    };
    let [(first, method), (second, fallback)] = [method, fallback].map(of_name);
    format!("{first}{second}state {{\nmethod = {method}\nfallback {{\nmethod = {fallback}\n}}\n}}\n")
}

fn turning_on() -> String {
    format!("terraform {{\nencryption {{\n{}}}\n}}\n", settings("old", "none"))
}

fn deployed(entry: &str) -> World {
    let world = empty_stacks(&[entry]);
    world.push(&[set("app", 1)]);
    world.apply("app");
    world
}

fn state(world: &World) -> String {
    fs::read_to_string(world.path("state/app.tfstate")).unwrap()
}

#[test]
fn the_merge_encrypts_the_state_and_a_new_key_in_the_environment_shows_too() {
    let world = deployed("app");
    let pull = world.reviewed(&[file("app/encryption.tf", turning_on())]);
    assert_has(&world.said(pull, "review"), "the state will be written anew");
    world.merge(pull).run().ends(0, "app=deployed");
    assert_has(&state(&world), "encrypted_data");
    let quiet = world.on("schedule").run().ends(0, "app=in-sync");
    assert!(!quiet.log.contains("`fallback`"), "{}", quiet.log);
    world.on("schedule").env("TF_ENCRYPTION", &settings("new", "old")).run().ends(0, "app=pending");
}

#[test]
fn a_review_that_promised_no_deploy_starts_none() {
    let world = deployed("app, options: {wrapper: terragrunt}");
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let unit = format!(
        "generate \"e\" {{\npath = \"e.tf\"\nif_exists = \"overwrite\"\ncontents = <<END\n{}END\n}}\n",
        turning_on()
    );
    let pull = world.propose(&[file("app/terragrunt.hcl", unit)]);
    // With this the review sees nothing to write, as an earlier release did.
    let as_it_is = r#"{"state": {"method": "method.unencrypted.none", "fallback": {"method": "method.aes_gcm.old"}}}"#;
    let review = world.on_pull(pull).env("TF_ENCRYPTION", as_it_is).run().ends(0, "app=in-sync");
    assert!(!review.log.contains("`fallback`"), "{}", review.log);
    world.merge(pull).run().ends(0, "app=held");
    assert_eq!(world.value("app"), 1);
    world.confirm(pull).run().ends(0, "app=deployed");
    assert_has(&state(&world), "encrypted_data");
}
