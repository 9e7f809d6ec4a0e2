//! What the tests, the demo and the benchmark share: the pinned tools, a stateful GitHub, and a runner.

#![allow(dead_code, reason = "each program uses a part")]

pub mod act;
pub mod git;
pub mod github;
pub mod job;
pub mod moto;
pub mod net;
pub mod refusing_cloud;
pub mod tools;
pub mod world;
