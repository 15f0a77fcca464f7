//! Tests from outside: the real binary against scripted servers, and the library's parsers against generated input.
#![allow(clippy::unwrap_used, reason = "in a test's helper, a panic is the report")]

mod check;
mod commands;
mod config;
mod custom;
mod edits;
#[cfg(target_os = "linux")]
mod endurance;
mod forms;
mod fuzz;
mod gateways;
mod history;
mod hosts;
mod http;
mod manual;
mod network;
mod oauth;
mod offerings;
mod openapi;
mod planted;
mod project;
mod properties;
mod questions;
mod requests;
mod screens;
mod serve;
mod stdio;
mod support;
mod tap;
mod tasks;
mod tui;
mod tui_forms;
mod tui_loop;
mod tui_servers;
mod tui_variations;
mod variations;
