//! Stored data can have fields that only a later release knows, since two workflows may be pinned to different releases.

/// A stored type flattens its unknown fields into this. We never read them, but write them back as they were.
pub type LaterFields = serde_json::Map<String, serde_json::Value>;
