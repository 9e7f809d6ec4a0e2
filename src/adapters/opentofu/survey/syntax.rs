//! The HCL parser, with its errors in our words.

use hcl_edit::{structure::Body, template::Template};

use crate::core::limits;

/// The error follows a file's name. The parser's own message may quote the file.
pub fn parse_body(text: &str) -> Result<Body, String> {
    hcl_edit::parser::parse_body(text).map_err(|error| {
        let cause = match error.message() {
            said if said.contains("nesting depth") => format!("nests deeper than {} levels", limits::SOURCE_DEPTH),
            said if said.contains("chained binary operators") => {
                format!("chains more than {} operators", limits::SOURCE_OPERATORS)
            }
            _ => "has a syntax error".to_owned(),
        };
        format!("{cause} on line {}", error.location().line())
    })
}

pub fn parse_template(text: &str) -> Option<Template> {
    hcl_edit::parser::parse_template(text).ok()
}
