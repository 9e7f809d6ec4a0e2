//! Commands as people type them in a comment.

use sluiceway::core::gate::command::{BadCommand, parse};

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
        format!("<!-- a note -->\n{LINE}"),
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
        format!("Do not run {LINE}"),
        "/sluiceway is great".to_owned(),
        "/sluiceways deploy 0123456789abcdef a".to_owned(),
    ] {
        assert_eq!(read(&body), Ok(Vec::new()), "{body:?}");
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
