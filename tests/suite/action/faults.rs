//! When GitHub or the network fails.

use std::time::Instant;

use super::{assert_has, empty_stacks, set};
use crate::support::{
    github::{Fault, state::Method},
    net::{Front, Proxy},
    tools::write,
};

const ALWAYS: usize = usize::MAX;

#[test]
fn server_errors_and_rate_limits_are_waited_out() {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[set("app", 1)]);
    world.github.trap("/files", 0, 2, Fault::Refuse(503, &[]));
    world.github.trap(
        "query Comments",
        0,
        1,
        Fault::Refuse(403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1")]),
    );
    world.github.trap("POST /issues", 0, 1, Fault::Refuse(429, &[("retry-after", "2")]));
    let times = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = times.clone();
    world.github.trap(
        "POST /issues",
        0,
        2,
        Fault::Before(Box::new(move |_| seen.lock().unwrap().push(Instant::now()))),
    );
    world.on_pull(pull).run().ends(0, "app=pending");
    let times = times.lock().unwrap();
    assert!((times[1] - times[0]).as_secs() >= 2, "Retry-After was not honoured");
    assert_eq!(world.comments(pull, "review").len(), 1);
}

#[test]
fn waiting_has_a_bound_and_the_fault_is_red_with_the_previews_kept() {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[set("app", 1)]);
    world.github.trap("POST /issues", 0, 1, Fault::Refuse(429, &[("retry-after", "86400")]));
    let ran = world.on_pull(pull).run().ends(1, "app=pending").logs("rate limit is used up");
    assert_has(&ran.summary, "1 stack changes");

    world.github.trap("/files", 0, ALWAYS, Fault::Refuse(500, &[]));
    let ran = world.on_pull(pull).run().ends(1, "");
    assert_eq!((ran.requests.len(), &*ran.outputs["has-changes"]), (5, ""));
    assert_has(ran.result["errors"][0].as_str().unwrap(), "Could not list the files of #1");
}

#[test]
fn a_post_with_no_clear_answer_is_looked_up_and_never_doubled() {
    let world = empty_stacks(&["app"]);
    world.github.trap("POST /issues", 0, ALWAYS, Fault::LoseAnswer);
    world.github.trap("POST /deployments", 0, ALWAYS, Fault::LoseAnswer);
    let pull = world.reviewed(&[set("app", 1)]);
    world.merge(pull).run().ends(0, "app=deployed");
    let state = world.github.state();
    assert_eq!((state.comments.len(), state.deployments.len()), (2, 4));
    assert!(state.deployments.iter().all(|deployment| deployment.statuses.windows(2).all(|two| two[0] != two[1])));
}

#[test]
fn a_missing_permission_is_named() {
    let world = empty_stacks(&["app"]);
    world.github.trap("POST /issues", 0, 1, Fault::Refuse(403, &[]));
    let pull = world.propose(&[set("app", 1)]);
    world.on_pull(pull).run().expect(1).logs("`permissions` include `pull-requests: write`");
    world.on_pull(pull).input("github-token", "expired").run().expect(1).logs("is wrong or has expired");
}

#[test]
fn without_its_started_mark_or_its_deployment_nothing_deploys_and_a_rerun_does() {
    let world = empty_stacks(&["app"]);
    let job = world.merge(world.reviewed(&[set("app", 1)]));
    world.github.trap("\"mark\":\"started\"", 0, 1, Fault::Refuse(403, &[]));
    job.run().ends(1, "").logs("`deployments: write`");
    world.github.trap("sluiceway-deploy", 0, 1, Fault::Refuse(422, &[]));
    job.rerun().fails_with("app", "github");
    assert!(world.objects("app").is_empty());
    job.rerun().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn once_the_tool_has_run_no_fault_hides_the_outcome() {
    let world = empty_stacks(&["app"]);
    let job = world.merge(world.reviewed(&[set("app", 1)]));
    for text in ["/statuses", "\"mark\":\"finished\"", "POST /issues"] {
        world.github.trap(text, 0, ALWAYS, Fault::Refuse(401, &[]));
    }
    let ran = job.run().ends(1, "app=deployed").logs("app: deployed");
    assert_has(&ran.summary, "1 stack deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn a_proxy_and_a_private_ca_work() {
    let world = empty_stacks(&["app"]);
    let front = Front::before(&world.github.url());
    let (proxy, ca) = (Proxy::to(front.address), world.path("ca.pem"));
    write(&ca, &front.ca_pem);
    let pull = world.propose(&[set("app", 1)]);
    let job = world
        .on_pull(pull)
        .env("GITHUB_API_URL", &format!("https://{}/api/v3", front.address))
        .env("GITHUB_GRAPHQL_URL", &format!("https://{}/api/graphql", front.address));
    assert!(job.run().expect(1).logs("its CA certificates").requests.is_empty());
    job.clone().env("NODE_EXTRA_CA_CERTS", ca.to_str().unwrap()).run().ends(0, "app=pending");

    let proxied =
        job.env("SSL_CERT_FILE", ca.to_str().unwrap()).env("HTTPS_PROXY", &format!("http://{}", proxy.address));
    proxied.clone().env("NO_PROXY", "127.0.0.1").run().expect(0);
    assert!(proxy.seen.lock().unwrap().is_empty());
    proxied.run().ends(0, "app=pending");
    assert_eq!(proxy.seen.lock().unwrap()[0], format!("CONNECT {} HTTP/1.1", front.address));
}

#[test]
fn a_branch_that_lags_is_asked_for_again_and_one_that_is_not_found_is_red() {
    let world = empty_stacks(&["app"]);
    let (before, job) = (world.tip(), world.merge(world.reviewed(&[set("app", 1)])));
    world.github.trap("refs/heads/main", 0, 2, Fault::Refuse(404, &[]));
    job.run().ends(1, "").logs("finds no branch `main`");

    let after = job.commit.clone();
    world.github.state().git.set_branch("main", &before);
    world.github.trap(
        "refs/heads/main",
        1,
        1,
        Fault::Before(Box::new(move |state| state.git.set_branch("main", &after))),
    );
    job.run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn where_github_cannot_compare_commits_their_lists_and_trees_are_read() {
    for status in [422, 500] {
        let world = empty_stacks(&["a", "b", "c"]);
        let late = world.merge(world.reviewed(&[set("a", 1)]));
        late.run().ends(0, "a=deployed");
        world.merge_by(world.reviewed(&[set("a", 2)]), Method::Merge);
        world.push(&[set("c", 1)]);
        let job = world.merge(world.reviewed(&[set("b", 1)]));
        world.github.trap("GET /compare", 0, ALWAYS, Fault::Refuse(status, &[]));
        job.run().ends(1, "a=deployed, b=deployed, c=unreviewed");
        late.rerun().ends(0, "a=superseded");
        assert!(world.value("a") == 2 && world.value("b") == 1 && world.objects("c").is_empty());
    }
}
