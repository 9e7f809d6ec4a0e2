//! Lets `show` start the providers that `plan` has just compared with the lock file, without a second checksum.
//!
//! The checksum of a large provider takes a quarter of the time of `show`. The tool takes none of a provider that its
//! CLI config lists under `dev_overrides`. So `show` gets a CLI config that lists the very packages which `plan` ran.

use std::{fs, fs::File, path::Path};

use serde_json::json;
use zip::ZipArchive;

use super::{cache::providers_dir, packages};
use crate::adapters::opentofu::lock_file;
use crate::exec::child::Call;

/// Gives the shortened form of `show`, or `None` if there is none. The caller makes sure that the plan has just
/// succeeded, and that it ran the packages of the data directory.
pub fn prepare(show: &Call, plan_file: &Path) -> Option<Call> {
    // Only a plan that was made here is a zip. The `show` of a remote one needs the credentials in the user's config.
    ZipArchive::new(File::open(plan_file).ok()?).ok()?;
    // `show` often rejects these flags, and would then fail once more than it has to.
    if show.env.get("TF_CLI_ARGS").is_some() {
        return None;
    }
    let lock_file = packages::read_lock_file(show);
    let overrides = lock_file::providers(&lock_file).into_iter().filter_map(|provider| {
        let package = providers_dir(show).join(packages::in_use(show, &provider)?);
        Some(format!("    {} = {}\n", json!(provider.source), json!(package.to_str()?)))
    });
    // The tools take a `$` in a path for the start of a variable.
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
