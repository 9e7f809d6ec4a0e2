//! The HCL parser, with its errors in our words.

use hcl_edit::{structure::Body, template::Template};

use crate::render::config::files::BadSource;

/// The parser's own message may quote the file, so only its kind and its line are kept.
pub fn parse_body(text: &str) -> Result<Body, BadSource> {
    hcl_edit::parser::parse_body(text).map_err(|error| {
        let line = error.location().line();
        match error.message() {
            said if said.contains("nesting depth") => BadSource::TooDeep(line),
            said if said.contains("chained binary operators") => BadSource::TooManyOperators(line),
            _ => BadSource::Syntax(line),
        }
    })
}

pub fn parse_template(text: &str) -> Option<Template> {
    hcl_edit::parser::parse_template(text).ok()
}
