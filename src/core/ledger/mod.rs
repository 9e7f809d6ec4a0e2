//! What deploy runs tell each other, and the history that they work on.

pub mod history;
pub mod mark;
