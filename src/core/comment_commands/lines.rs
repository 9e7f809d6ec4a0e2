//! Finds the lines of a comment that are addressed to Sluiceway, and splits them into words.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::core::text::unwrapped;

pub const PREFIX: &str = "/sluiceway";
/// The HTML that hides or quotes what is inside it, with its end.
const HIDING_HTML: [(&str, &str); 8] = [
    ("<!--", "-->"),
    ("<pre>", "</pre>"),
    ("<pre ", "</pre>"),
    ("<blockquote", "</blockquote>"),
    ("<code>", "</code>"),
    ("<del>", "</del>"),
    ("<s>", "</s>"),
    ("<strike>", "</strike>"),
];

/// GitHub shows the line with this number as ordinary text, but its author may have meant to quote it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "Line {0} follows a badly placed code fence (three backticks or tildes), so it may be meant as a quote. No command in the comment was carried out. To run a command, post it in a comment without that fence."
)]
pub struct BadlyFenced(pub usize);

/// What a byte of a comment is part of.
#[derive(Clone, Copy)]
enum Part {
    Text,
    BadlyFenced,
    Quoted,
}

/// For each line that starts with the prefix, its number and what follows the prefix.
/// Lines in a code block or an HTML comment are left out. A quoted line starts with `>`, and so not with the prefix.
pub fn addressed_lines(body: &str) -> Result<Vec<(usize, String)>, BadlyFenced> {
    // A command that is pasted with an indent at the very start is meant as one, although Markdown shows it as code.
    let body = body.trim_start_matches([' ', '\t']).replace("\r\n", "\n").replace('\r', "\n");
    let mut parts = vec![Part::Text; body.len() + 1];
    // The second kind overwrites the first, so only what Markdown does not quote stays badly fenced.
    seemingly_fenced_parts(&body).into_iter().for_each(|range| parts[range].fill(Part::BadlyFenced));
    quoted_parts(&body).into_iter().for_each(|range| parts[range].fill(Part::Quoted));
    let (mut found, mut next_start) = (Vec::new(), 0);
    for (line, number) in body.split_inclusive('\n').zip(1..) {
        let (prefix, rest) = first_word(unwrapped(line));
        if prefix.eq_ignore_ascii_case(PREFIX) {
            match parts[next_start + line.len() - line.trim_start().len()] {
                Part::Text => found.push((number, rest.to_owned())),
                Part::BadlyFenced => return Err(BadlyFenced(number)),
                Part::Quoted => {}
            }
        }
        next_start += line.len();
    }
    Ok(found)
}

/// The parts of the comment that are code or hidden, and so hold no command.
fn quoted_parts(body: &str) -> Vec<Range<usize>> {
    let lower_case = body.to_ascii_lowercase();
    let (mut parts, mut hidden_until) = (Vec::new(), 0);
    for (event, range) in Parser::new(body).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => parts.push(range),
            Event::Code(_) if body[range.clone()].contains('\n') => parts.push(range),
            Event::Html(_) | Event::InlineHtml(_) if range.end > hidden_until => {
                parts.extend(hidden_by_html(&lower_case, range).inspect(|part| hidden_until = part.end));
            }
            _ => {}
        }
    }
    parts
}

/// The parts that a person may have meant as a code block, whether or not Markdown takes them for one.
fn seemingly_fenced_parts(body: &str) -> Vec<Range<usize>> {
    // Markdown ignores a fence directly below a line of HTML, such as an image, so we parse as if there were no HTML.
    // Pairing the fences is not enough here: such a block may lack its closing fence, or hold shorter fences.
    let without_html = body.replace('<', "x");
    let blocks = Parser::new(&without_html).into_offset_iter().filter_map(|(event, range)| {
        matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))).then_some(range)
    });
    blocks.chain(['`', '~'].into_iter().flat_map(|character| between_fences(body, character))).collect()
}

/// What stands between two fences on different lines. Markdown ignores a fence that follows other words, and ends one
/// in a list or a quote at the first line that is not indented.
fn between_fences(body: &str, character: char) -> Vec<Range<usize>> {
    let fence = character.to_string().repeat(3);
    let starts =
        body.match_indices(&fence).map(|(start, _)| start).filter(|start| !body[..*start].ends_with(character));
    let starts: Vec<usize> = starts.collect();
    starts.chunks_exact(2).map(|pair| pair[0]..pair[1]).filter(|part| body[part.clone()].contains('\n')).collect()
}

/// Markdown ends a block of HTML at a blank line, but a browser hides all up to the closing tag.
fn hidden_by_html(body: &str, html: Range<usize>) -> Option<Range<usize>> {
    let parts = HIDING_HTML.into_iter().filter_map(|(opening, closing)| {
        let start = html.start + body[html.clone()].rfind(opening)?;
        Some(start..body[start..].find(closing).map_or(body.len(), |length| start + length))
    });
    parts.max_by_key(|part| part.end)
}

/// Splits off the first word.
pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Splits off the first word, or all that stands between the first pair of backticks or quotes.
pub fn first_argument(text: &str) -> Option<(&str, &str)> {
    let quoted =
        ['`', '"', '\''].into_iter().find_map(|quote| text.trim_start().strip_prefix(quote)?.split_once(quote));
    Some(quoted.unwrap_or_else(|| first_word(text.trim_start()))).filter(|(argument, _)| !argument.is_empty())
}
