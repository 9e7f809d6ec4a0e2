//! What `init` lists in `showInFull` for the providers that a repository's projects use.
//!
//! No path may cover environment variables, user data or connection strings, because those often hold secrets.

use crate::adapters::{WorthShowing, discovery::item};
use crate::core::limits;
use crate::core::path;
use crate::repo::Repo;

const MANIFESTS: [&str; 6] =
    ["package.json", "requirements.txt", "pyproject.toml", "go.mod", "Pulumi.yaml", "Pulumi.yml"];

const ALL: &[WorthShowing] = &[
    item("Sizes", "aws:*", &["instanceType", "instanceClass", "allocatedStorage", "memorySize", "minSize", "maxSize"]),
    item("Versions and images", "aws:*", &["engineVersion", "runtime", "ami", "imageUri"]),
    item("Ports and address ranges", "aws:*", &["ingress", "egress", "fromPort", "toPort", "cidrBlock*", "cidrIpv*"]),
    item("Policies", "aws:*", &["policy", "assumeRolePolicy", "policyArn"]),
    item("Sizes and versions", "gcp:*", &["machineType", "nodeCount", "settings.tier", "databaseVersion"]),
    item("Ports and address ranges", "gcp:*", &["allows", "denies", "sourceRanges", "ipCidrRange"]),
    item("Policies", "gcp:*IAM*", &["role", "member", "members"]),
    item("Sizes and versions", "azure-native:*", &["sku", "hardwareProfile.vmSize", "kubernetesVersion"]),
    item("Ports and address ranges", "azure-native:*", &["securityRules", "addressSpace", "addressPrefix"]),
    item(
        "Sizes, images and ports",
        "kubernetes:*",
        &["spec.replicas", "spec.template.spec.containers[*].image", "spec.ports"],
    ),
];

/// The items for those providers that a manifest in one of the directories mentions.
pub fn for_projects<'d>(repo: &Repo, dirs: impl Iterator<Item = &'d str>) -> Vec<&'static WorthShowing> {
    let files = dirs.flat_map(|dir| MANIFESTS.map(|name| path::child(dir, name)));
    let text: String = files.filter_map(|file| repo.read_lossy(&file, limits::YAML_BYTES).ok()).collect();
    let is_used = |item: &&WorthShowing| {
        let provider = item.type_name.split(':').next().unwrap_or_default();
        ["@pulumi/", "pulumi-", "pulumi_", "type: "].iter().any(|start| text.contains(&format!("{start}{provider}")))
    };
    ALL.iter().filter(is_used).collect()
}
