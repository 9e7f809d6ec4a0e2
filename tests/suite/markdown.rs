//! What people read, through a real GitHub-flavoured Markdown parser.

use comrak::{Arena, Options, nodes::NodeValue, parse_document};
use proptest::prelude::*;
use sluiceway::{
    core::{
        comment_commands,
        diff::{Change, Effect, Key, Keys, Op, ShownValues, Tracking},
        escape,
        failure::{Failure, Location, Reason},
        gate::{Blocker, Cause, Moved, Source},
        ids::StackId,
        limits,
        outcome::{Outcome, StackResult},
        review::{Difference, ReviewRecord, Row},
        stack::{Claim, Scope},
    },
    render::{
        Byline, Medium,
        report::{Confirm, Report},
        result::RunKind,
        review::{Notes, Previews},
    },
};

use crate::helpers::{change, previewed, pull_at, seeded};

fn hostile() -> impl Strategy<Value = String> {
    let pieces = [
        "`",
        "```",
        "\n```\n",
        "~~~",
        "|",
        "\\",
        "\\|",
        "\n",
        "\r",
        "\n\n",
        " ",
        "    ",
        "<img src=x>",
        "</details>",
        "</code>",
        "<!--",
        "-->",
        "<",
        ">",
        "&#64;",
        "@someone",
        "#12",
        "GH-1",
        "[a](b)",
        "![a](b)",
        "https://example.invalid",
        "www.example.invalid",
        "a@example.invalid",
        "**",
        "_",
        "~~",
        "# ",
        "> ",
        "- ",
        "$x$",
        ":tada:",
        "[^1]",
        "\u{202e}",
        "\u{200b}",
        "\u{2028}",
        "\n/sluiceway deploy 0123456789abcdef x\n",
        "<!-- sluiceway:review v1 ",
        "::error::",
        "##[error]",
        "%0A",
        "é",
        "x",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 1..6).prop_map(|pieces| pieces.concat())
}

fn stopped(pending: &Outcome, cause: Cause) -> Outcome {
    Outcome::new(&pending.id, StackResult::Stopped(pending.preview().unwrap().clone(), cause))
}

/// Every kind of text, with `name` in every place where users' text goes.
fn texts(name: &str) -> Vec<String> {
    let key =
        Key { shown: Some(Box::new(ShownValues { old: Some(name.to_owned()), new: None })), ..Key::forcing(name) };
    let replaced = Change {
        effect: Effect::Real(Op::Replace(Keys::new(vec![key])), Some(Tracking::Move { from: name.to_owned() })),
        ..change(name, name, Op::Create)
    };
    let pending = previewed(name, vec![replaced.clone()]);
    let detail = Some(format!("`{name}` is wrong."));
    let failed = Outcome::previewed(
        &StackId::new(name, None),
        Err(Failure { detail, location: Some(Location { file: name.to_owned(), line: 1 }), ..Reason::Refused.into() }),
    );
    let row = Row::new(&replaced, pending.preview().unwrap());
    let difference = Difference::Rows { added: vec![row.clone()], gone: vec![row], changed: Vec::new() };
    let moved = stopped(
        &pending,
        Cause::Moved(Box::new(Moved {
            review: Source::Commit("abc".into()),
            difference,
            others: Vec::new(),
            tool_was: None,
            adds_up: true,
            not_filled_in: None,
        })),
    );
    let blocked = stopped(&pending, Cause::Blocked(Blocker::new(&StackId::new(&format!("{name}x"), None), false)));
    let id = StackId::new(name, None);
    let notes = Notes {
        claims: [(id.clone(), Claim::Named(name.to_owned()))].into(),
        removed: vec![id],
        undeclared: [(sluiceway::adapters::findings::Undeclared::RootModule, vec![name.to_owned()])].into(),
        other_branch: Some(name.to_owned()),
        ..Notes::default()
    };
    let (byline, room) = (Byline::default(), Medium::Comment(0));
    let report = Report {
        outcomes: vec![&moved, &blocked, &failed],
        commit: &"abc".into(),
        confirm: Confirm::Here,
        pulls: &[],
        byline: &byline,
    };
    let previews = Previews {
        outcomes: &[pending, failed.clone()],
        catalog: None,
        notes: &notes,
        commit: None,
        for_merge: true,
        byline: &byline,
    };
    vec![previews.render(room), report.deploy(room), report.drift(room)]
}

