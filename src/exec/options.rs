//! How a run wants its tools run.

use std::time::Duration;

#[derive(Debug, Clone)]
pub struct ToolOptions {
    pub preview_timeout: Duration,
    pub lock_timeout: Duration,
    pub install_dependencies: bool,
    /// Packages to install, as `name` or `name@version`.
    pub packages: Vec<String>,
}

impl Default for ToolOptions {
    fn default() -> Self {
        Self {
            preview_timeout: Duration::from_mins(10),
            lock_timeout: Duration::from_mins(5),
            install_dependencies: true,
            packages: Vec::new(),
        }
    }
}
