//! Every example in the manual is read by the program, and those that need only the demo are run.

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use mcp_loupe::cli::Cli;
use regex::Regex;

use crate::support::{Home, LOUPE, Run, files, run};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = files(&root.join("docs")).into_iter().chain([root.join("README.md"), root.join("CHANGELOG.md")]);
    pages
        .filter(|page| page.extension().is_some_and(|ending| ending == "md"))
        .map(|page| (page.clone(), std::fs::read_to_string(page).unwrap()))
}

/// Each with its language.
fn blocks(page: &str) -> Vec<(String, String)> {
    let fenced = Regex::new(r"(?ms)^ *```(\w*)\n(.*?)^ *```").unwrap();
    fenced.captures_iter(page).map(|block| (block[1].into(), block[2].into())).collect()
}

/// Our own arguments in a line of shell, if it runs the program.
fn arguments(line: &str) -> Option<Vec<String>> {
    let words = shlex::split(line)?.into_iter().skip_while(|word| word != "mcp-loupe");
    let own: Vec<_> = words.take_while(|word| !["--", "|", ">", "<", "&&", "&"].contains(&word.as_str())).collect();
    Some(own).filter(|own| !own.is_empty())
}

/// Gives what was printed, if the line is one to run.
fn check_command(home: &Home, line: &str) -> Option<String> {
    let parsed = match Cli::try_parse_from(arguments(line)?) {
        Err(help) if !help.use_stderr() => return None,
        parsed => parsed.unwrap_or_else(|error| panic!("{line}: {error}")),
    };
    let waits = ["--follow", "--http"].iter().any(|flag| line.contains(flag));
    if !line.contains("--demo") || parsed.command.is_none() || waits {
        return None;
    }
    home.write("example.sh", line.replace("mcp-loupe ", &format!("'{LOUPE}' ")));
    let ran = Run::from(home.shell("example.sh").output().unwrap());
    let code = line.split_once("# exit ").map_or(0, |(_, code)| code[..1].parse().unwrap());
    assert_eq!(ran.code, Some(code), "{line}: {ran:#?}");
    Some(ran.stdout + &ran.stderr)
}

#[test]
fn every_example_holds() {
    let mut run_lines = 0;
    for (path, page) in pages() {
        let (home, mut printed) = (Home::new(), String::new());
        for (language, block) in blocks(&page) {
            let place = format!("{}:\n{block}", path.display());
            match language.as_str() {
                "sh" => {
                    let ran: Vec<_> =
                        block.replace("\\\n", "").lines().filter_map(|line| check_command(&home, line)).collect();
                    (run_lines, printed) = (run_lines + ran.len(), ran.concat());
                }
                "toml" => {
                    home.write("example.toml", &block);
                    let listed = home.run("servers -c example.toml");
                    assert!(listed.code == Some(0) && !listed.stderr.contains("example.toml:"), "{place}{listed:#?}");
                }
                "json" => assert!(
                    serde_json::Deserializer::from_str(&block)
                        .into_iter::<serde_json::Value>()
                        .all(|value| value.is_ok()),
                    "{place}"
                ),
                "output" => {
                    assert!(block.lines().all(|line| printed.contains(line)), "{place}but it printed\n{printed}")
                }
                _ => assert!(!language.is_empty(), "no language in {place}"),
            }
        }
    }
    assert!(run_lines > 10);
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    for (path, page) in pages() {
        for link in link.captures_iter(&page) {
            let target = if link[1].is_empty() { path.clone() } else { path.with_file_name(&link[1]) };
            let text = std::fs::read_to_string(&target).unwrap_or_default();
            let has = |wanted: regex::Match| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            assert!(target.exists() && link.get(2).is_none_or(has), "{} in {}", &link[0], path.display());
        }
    }
}

#[test]
fn every_command_is_in_the_reference_the_man_page_and_the_completions() {
    let (_, reference) = pages().find(|(path, _)| path.ends_with("commands.md")).unwrap();
    let [man, fish] = ["man", "completions fish"].map(|line| run(line).exits(0).stdout.clone());
    for name in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name) {
        assert!(reference.contains(&format!("`{name}")) || reference.contains(&format!("mcp-loupe {name}")), "{name}");
        assert!(
            man.contains(&format!(".SH \"MCP-LOUPE {}\"", name.to_uppercase()))
                && fish.contains(&format!("-a \"{name}\"")),
            "{name}"
        );
    }
}
