//! Commands as people type them in a comment.

use proptest::prelude::*;
use pulldown_cmark::{Event, Parser};
use sluiceway::{
    core::{
        comment_commands::{BadCommand, BadlyFenced, deploy::parse, recovery},
        diff::{Op, ParsedPlan, Preview},
        escape,
        failure::{Failure, Reason},
        gate::Cause,
        ids::StackId,
        outcome::{Outcome, StackResult},
        stack::{Catalog, Stack},
        unsaved::StateRemedy,
    },
    render::{
        Byline, Medium,
        report::{Confirm, Report},
    },
};

use crate::helpers::{change, keyed, seeded};

const LINE: &str = "/sluiceway deploy 0123456789abcdef-fedcba9876543210 infra/my net:Prod";

fn read(body: &str) -> Result<Vec<String>, BadCommand> {
    parse(body).map(|commands| commands.iter().map(ToString::to_string).collect())
}

#[test]
fn a_command_is_read_however_it_was_pasted() {
    for body in [
        format!("Looks fine.\r\n{LINE}\r\nThanks"),
        format!("Looks fine.\r{LINE}"),
        format!("  {LINE} \t"),
        format!("    {LINE}"),
        format!("`{LINE}`"),
        format!("```{LINE}```"),
        format!("\u{feff}{LINE}\u{200b}"),
        format!("{LINE}\n{LINE}"),
        format!("```\ncode\n```\n{LINE}"),
        format!("```\ncode\n```\n{LINE}\n````\ncode\n````"),
        format!("<!-- a note -->\n{LINE}"),
        format!("I set <prefix> as agreed.\n{LINE}"),
        format!("> Is this safe?\n{LINE}"),
        format!("<details><summary>More</summary>\n{LINE}\n</details>"),
        format!("Type `<pre>` or `<!--` for that.\n{LINE}"),
        format!("1. First this:\n\n    {LINE}"),
        "/Sluiceway  DEPLOY\u{a0}0123456789ABCDEF-FEDCBA9876543210\tinfra/my net:Prod".to_owned(),
        "/sluiceway deploy `0123456789abcdef-fedcba9876543210` `infra/my net:Prod`".to_owned(),
    ] {
        assert_eq!(read(&body), Ok(vec![LINE.to_owned()]), "{body:?}");
    }
    assert_eq!(read(&format!("{LINE}\n/sluiceway repair 0123456789abcdef b")).unwrap().len(), 2);
}

#[test]
fn a_line_that_is_quoted_fenced_or_hidden_is_no_command() {
    for body in [
        format!("> {LINE}"),
        format!("```text\n{LINE}\n```"),
        format!("~~~\r\n{LINE}\r\n~~~"),
        format!("````\n```\n{LINE}\n````"),
        format!("```\n{LINE}"),
        format!("```\n    ```\n{LINE}\n```"),
        format!("- ```\n  {LINE}\n  ```"),
        format!("See:\n\n    {LINE}"),
        format!("<!--\n{LINE}\n-->"),
        format!("<pre>\n{LINE}\n</pre>"),
        format!("<blockquote>\n\n{LINE}\n\n</blockquote>"),
        format!("A note <!-- for me\n{LINE}\n-->"),
        format!("<details><PRE>\n\n{LINE}"),
        format!("A stray ~~~\n```\n{LINE}\n```\nand another ~~~"),
        format!("Later, run `\n{LINE}\n`"),
        format!("<code>\n{LINE}\n</code>"),
        format!("<del>\n{LINE}\n</del>"),
        format!("Do not run {LINE}"),
        "/sluiceway is great".to_owned(),
        "/sluiceways deploy 0123456789abcdef a".to_owned(),
    ] {
        assert_eq!(read(&body), Ok(Vec::new()), "{body:?}");
    }
}

#[test]
fn a_badly_fenced_line_refuses_the_comment() {
    for (number, body) in [
        (2, format!("I forgot a ``` there.\n{LINE}\n\n```\ncode\n```")),
        (4, format!("Not before Monday:\n<details><summary>Command</summary>\n```text\n{LINE}\n```\n</details>")),
        (4, format!("<img src=\"a.png\">\n```\n\n{LINE}\n```")),
        (3, format!("<img src=\"a.png\">\n```\n{LINE}")),
        (4, format!("<img src=\"a.png\">\n````\n```\n{LINE}\n```\n````")),
        (2, format!("Not before Monday: ```\n{LINE}\n```")),
        (3, format!("Not before Monday: ~~~\n\n{LINE}\n\n~~~")),
        (3, format!("1. Monday:\n   ```\n{LINE}\n   ```")),
        (2, format!("> ```\n{LINE}\n> ```")),
        (3, format!("{LINE}\nAnd then: ```\n/sluiceway deploy 0123456789abcdef b\n```")),
    ] {
        assert_eq!(read(&body), Err(BadlyFenced(number).into()), "{body:?}");
    }
}

