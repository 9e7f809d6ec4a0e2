//! The variables that a step passes on to its stack's later steps and tool, through the file `SLUICEWAY_ENV`.

/// A line that sets no variable, by its number. We never quote the line, because it may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum BadLine {
    #[error("Line {0} of what it wrote to `SLUICEWAY_ENV` is not `NAME=value`.")]
    NoVariable(usize),
    #[error("The value that begins on line {0} of what it wrote to `SLUICEWAY_ENV` lacks its closing word.")]
    Unclosed(usize),
}

/// Reads `NAME=value` lines. A value of several lines stands between `NAME<<WORD` and `WORD`.
pub fn parse(text: &str) -> Result<Vec<(String, String)>, BadLine> {
    let (mut lines, mut variables) = (text.lines().zip(1..), Vec::new());
    while let Some((line, number)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let line = line.strip_prefix("export ").unwrap_or(line);
        let (name, rest) = line.split_at(line.find(['=', '<']).unwrap_or(0));
        let value = match (rest.strip_prefix('='), rest.strip_prefix("<<")) {
            (Some(value), _) => value.to_owned(),
            (_, Some(word)) if lines.clone().all(|(line, _)| line != word) => return Err(BadLine::Unclosed(number)),
            (_, Some(word)) => {
                let inside = lines.by_ref().map(|(line, _)| line).take_while(|line| *line != word);
                inside.collect::<Vec<_>>().join("\n")
            }
            (None, None) => return Err(BadLine::NoVariable(number)),
        };
        if name.is_empty() || name.contains(char::is_whitespace) || [name, &value].iter().any(|it| it.contains('\0')) {
            return Err(BadLine::NoVariable(number));
        }
        variables.push((name.to_owned(), value));
    }
    Ok(variables)
}