/// The elements, less text and code spans; the tags in raw HTML; and the text that GitHub scans for mentions.
fn structure(markdown: &str) -> (Vec<String>, String) {
    let mut options = Options::default();
    let extension = &mut options.extension;
    (
        extension.table,
        extension.autolink,
        extension.strikethrough,
        extension.alerts,
        extension.footnotes,
        extension.tasklist,
        extension.math_dollars,
    ) = (true, true, true, true, true, true, true);
    let arena = Arena::new();
    let (mut elements, mut prose) = (Vec::new(), String::new());
    for node in parse_document(&arena, markdown, &options).descendants() {
        match &node.data.borrow().value {
            NodeValue::Text(text) => prose += &format!("{text} "),
            NodeValue::Code(_) => {}
            NodeValue::HtmlBlock(html) => {
                elements.extend(html.literal.split('<').map(|tag| tag.split('>').next().unwrap().to_owned()))
            }
            other => elements.push(other.xml_node_name().to_owned()),
        }
    }
    (elements, prose)
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn no_name_makes_an_element_a_mention_a_link_or_a_command(name in hostile()) {
        for (text, tame) in texts(&name).iter().zip(texts("tame")) {
            let (elements, prose) = structure(text);
            prop_assert_eq!(elements, structure(&tame).0, "{}", text);
            prop_assert!(["@", "#", "GH-", "://", ":tada:"].iter().all(|live| !prose.contains(live)), "{}", text);
            prop_assert!(!text.contains(['\r', '\u{202e}', '\u{200b}', '\u{2028}']), "{:?}", text);
            prop_assert_eq!(comment_commands::deploy::parse(text), Ok(Vec::new()));
        }
    }

    #[test]
    fn no_name_makes_a_workflow_command_or_ends_the_record(name in hostile()) {
        let line = escape::log_line(&name);
        prop_assert!(!line.contains(['\n', '\r']) && !line.contains("##[") && !line.trim_start().starts_with("::"));
        prop_assert!(!escape::command_property(&name).contains([':', ',', '\n', '\r']));
        let record = ReviewRecord::new(&Scope::default(), &pull_at("h"), None, &[previewed(&name, vec![change(&name, &name, Op::Create)])], None, 9999);
        prop_assert_eq!(record.encode().matches('>').count(), 1);
        prop_assert_eq!(ReviewRecord::decode(&record.encode(), &Scope::default()), Ok(record));
    }
}

/// Stacks with `each` updates, of which every `destroying`-th has a delete too.
pub fn large(stacks: usize, each: usize, destroying: usize) -> Vec<Outcome> {
    let stack = |number: usize| {
        // No two changes are alike, so that folding saves no room.
        let keys = |n| Keys::new(vec![Key::changed(format!("tags.t{number}_{n}")), Key::changed("instance_type")]);
        let updates = (0..each).map(|n| {
            change(
                ["aws_instance", "aws_route53_record"][n % 2],
                &format!("module.service.item[{n}]"),
                Op::Update(keys(n)),
            )
        });
        let delete = number
            .is_multiple_of(destroying)
            .then(|| change("aws_db_instance", &format!("database_{number}"), Op::Delete));
        let mut outcome = previewed(&format!("services/team-{number}:prod"), updates.chain(delete).collect());
        let preview = outcome.result.preview_mut().unwrap();
        preview.sum = Some(sluiceway::core::diff::hash::of_text(&number.to_string()));
        preview.hash.fingerprint = preview.sum;
        outcome
    };
    (0..stacks).map(stack).collect()
}

fn comment(outcomes: &[Outcome]) -> (String, String) {
    let scope = Scope::default();
    let marker = ReviewRecord::new(&scope, &pull_at(&"a".repeat(40)), None, outcomes, None, 16 * 1024).encode();
    let record = ReviewRecord::decode(&marker, &scope).unwrap();
    assert!(
        outcomes
            .iter()
            .all(|outcome| record.entry(&outcome.id).unwrap().hash() == outcome.preview().map(|preview| preview.hash))
    );
    let previews = Previews {
        outcomes,
        catalog: None,
        notes: &Notes::default(),
        commit: None,
        for_merge: true,
        byline: &Byline::default(),
    };
    let (text, summary) = (previews.render(Medium::Comment(marker.len())), previews.render(Medium::Summary));
    assert!(
        marker.len() + 1 + text.len() <= limits::COMMENT_BYTES
            && summary.len() <= limits::SUMMARY_BYTES
            && summary.len() >= text.len()
    );
    assert_eq!(text.matches("<details").count(), text.matches("</details>").count());
    (text, summary)
}

#[test]
fn at_500_stacks_and_50_000_changes_no_destroy_is_hidden() {
    let (text, _) = comment(&large(500, 100, 10));
    assert!(
        text.contains("500 stacks change")
            && text.contains("**50 objects would be destroyed.**")
            && text.contains("Not shown, for lack of room")
    );
    assert!((0..500).step_by(10).all(|number| text.contains(&format!("database_{number}\n"))));
}

#[test]
fn when_every_stack_destroys_each_still_has_its_row() {
    let (text, summary) = comment(&large(500, 2, 1));
    assert!((0..500).all(|number| text.contains(&format!("| `services/team-{number}:prod` |"))
        && summary.contains(&format!("database_{number}\n"))));
}

#[test]
fn the_record_holds_the_codes_of_1500_changed_stacks() {
    assert!(comment(&large(1500, 1, 2000)).0.contains("database_0"));
}

