//! The lines of a comment that its author says, unlike those that are only shown as code or hidden by HTML.

/// The starts and ends of the HTML that hides or quotes what lies between.
const HIDING: [(&str, &str); 3] = [("<!--", "-->"), ("<pre", "</pre>"), ("<blockquote", "</blockquote>")];

/// Gives each line with its number. A line that is quoted with `>` passes, but that sign keeps it from being a command.
pub fn spoken_lines(body: &str) -> Vec<(usize, &str)> {
    let mut lines = Vec::new();
    let mut fence: Option<Fence> = None;
    let mut hidden_until: Option<&str> = None;
    // An indented line is code only after a blank line or another such line.
    let mut code_may_start = false;
    for (line, number) in body.split('\n').zip(1..) {
        let lower_case = line.trim().to_ascii_lowercase();
        let is_indented_code = code_may_start && (line.starts_with("    ") || line.starts_with('\t'));
        code_may_start = lower_case.is_empty() || is_indented_code;
        if fence.is_some() {
            fence.take_if(|fence| fence.is_closed_by(line));
        } else if hidden_until.is_some() {
            hidden_until.take_if(|end| lower_case.contains(*end));
        } else if let Some(opened) = Fence::opened_by(line) {
            fence = Some(opened);
        } else if !is_indented_code {
            hidden_until = awaited_end(&lower_case);
            lines.push((number, line));
        }
    }
    lines
}

/// The end of the HTML that the line opens and does not close.
fn awaited_end(line: &str) -> Option<&'static str> {
    let is_left_open = |(start, end): &(&str, &str)| line.rfind(start).is_some_and(|at| !line[at..].contains(end));
    HIDING.into_iter().find(is_left_open).map(|(_, end)| end)
}

struct Fence {
    mark: char,
    length: usize,
    column: usize,
}

impl Fence {
    fn opened_by(line: &str) -> Option<Self> {
        let text = line.trim_start_matches(|c: char| c.is_ascii_digit() || "-*+.) \t".contains(c));
        let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let rest = text.trim_start_matches(mark);
        let fence = Self { mark, length: text.len() - rest.len(), column: line.len() - text.len() };
        (fence.length >= 3 && !(mark == '`' && rest.contains('`'))).then_some(fence)
    }

    /// A fence that is indented further is part of the block's text.
    fn is_closed_by(&self, line: &str) -> bool {
        let text = line.trim_start_matches(' ');
        let marks = text.trim_end();
        line.len() - text.len() <= self.column.max(3)
            && marks.len() >= self.length
            && marks.chars().all(|c| c == self.mark)
    }
}
