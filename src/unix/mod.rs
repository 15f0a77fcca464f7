//! All that is particular to Unix: process groups and signals, permissions, and raw pipes. A port starts here.

#[cfg(not(unix))]
compile_error!("mcp-loupe runs on Linux and other Unix systems; on Windows, use WSL");

pub mod files;
pub mod process;
pub mod relay;
