//! Writing what we know in other programs' formats.

pub mod call;
pub mod overlay;
mod servers;
pub mod tools;

pub use servers::{hive, mcp_json};

pub struct Export {
    pub text: String,
    /// What the format cannot hold, or what the reader must supply.
    pub notes: Vec<String>,
    /// The only key at the top of the format.
    pub top_key: &'static str,
}