#[test]
fn one_wrong_line_refuses_the_comment() {
    for wrong in [
        "/sluiceway deploy",
        "/sluiceway deploy net",
        "/sluiceway deploy 0123456789abcdef `\u{200b}`",
        "/sluiceway deploy 0123456789abcdef",
        "/sluiceway deploy 0123456789abcde net",
        "/sluiceway repair 0123456789abcdef- net",
        "/sluiceway deplyo 0123456789abcdef net",
        "/sluiceway deplyo net",
    ] {
        assert_eq!(read(&format!("{LINE}\n{wrong}")), Err(BadCommand::Malformed(2)), "{wrong}");
    }
    assert_eq!(read(&format!("{LINE}\n{}", LINE.replace("01", "11"))), Err(BadCommand::Repeated(2)));
}

#[test]
fn a_code_with_a_mistyped_or_missing_verb_is_refused_on_its_own_too() {
    for line in ["/sluiceway deplyo 0123456789abcdef net", "/sluiceway 0123456789abcdef net"] {
        assert_eq!(read(line), Err(BadCommand::Malformed(1)), "{line}");
    }
}

fn stack_ids() -> impl Strategy<Value = StackId> {
    let pieces = [
        "a",
        "net",
        "é",
        " ",
        "  ",
        "\u{a0}",
        "`",
        "```",
        "~~~",
        "\\",
        "#",
        "##[",
        "::",
        ":",
        "*",
        "<pre>",
        "<!--",
        ">",
        "|",
        ".",
        "-",
        "\u{200d}",
        "\u{200b}",
        "\u{feff}",
        "\u{ad}",
        "\u{2028}",
        "👩",
        "0123456789abcdef",
        "/sluiceway",
    ];
    let word = move || prop::collection::vec(prop::sample::select(pieces.to_vec()), 1..5).prop_map(|it| it.concat());
    let id = (word(), prop::option::of(word())).prop_map(|(dir, name)| StackId::new(&dir, name.as_deref()));
    id.prop_filter("the config refuses it", StackId::can_be_typed)
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn every_command_that_we_offer_is_one_that_we_accept(id in stack_ids(), refresh: bool) {
        let catalog = Catalog::new(vec![Stack { id: id.clone(), ..Stack::default() }], Default::default(), Default::default());
        let parsed = ParsedPlan { changes: vec![change("t", "a", Op::Create)], ..ParsedPlan::default() };
        let preview = Preview { refresh: refresh.into(), ..Preview::new(&id, parsed, &keyed()).unwrap() };
        let outcome = Outcome::new(&id, StackResult::Stopped(preview.clone(), Cause::OnRequest));
        let (commit, byline) = (&"abc".into(), &Byline::default());
        let report = Report { outcomes: vec![&outcome], commit, confirm: Confirm::Here, pulls: &[], byline };
        let report = report.deploy(Medium::Summary);
        let in_comment = report.lines().find(|line| line.starts_with("/sluiceway ")).unwrap();
        let in_log = escape::log_line(&outcome.standing().command().unwrap().to_string());
        for offered in [in_comment, &in_log] {
            let read = parse(offered).unwrap();
            prop_assert_eq!(read.len(), 1, "{}", offered);
            prop_assert_eq!((read[0].target().hash, read[0].refresh()), (preview.hash, preview.refresh));
            prop_assert_eq!(catalog.find(&read[0].target().stack_id).map(|stack| &stack.id), Some(&id), "{}", offered);
        }

        let unsaved = StackResult::StateNotSaved(Failure::new(Reason::StateNotSaved, "It failed."), StateRemedy::Restore);
        let outcome = Outcome::new(&id, unsaved);
        let report = Report { outcomes: vec![&outcome], commit, confirm: Confirm::Here, pulls: &[], byline }.deploy(Medium::Summary);
        let shown = Parser::new(&report).filter_map(|event| match event {
            Event::Code(text) | Event::Text(text) if text.starts_with("/sluiceway ") && *text != *escape::visible(&id) => Some(text),
            _ => None,
        });
        let shown: Vec<_> = shown.collect();
        prop_assert_eq!(shown.len(), 3, "{}", report);
        for offered in shown {
            let read = recovery::parse(&offered).unwrap();
            prop_assert_eq!(catalog.find(&read[0].stack_id).map(|stack| &stack.id), Some(&id), "{}", offered);
        }
    }
}
