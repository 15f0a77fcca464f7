//! Each kind of gateway against a stand-in that refuses what its vendor's guide says is refused. Whatever a guide
//! leaves open, such as a field's name, is made up here.

mod bridge;
mod gram;
mod hive;
pub mod jarvis;
mod jobs;
mod meta_tools;

use crate::support::http::reply;
use crate::support::{Home, USER_FILE};

/// A home whose user has this one server, `gate`.
pub fn home_with(settings: &str) -> Home {
    let home = Home::new();
    home.write(USER_FILE, format!("[servers.gate]\n{settings}\n"));
    home
}
