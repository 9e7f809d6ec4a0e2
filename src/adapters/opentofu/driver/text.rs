//! Filters the plain text that the tool and Terragrunt print, to keep quoted source code and values out of the log.

use crate::adapters::{encodings::Encoding, sensitive::Secrets};

/// The levels after the time in Terragrunt's prefix, which pads them to one width.
const LEVELS: [&str; 7] = ["STDOUT ", "STDERR ", "ERROR  ", "WARN   ", "INFO   ", "DEBUG  ", "TRACE  "];
/// We do not hide shorter values, because they match parts of ordinary words.
const SHORTEST_VALUE: usize = 4;
const HIDDEN: &str = "(value)";

/// Remembers the values that a diagnostic lists, since its last sentence often repeats them.
#[derive(Default)]
pub struct Filter {
    values: Vec<String>,
}

impl Filter {
    /// The line without Terragrunt's prefix and without values, or `None` if nothing useful is left.
    pub fn pass(&mut self, line: &str) -> Option<String> {
        let line = without_frame(without_prefix(line));
        if let Some(value) = listed_value(line) {
            self.values.extend(unquoted(value).map(str::to_owned));
            return None;
        }
        let is_only_filler = matches!(line.trim(), "" | "with" | "," | "." | "╷" | "╵");
        (!is_only_filler && !quotes_source(line)).then(|| hide(line, self.values.iter().map(String::as_str)))
    }
}

/// The tool lists a value with the escapes of a quoted string, and may repeat it without them or in another encoding.
pub fn hide<'v>(text: &str, values: impl Iterator<Item = &'v str>) -> String {
    let unescaped = |value: &str| String::from_utf8(Encoding::Backslashes.decode(value.as_bytes())?).ok();
    let spellings = values.flat_map(|value| [Some(value.to_owned()), unescaped(value)]).flatten();
    let long_enough: Vec<String> = spellings.filter(|value| value.len() >= SHORTEST_VALUE).collect();
    let text = long_enough.iter().fold(text.to_owned(), |text, value| text.replace(value, HIDDEN));
    Secrets::of_texts(long_enough.iter().map(String::as_str)).replace_in(&text, HIDDEN)
}

/// Terragrunt starts a line as in `12:00:00.000 STDERR [unit] tofu: `.
fn without_prefix(line: &str) -> &str {
    let after_time = line.trim_start_matches(|c: char| c.is_ascii_digit() || ":.".contains(c));
    let Some((level, rest)) = after_time.strip_prefix(' ').and_then(|rest| rest.split_at_checked(LEVELS[0].len()))
    else {
        return line;
    };
    if !LEVELS.contains(&level) {
        return line;
    }
    let rest = rest.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(rest, |(_, rest)| rest);
    match rest.split_once(':') {
        Some((program, said)) if level.starts_with("STD") && !program.contains(' ') => {
            said.strip_prefix(' ').unwrap_or(said)
        }
        _ => rest,
    }
}

/// Removes the bar that starts each line of a coloured diagnostic. The bar before a value is indented, and stays.
fn without_frame(line: &str) -> &str {
    let framed = line.strip_prefix("  ").unwrap_or(line).strip_prefix('│');
    framed.map_or(line, |inside| inside.strip_prefix(' ').unwrap_or(inside))
}

/// A source line is quoted as `  12: name = "x"`. A number of four digits leaves no space before it.
fn quotes_source(line: &str) -> bool {
    let text = line.trim_start();
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    after_number.len() < text.len() && (after_number.starts_with(": ") || after_number == ":")
}

/// The tool lists a value as `│ local.x is "…"`, and Terragrunt as `with local.x as "…",`.
fn listed_value(line: &str) -> Option<&str> {
    let text = line.trim_start();
    if text.starts_with(['│', '├']) {
        return Some(text.split_once(" is ").map_or("", |(_, value)| value));
    }
    let (name, value) = text.strip_prefix("with ").unwrap_or(text).split_once(" as ")?;
    let is_reference = !name.contains(' ') || name.ends_with(']');
    (is_reference && (name.contains(['.', '[']) || value.starts_with('"'))).then_some(value)
}

fn unquoted(value: &str) -> Option<&str> {
    value.trim_end_matches([',', '.']).strip_prefix('"')?.strip_suffix('"')
}
