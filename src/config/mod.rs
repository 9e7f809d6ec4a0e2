//! The reader of `sluiceway.yaml`: its syntax, its keys and its problems. It knows no adapter and no checkout.

pub mod fields;
pub mod keys;
pub mod problem;
pub mod settings;
pub mod yaml;
