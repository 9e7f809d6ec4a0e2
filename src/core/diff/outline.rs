//! The new values of a plan in a form that can be compared, and that holds none of them.

use std::collections::{BTreeMap, BTreeSet};

/// The form of a value, with a digest in the place of each scalar. It never leaves memory.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outline {
    /// Absent, null or empty. Providers use these three interchangeably.
    #[default]
    Blank,
    Unknown,
    /// The fingerprint leaves the value out, so it may differ between two previews.
    LeftOut,
    Scalar([u8; 32]),
    List(Vec<Outline>),
    Map(BTreeMap<String, Outline>),
}

/// The new values of a plan.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outlines {
    /// By address.
    pub objects: BTreeMap<String, ObjectOutline>,
    /// The changed outputs, by name.
    pub outputs: BTreeMap<String, Outline>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ObjectOutline {
    /// The id of the object that is changed or destroyed.
    pub old_id: Outline,
    pub attributes: BTreeMap<String, Outline>,
    /// The attributes whose value is not the old one.
    pub changed: BTreeSet<String>,
}
