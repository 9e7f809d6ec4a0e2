//! What exists only so that the stored data of older releases keeps working. `docs/formats.md` describes that data.

pub(crate) mod fingerprint;
pub mod locations;
pub mod log;
pub mod origins;
pub mod review;
