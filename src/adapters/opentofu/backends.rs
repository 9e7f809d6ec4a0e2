//! The settings that tell where each kind of backend keeps a state.

pub const DEFAULT_WORKSPACE: &str = "default";

/// For each backend: the setting that tells its states apart, and the settings that say where they are stored.
pub const KEYS: [(&str, &str, &[&str]); 10] = [
    ("s3", "key", &["bucket"]),
    ("azurerm", "key", &["storage_account_name", "container_name"]),
    ("gcs", "prefix", &["bucket"]),
    ("oci", "key", &["bucket"]),
    ("oss", "key", &["bucket", "prefix"]),
    ("cos", "key", &["bucket", "prefix"]),
    ("consul", "path", &["address"]),
    ("http", "address", &[]),
    ("kubernetes", "secret_suffix", &["namespace"]),
    ("pg", "schema_name", &[]),
];
