//! What we know of common providers, and what a plan does not say. It changes only how a diff reads, never its hash.

use crate::adapters::describe::is_within;
use crate::core::diff::{Details, LineKind};

/// By the start of a resource's type, the attributes that are sets.
const SETS: [(&str, &[&str]); 3] = [
    (
        "aws_",
        &[
            "ingress",
            "egress",
            "route",
            "parameter",
            "setting",
            "attribute",
            "global_secondary_index",
            "security_groups",
            "security_group_ids",
            "vpc_security_group_ids",
            "subnet_ids",
            "subnets",
        ],
    ),
    ("azurerm_", &["security_rule", "route"]),
    ("google_compute_firewall", &["allow", "deny", "source_ranges", "source_tags", "target_tags"]),
];

pub fn sets_of(type_name: &str) -> &'static [&'static str] {
    SETS.iter().find(|(start, _)| type_name.starts_with(start)).map_or(&[], |(_, sets)| sets)
}

/// The aws provider repeats each change of `tags` in `tags_all`, or computes `tags_all` again because of it.
pub fn hide_mirrored_tags(details: &mut Details) {
    let below = |attribute: &'static str| -> Vec<(&str, LineKind)> {
        let lines = details.lines.iter().filter(|line| is_within(&line.path, attribute));
        lines.map(|line| (&line.path[attribute.len()..], line.mark)).collect()
    };
    let (tags, mirror) = (below("tags"), below("tags_all"));
    if !tags.is_empty() && (mirror.is_empty() || mirror == tags) {
        details.lines.retain(|line| !is_within(&line.path, "tags_all"));
        details.recomputed.retain(|path| path != "tags_all");
    }
}
