//! Rules about the project itself that the compiler does not enforce.

use std::path::Path;

use crate::support::files;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_core_knows_no_front_and_the_fronts_not_each_other() {
    let source = root().join("src");
    for file in files(&source).into_iter().filter(|file| !file.ends_with("launch.rs")) {
        let text = std::fs::read_to_string(&file).unwrap();
        for (front, names) in
            [("tui", &["ratatui::", "crossterm::", "crate::tui"][..]), ("cli", &["clap::", "crate::cli"])]
        {
            let leak = names.iter().find(|name| text.contains(**name) && !file.starts_with(source.join(front)));
            assert_eq!(leak, None, "in {}", file.display());
        }
    }
}

#[test]
fn unix_is_known_in_one_place() {
    let source = root().join("src");
    for file in files(&source).into_iter().filter(|file| !file.starts_with(source.join("unix"))) {
        let text = std::fs::read_to_string(&file).unwrap();
        let leak = ["os::unix", "os::fd", "signal::unix", "rustix::", "signal_hook::"]
            .into_iter()
            .find(|name| text.contains(name));
        assert_eq!(leak, None, "in {}", file.display());
    }
}

#[test]
fn the_key_reference_is_the_key_table() {
    let path = root().join("docs/keys.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (introduction, _) = page.split_once(" -->\n").unwrap();
    let wanted = format!("{introduction} -->\n{}", mcp_loupe::tui::key_reference());
    if std::env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
        return std::fs::write(path, wanted).unwrap();
    }
    assert!(page == wanted, "docs/keys.md is out of date; INSTA_UPDATE=always cargo test rewrites it");
}
