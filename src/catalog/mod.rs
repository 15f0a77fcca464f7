//! Tools, and the ways to find one: by name, by search and by group.

mod describe;
mod group;
mod resolve;
mod search;
mod tool;

pub use describe::summary;
pub use group::{Group, Grouping, group};
pub use resolve::{Unresolved, name_within, resolve};
pub use search::{Query, Search};
pub use tool::{Hints, Tool};
