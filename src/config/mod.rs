//! The reader of `sluiceway.yaml`: its syntax, its keys and its problems. It knows no adapter and no checkout.

pub mod calendar;
pub(crate) mod data;
pub(crate) mod fields;
pub(crate) mod keys;
pub(crate) mod problem;
pub(crate) mod settings;
pub mod yaml;
