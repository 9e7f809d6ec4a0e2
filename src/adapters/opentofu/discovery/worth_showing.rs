//! What `init` lists in `showInFull` for the providers that a repository uses.
//!
//! No path may cover environment variables, user data or connection strings, because those often hold secrets.

use crate::adapters::{WorthShowing, discovery::item};

/// Each type starts with the name of its provider.
pub const ALL: &[WorthShowing] = &[
    item(
        "Sizes",
        "aws_*",
        &["instance_type", "instance_class", "allocated_storage", "memory_size", "min_size", "max_size"],
    ),
    item("Versions and images", "aws_*", &["engine_version", "runtime", "ami", "image_uri"]),
    item(
        "Ports and address ranges",
        "aws_*",
        &["ingress", "egress", "from_port", "to_port", "cidr_block*", "cidr_ipv*"],
    ),
    item("Policies", "aws_*", &["policy", "assume_role_policy", "policy_arn"]),
    item("Sizes", "google_*", &["machine_type", "node_count", "disk_size_gb", "settings[*].tier"]),
    item("Versions", "google_*", &["database_version", "min_master_version", "runtime"]),
    item("Ports and address ranges", "google_*", &["allow", "deny", "source_ranges", "ip_cidr_range"]),
    item("Policies", "google_*_iam_*", &["role", "member", "members"]),
    item("Sizes", "azurerm_*", &["size", "vm_size", "sku_name", "node_count"]),
    item("Versions and images", "azurerm_*", &["kubernetes_version", "source_image_reference"]),
    item(
        "Ports and address ranges",
        "azurerm_*",
        &["security_rule", "address_space", "address_prefixes", "destination_port_range*"],
    ),
    item("Policies", "azurerm_role_*", &["role_definition_name", "permissions"]),
    item("Sizes and images", "kubernetes_*", &["spec[*].replicas", "spec[*].template[*].spec[*].container[*].image"]),
    item("Versions", "helm_release", &["chart", "version"]),
];