#[test]
fn keys_go_first_then_names_and_a_small_stack_keeps_its_detail() {
    let beside = |each| {
        comment(
            &[
                large(1, each, 1),
                vec![previewed("small", vec![change("t", "x", Op::Update(Keys::new(vec![Key::changed("kept")])))])],
            ]
            .concat(),
        )
        .0
    };
    let facts = |text: String| ["instance_type", "item[1]", "database_0", "kept"].map(|part| text.contains(part));
    assert_eq!(
        [100, 700, 5000].map(|each| facts(beside(each))),
        [[true; 4], [false, true, true, true], [false, false, true, true]]
    );
}

#[test]
fn a_report_of_500_refusals_fits_and_its_summary_has_every_line_to_copy() {
    let held: Vec<Outcome> = large(500, 100, 10).iter().map(|outcome| stopped(outcome, Cause::OnRequest)).collect();
    let report = Report {
        outcomes: held.iter().collect(),
        commit: &"abc".into(),
        confirm: Confirm::Here,
        pulls: &[],
        byline: &Byline::default(),
    };
    assert!(report.deploy(Medium::Comment(100)).len() <= limits::COMMENT_BYTES - 100);
    assert_eq!(report.deploy(Medium::Summary).matches("\n/sluiceway deploy ").count(), 500);
}

#[test]
fn the_dashboard_of_1500_stacks_fits_and_remembers_each_last_deploy() {
    use sluiceway::{core::dashboard::Dashboard, render::dashboard};
    let outcomes = large(1500, 1, 2000);
    let mut board = Dashboard::default().of_stacks(outcomes.iter().map(|outcome| &outcome.id));
    for (outcome, number) in outcomes.iter().zip(0_u64..) {
        let deployed = StackResult::Deployed { preview: outcome.preview().unwrap().clone(), overlapped_by: None };
        let outcome =
            if number < 20 { stopped(outcome, Cause::OnRequest) } else { Outcome::new(&outcome.id, deployed) };
        let commit = sluiceway::core::diff::hash::of_text(&(number / 5).to_string()).to_string();
        board.note_deploy(&outcome, &commit.as_str().into());
    }
    let marker = board.encode(&Scope::default());
    assert_eq!(Dashboard::decode(&marker, &Scope::default()).rows, board.rows);
    let fresh = Report {
        outcomes: Vec::new(),
        commit: &"abc".into(),
        confirm: Confirm::Here,
        pulls: &[],
        byline: &Byline::default(),
    };
    let body = dashboard::body(&board, &fresh, RunKind::Deploy, Medium::Comment(marker.len()));
    assert!(marker.len() + body.len() < limits::COMMENT_BYTES);
    assert_eq!(body.matches("/sluiceway deploy ").count(), 20);
}

#[test]
fn the_record_holds_1500_changed_stacks_with_long_ids_too() {
    let mut outcomes = large(1500, 1, 2000);
    for (outcome, number) in outcomes.iter_mut().zip(0..) {
        let part = |salt| sluiceway::core::diff::hash::of_text(&format!("{number} {salt}"));
        outcome.id = format!("accounts/{}/regions/{}/services/{}:prod", part(1), part(2), part(3)).as_str().into();
    }
    let (text, _) = comment(&outcomes);
    assert!(text.contains("1500 stacks change") && text.len() > 4096);
}

#[test]
fn after_thousands_of_stacks_have_drifted_the_next_merge_keeps_them_or_their_count() {
    use sluiceway::{
        core::{dashboard::Dashboard, diff::hash},
        render::dashboard,
    };
    for (stacks, headline) in [(1000, ": 1000 stacks need attention"), (4000, ": up to 4000 stacks need attention")] {
        let id = |number: usize| format!("accounts/{}", hash::of_text(&number.to_string()));
        let drifted = (0..stacks).map(|number| previewed(&id(number), vec![change("t", "a", Op::Create)]));
        let drifted: Vec<Outcome> = drifted.collect();
        let read =
            |marker: &str| Dashboard::decode(marker, &Scope::default()).of_stacks(drifted.iter().map(|it| &it.id));
        let mut checked = read("");
        drifted.iter().for_each(|outcome| checked.note_drift(outcome, true));

        let after_two_merges = read(&read(&checked.encode(&Scope::default())).encode(&Scope::default()));
        let marker = after_two_merges.encode(&Scope::default());
        let (commit, byline) = (&"abc".into(), &Byline::default());
        let fresh = Report { outcomes: Vec::new(), commit, confirm: Confirm::Here, pulls: &[], byline };
        let body = dashboard::body(&after_two_merges, &fresh, RunKind::Deploy, Medium::Comment(marker.len()));
        assert!(body.lines().next().unwrap().ends_with(headline), "{:.200}", body);
        assert!(body.contains("/sluiceway deploy ") && marker.len() + body.len() < limits::COMMENT_BYTES);
    }
}
