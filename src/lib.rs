//! A terminal browser and playground for MCP servers. `docs/architecture.md` is the map of this crate.

pub mod catalog;
pub mod cli;
pub mod config;
pub mod demo;
pub mod diagnose;
pub mod export;
pub mod files;
pub mod form;
pub mod json;
pub mod launch;
pub mod limits;
pub mod mcp;
pub mod monitor;
pub mod serve;
pub mod source;
pub mod styled;
pub mod text;
pub mod transport;
pub mod tui;
pub mod wire;
pub mod workspace;
