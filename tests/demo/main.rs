//! The whole story with the real binary and the real tools, against a GitHub on loopback.
//! With `SLUICEWAY_IMAGE`, each job runs in that image.

#[path = "../support/mod.rs"]
mod support;

use support::{
    job::{Job, Ran},
    tools::{files_below, project},
    world::{World, lines_to_copy},
};

const DATABASE: &str = "infra/db/main.tf";

fn main() {
    let examples = ["opentofu", "pulumi"].map(|tool| files_below(&project("fixtures/examples").join(tool))).concat();
    let edited = |file: &'static str, edits: &[(&str, &str)]| {
        let (_, text) = examples.iter().find(|(name, _)| name == file).unwrap();
        (file, edits.iter().fold(text.clone(), |text, (old, new)| text.replace(old, new)))
    };
    let mut world = World::new(&examples).with_pulumi();
    (world.checked, world.image) = (false, std::env::var("SLUICEWAY_IMAGE").ok());

    heading("The example project is deployed as it stands: four OpenTofu stacks and one of Pulumi");
    world.by_hand("site", &[&["pulumi", "stack", "init", "prod"], &["pulumi", "up", "--yes", "--skip-preview"]]);
    world.apply("infra/db");
    world.apply("infra/api");
    for name in ["dev", "prod"] {
        let apply = ["tofu", "apply", "-auto-approve", &format!("-var-file={name}.tfvars")];
        world.by_hand("infra/net", &[&["tofu", "init"], &["tofu", "workspace", "new", name], &apply]);
    }
    show_deployed(&world);

    heading(
        "Pull request #1 widens the network, upgrades the database and adds a page. The API reads the database's id",
    );
    let upgraded = ("= 16", "= 17");
    let first = world.propose(&[
        edited("infra/net/prod.tfvars", &[("/16", "/15"), ("\"b\"", "\"b\", \"c\"")]),
        edited(DATABASE, &[upgraded]),
        edited("site/Pulumi.prod.yaml", &[("home", "home, pricing")]),
    ]);
    run(world.on_pull(first)).ends(0, "infra/api=pending, infra/db=pending, infra/net:prod=pending, site:prod=pending");
    show(&world, first, "review");

    heading("#1 is merged. Its diffs are unchanged, so they deploy in order");
    run(world.merge(first))
        .ends(0, "infra/api=deployed, infra/db=deployed, infra/net:prod=deployed, site:prod=deployed");
    show(&world, first, "report");
    let database = world.by_hand("infra/db", &[&["tofu", "init"], &["tofu", "output", "-raw", "id"]]);
    assert!(database.ends_with(world.objects("api")["terraform_data.service"]["database"].as_str().unwrap()));

    heading("Pull request #2 grows the database");
    let second = world.propose(&[edited(DATABASE, &[upgraded, ("= 20", "= 40")])]);
    run(world.on_pull(second)).ends(0, "infra/db=pending");
    show(&world, second, "review");

    heading(
        "Somebody adds a replica from a laptop, then #2 is merged. It would now destroy that replica, and is refused",
    );
    let laptop = world.checkout(&world.tip()).join("infra/db");
    support::tools::write(&laptop.join("replica.tf"), "resource \"terraform_data\" \"replica\" {}\n");
    for args in [&["init"][..], &["apply", "-auto-approve"]] {
        assert!(
            world.command(&support::tools::tofu()).args(args).current_dir(&laptop).output().unwrap().status.success()
        );
    }
    run(world.merge(second)).ends(1, "infra/db=moved");
    show(&world, second, "report");
    assert!(lines_to_copy(&world.said(second, "report")).ends_with(" infra/db"));

    heading("What is really deployed: all of #1, nothing of #2, and the replica");
    show_deployed(&world);
    assert_eq!(world.objects("db")["terraform_data.database"]["size"], 20);
    assert!(world.objects("db").contains_key("terraform_data.replica"));
    assert_eq!(world.objects("net/prod")["terraform_data.network"]["cidr"], "10.0.0.0/15");
    assert_eq!(pages(&world), ["home", "pricing"]);
}

/// The example has no dependencies to install, and the demo no network.
fn run(job: Job<'_>) -> Ran {
    let ran = job.input("pulumi-install", "false").run();
    println!("The job exits with status {}.\n", ran.status.unwrap_or(-1));
    ran
}

fn heading(text: &str) {
    println!("\n{}\n", console::style(format!("== {text}")).bold().cyan());
}

fn show(world: &World, number: u64, kind: &str) {
    world.said(number, kind).lines().for_each(|line| println!("  │ {line}"));
}

fn pages(world: &World) -> Vec<String> {
    let export: serde_json::Value =
        serde_json::from_str(&world.by_hand("site", &[&["pulumi", "stack", "export", "--stack", "prod"]])).unwrap();
    let urns =
        export["deployment"]["resources"].as_array().unwrap().iter().filter_map(|resource| resource["urn"].as_str());
    let mut pages: Vec<String> = urns.filter_map(|urn| Some(urn.split_once("Page::")?.1.to_owned())).collect();
    pages.sort();
    pages
}

fn show_deployed(world: &World) {
    for (stack, state) in
        [("infra/api", "api"), ("infra/db", "db"), ("infra/net:dev", "net/dev"), ("infra/net:prod", "net/prod")]
    {
        for (address, mut input) in world.objects(state) {
            input.as_object_mut().map(|input| input.remove("password"));
            println!("  {stack:<15} {address} {}", if input.is_null() { String::new() } else { input.to_string() });
        }
    }
    println!("  {:<15} pages: {}", "site:prod", pages(world).join(", "));
}
