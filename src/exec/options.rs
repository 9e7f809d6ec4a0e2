//! The options that apply to every tool in a run.

use std::{path::PathBuf, time::Duration};

use secrecy::SecretString;

#[derive(Debug, Clone)]
pub struct ToolOptions {
    pub preview_timeout: Duration,
    pub lock_timeout: Duration,
    pub install_dependencies: bool,
    /// Packages to install, as `name` or `name@version`.
    pub packages: Vec<String>,
    /// Where inits share their plugins.
    pub plugin_cache: Option<PathBuf>,
    /// A token for github.com, where `mise` finds most packages. Without one, we share a rate limit with strangers.
    pub installer_token: Option<SecretString>,
    /// Where the encrypted copies of unsaved states go. At a terminal, the tool's own file is enough.
    pub unsaved_dir: Option<PathBuf>,
}

impl Default for ToolOptions {
    fn default() -> Self {
        Self {
            preview_timeout: Duration::from_mins(10),
            lock_timeout: Duration::from_mins(5),
            install_dependencies: true,
            packages: Vec::new(),
            plugin_cache: None,
            installer_token: None,
            unsaved_dir: None,
        }
    }
}
