//! Where servers are defined: our TOML files, other hosts' files and the command line.
//!
//! Every format becomes a [`Node`](node::Node) tree, and one reader turns an entry of any host into a [`Definition`],
//! guided by the table in `hosts`. A [`Loader`] layers the files into [`Entry`]s.

mod credentials;
mod curate;
mod curation;
mod definition;
mod dotenv;
mod edit;
mod entry;
mod hosts;
mod kind;
mod layers;
mod lists;
mod loader;
mod merge;
mod node;
mod places;
mod reader;
mod registry;
mod resolve;
mod rewrite;
mod snippet;
mod source;
mod template;
mod tool_file;
mod trust;
mod tuning;

pub use credentials::{Literal, Variables, variable_name};
pub use curate::VariationEdit;
pub use definition::{Connection, Definition, Input, Remote, Stdio};
pub use edit::Change;
pub use entry::{Entry, Origin, Scope, check_name};
pub use kind::{Extra, Extras, Kind, Shape};
pub use loader::{Config, Loader, Selection};
pub use places::Places;
pub use resolve::{Answers, http_url};
pub use rewrite::Destination;
pub use snippet::read_snippet;
pub use source::{Look, Setting};
pub use template::{Part, Template};
pub use tool_file::{HandWritten, ToolFile};
pub use trust::digest;
pub use tuning::Tuning;

/// The newest format of our own files that this version reads and writes.
const VERSION: u64 = 1;
