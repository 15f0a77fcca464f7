//! Tests from outside: the real binary against scripted servers, and the library's parsers against generated input.
#![allow(clippy::unwrap_used, reason = "in a test's helper, a panic is the report")]

mod commands;
mod config;
mod edits;
mod forms;
mod hosts;
mod http;
mod network;
mod project;
mod properties;
mod screens;
mod serve;
mod stdio;
mod support;
mod tui;
mod tui_forms;
mod tui_servers;
mod tui_variations;
mod variations;
