//! What `init` lists in `showInFull` for the providers that a repository's projects use.
//!
//! Nothing here may reach environment variables, user data or connection strings, so no path is a whole block.

use crate::{
    adapters::WorthShowing,
    core::{limits, path},
    repo::Repo,
};

const MANIFESTS: [&str; 6] =
    ["package.json", "requirements.txt", "pyproject.toml", "go.mod", "Pulumi.yaml", "Pulumi.yml"];

const fn item(about: &'static str, type_name: &'static str, paths: &'static [&'static str]) -> WorthShowing {
    WorthShowing { about, type_name, paths }
}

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

/// The items of the providers that a manifest in one of the directories names.
pub fn for_projects<'d>(repo: &Repo, dirs: impl Iterator<Item = &'d str>) -> Vec<&'static WorthShowing> {
    let files = dirs.flat_map(|dir| MANIFESTS.map(|name| path::child(dir, name)));
    let text: String = files.filter_map(|file| repo.read(&file, limits::YAML_BYTES).ok()).collect();
    let is_used = |item: &&WorthShowing| {
        let provider = item.type_name.split(':').next().unwrap_or_default();
        ["@pulumi/", "pulumi-", "pulumi_", "type: "].iter().any(|start| text.contains(&format!("{start}{provider}")))
    };
    ALL.iter().filter(is_used).collect()
}
