//! Escapes users' text, so that it cannot act as Markdown, as a workflow command or as a terminal's control code.

use std::fmt::Write;

use super::{limits, text};

const NAME_CHARACTERS: usize = 200;
/// The longest of our messages lists a stack's denials, and must not be cut.
const SENTENCE_CHARACTERS: usize = limits::POLICY_MESSAGES * limits::QUOTE_CHARACTERS + 500;

/// Characters that break a line, reorder text or cannot be seen.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(c, '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// One line, with every hidden character spelled out.
pub fn visible(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            c if is_hidden(c) => out.extend(c.escape_unicode()),
            c => out.push(c),
        }
    }
    out
}

/// A name on one line, of bounded length.
pub fn name(text: &str) -> String {
    text::shorten(&visible(text), NAME_CHARACTERS).into_owned()
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A code span, in which nothing is Markdown, a mention or a link.
pub fn code(text: &str) -> String {
    code_span(&name(text))
}

fn code_span(text: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(text) + 1);
    let pad = if text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A code span for a table cell. A backslash in the name must not cancel the one that escapes a `|`.
pub fn cell(text: &str) -> String {
    code(text).replace("\\|", "\\\\u{7c}").replace('|', "\\|")
}

/// A `<code>` element, for the inside of `<summary>`, where Markdown is not parsed.
pub fn html_code(text: &str) -> String {
    format!(
        "<code>{}</code>",
        name(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
    )
}

/// A fence that no line of `body` can close. The lines must have passed through [`visible`].
pub fn fence(language: &str, body: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(body).max(2) + 1);
    format!("{ticks}{language}\n{body}{ticks}\n")
}

/// Escapes one of our sentences, which has names between backticks. If a name holds a backtick itself, a part
/// of that name lands outside them. So any word with unusual characters becomes a code span too.
pub fn sentence(text: &str) -> String {
    let is_plain = |word: &str| {
        let word = word.trim_start_matches('(').trim_end_matches([')', '.', ',', ':', ';', '?']);
        let lower = word.to_ascii_lowercase();
        word.chars().all(|c| c.is_ascii_alphanumeric() || "'-.".contains(c))
            && !lower.contains("www.")
            && !lower.contains("gh-")
    };
    let mut out = String::new();
    let mut add = |piece: &str, as_code: bool| match as_code {
        true => {
            let span = code_span(&text::shorten(&visible(piece), limits::QUOTE_CHARACTERS));
            let _ = write!(out, "{}{span}", if out.ends_with('`') { " " } else { "" });
        }
        false => out.push_str(piece),
    };
    for (index, part) in text::shorten(text, SENTENCE_CHARACTERS).split('`').enumerate() {
        if index % 2 == 1 {
            add(part, true);
            continue;
        }
        for (position, word) in part.split(' ').enumerate() {
            add(if position > 0 { " " } else { "" }, false);
            add(word, !is_plain(word));
        }
    }
    out
}

/// Escapes one of our lines for the job log, where the runner obeys `::` at the start of a line and `##[` anywhere.
pub fn log_line(text: &str) -> String {
    let line = inside_log_line(text);
    if line.trim_start().starts_with("::") { format!("> {line}") } else { line }
}

/// How the job log shows a text that does not start its line.
pub fn inside_log_line(text: &str) -> String {
    visible(text).replace("##[", "## [")
}

/// Cleans a line that a tool printed, because its escape sequences could redraw a terminal.
pub fn tool_line(text: &str) -> String {
    visible(&console::strip_ansi_codes(text).replace('\t', "    "))
}

pub fn command_data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

pub fn command_property(text: &str) -> String {
    command_data(text).replace(':', "%3A").replace(',', "%2C")
}
