//! Tools, and the ways to find one: by name, by search and by group. Also their variations and toolsets.

mod apply;
mod describe;
mod group;
mod input_schema;
mod offering;
mod resolve;
mod search;
pub mod tokens;
mod tool;
pub mod variation;

pub use apply::{Catalog, Listing, Orphan};
pub use describe::summary;
pub use group::{Group, Grouping, group};
pub use offering::{Asking, Sort};
pub use resolve::{Unresolved, is_urn, name_within, resolve, with_source};
pub use search::{Query, Search};
pub use tool::{Hints, Provenance, Tool};
pub use variation::{Confirm, Confirmations, Curation, Filed, Filter, Variation};
