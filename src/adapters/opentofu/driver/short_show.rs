//! Lets `show` start the providers that `plan` has just compared with the lock file, without a second checksum.
//!
//! With a large provider, the checksum is a quarter of the time that `show` takes. The tool skips the checksum of any
//! provider that its CLI config lists under `dev_overrides`. So `show` gets a CLI config that lists the very packages
//! which `plan` ran.

use std::{fs, fs::File, path::Path};

use serde_json::json;
use zip::ZipArchive;

use super::{cache::providers_dir, packages};
use crate::adapters::opentofu::lock_file;
use crate::exec::child::Call;

/// The `show` that skips the checksums, or `None` if it must run in full.
/// Call this only right after a successful `plan` that used no `dev_overrides`.
pub fn prepare(show: &Call, plan_file: &Path) -> Option<Call> {
    // A remote plan needs the credentials in the user's CLI config. Only a local, unencrypted plan is a zip, so every
    // other plan gets the full `show`.
    ZipArchive::new(File::open(plan_file).ok()?).ok()?;
    // `show` often rejects the flags in `TF_CLI_ARGS`, so a shortened attempt would only add a failed run.
    if show.env.get("TF_CLI_ARGS").is_some() {
        return None;
    }
    let lock_file = packages::read_lock_file(show);
    let overrides = lock_file::providers(&lock_file).into_iter().filter_map(|provider| {
        let package = providers_dir(show).join(packages::locked_package(show, &provider)?);
        Some(format!("    {} = {}\n", json!(provider.source), json!(package.to_str()?)))
    });
    // The tool expands `$NAME` in these paths.
    let overrides = Some(overrides.collect::<String>()).filter(|lines| !lines.is_empty() && !lines.contains('$'))?;
    // The user's config may have turned off Terraform's check for a new version, so ours must not turn it on again.
    let config =
        format!("disable_checkpoint = true\nprovider_installation {{\n  dev_overrides {{\n{overrides}  }}\n}}\n");
    let config_file = plan_file.with_file_name("show.tfrc");
    fs::write(&config_file, config).ok()?;
    let mut shortened = show.clone();
    shortened.env.set("TF_CLI_CONFIG_FILE", config_file);
    Some(shortened)
}
