//! A plan prints a set as a list. Its indexes mean nothing, so each element gets one line and no number.

use super::{Describer, Place};
use crate::adapters::{json::BadJson, sides::Sides};
use crate::core::diff::{Line, LineKind};

/// The providers give this field to every firewall rule that does not set it.
const SAYS_NOTHING: &str = "self = false";

impl Describer<'_> {
    pub(super) fn is_set(&self, path: &str) -> bool {
        self.dialect.sets.contains(&path.rsplit('.').next().unwrap_or(path))
    }

    /// Shows a part of a list or a map that is added or removed as a whole.
    pub(super) fn show_element(&mut self, place: &Place, sides: Sides<'_>, mark: LineKind) -> Result<(), BadJson> {
        let first = self.details.lines.len();
        self.show_whole(place, sides, mark)?;
        let list = place.path.strip_suffix(']').and_then(|path| path.rsplit_once('['));
        if !list.is_some_and(|(list, _)| self.is_set(list)) {
            return Ok(());
        }
        let as_field = |line: &Line| {
            let name = line.path.strip_prefix(&place.path)?.strip_prefix('.')?;
            Some(format!("{name} = {}", line.new.as_ref().or(line.old.as_ref())?))
        };
        let fields: Option<Vec<String>> = self.details.lines[first..].iter().map(as_field).collect();
        let Some(mut fields) = fields.filter(|_| self.details.more == 0) else { return Ok(()) };
        self.details.lines.truncate(first);
        fields.retain(|field| field != SAYS_NOTHING);
        if !fields.is_empty() {
            let text = Some(format!("{{ {} }}", fields.join(", ")));
            let (old, new) = if mark == LineKind::Removed { (text, None) } else { (None, text) };
            self.push(Line { old, new, ..Line::new(&place.path, mark) });
        }
        Ok(())
    }

    /// Turns `ingress[2].to_port` into `ingress[].to_port`.
    pub(super) fn remove_indexes_of_sets(&mut self) {
        let mut lines = std::mem::take(&mut self.details.lines);
        for line in lines.iter_mut().filter(|_| !self.dialect.sets.is_empty()) {
            let mut path = String::new();
            for piece in line.path.split_inclusive('[') {
                let is_in_set = path.strip_suffix('[').is_some_and(|list| self.is_set(list));
                path += if is_in_set { piece.trim_start_matches(|c: char| c.is_ascii_digit()) } else { piece };
            }
            line.path = path;
        }
        self.details.lines = lines;
    }
}
