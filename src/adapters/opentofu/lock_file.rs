//! Reads `.terraform.lock.hcl`, which pins the version and the checksums of each provider.

pub const LOCK_FILE: &str = ".terraform.lock.hcl";

#[derive(Debug)]
pub struct LockedProvider<'a> {
    /// `<host>/<namespace>/<type>`.
    pub source: &'a str,
    pub version: &'a str,
    pub checksums: Vec<&'a str>,
}

/// The tool writes the file itself, with one setting on each line, so we need no full HCL parser.
pub fn providers(text: &str) -> Vec<LockedProvider<'_>> {
    let mut providers = Vec::new();
    for line in text.lines() {
        let mut quoted = line.split('"').skip(1).step_by(2);
        match (line.split_whitespace().next(), providers.last_mut()) {
            (Some("provider"), _) => {
                let source = quoted.next().unwrap_or_default();
                providers.push(LockedProvider { source, version: "", checksums: Vec::new() });
            }
            (Some("constraints" | "#" | "//"), _) | (_, None) => {}
            (Some("version"), Some(provider)) => provider.version = quoted.next().unwrap_or_default(),
            (_, Some(provider)) => provider.checksums.extend(quoted),
        }
    }
    providers.retain(|provider| !provider.version.is_empty());
    providers
}

/// OpenTofu keeps the host that a provider's source names, so only the file's first line tells for sure.
pub fn is_written_by_tofu(text: &str) -> bool {
    text.contains("\"tofu init\"")
}
