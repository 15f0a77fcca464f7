//! What people paste from a server's README: a command line, a URL, or a piece of some host's config.

use super::hosts::{COMMON, looks_like_entry};
use super::node::Node;
use super::reader::{self, Reader};
use super::resolve::http_url;
use super::source::File;
use super::template::Syntax;
use super::{Connection, Definition, Kind, Places, Remote, Stdio, Template};

/// The servers in `text`, each with a name to suggest.
pub fn read_snippet(text: &str, places: &Places) -> Result<Vec<(String, Definition)>, String> {
    let lines: Vec<_> = text.lines().map(str::trim_end).filter(|line| !line.trim_start().starts_with("```")).collect();
    let text = lines.join("\n");
    let text = text.trim().trim_start_matches("$ ").trim_end_matches(',');
    let is_member =
        text.starts_with('"') && text.split('"').nth(2).is_some_and(|rest| rest.trim_start().starts_with(':'));
    let servers = match text {
        _ if let Some(gateway) = from_kind(text, places) => vec![gateway],
        _ if is_member => from_config(&format!("{{{text}\n}}"), places)?,
        _ if text.starts_with(['{', '[']) || text.starts_with("//") => from_config(text, places)?,
        _ => vec![from_command_line(text, places)?],
    };
    let named = |(name, definition): (Option<String>, Definition)| {
        let usable = name.map(|name| {
            if super::check_name(&name).is_ok() {
                name
            } else {
                crate::text::slug(name.rsplit('/').next().unwrap_or(&name))
            }
        });
        (usable.unwrap_or_else(|| definition.default_name()), definition)
    };
    Some(servers.into_iter().map(named).collect::<Vec<_>>())
        .filter(|servers| !servers.is_empty())
        .ok_or_else(|| "It holds no server".into())
}

/// A kind, alone or before its address, document, folder or toolset, with the variables that its vendor's guide uses.
fn from_kind(text: &str, places: &Places) -> Option<(Option<String>, Definition)> {
    let (kind, url) = text.split_once(' ').map_or((text, ""), |(kind, url)| (kind, url.trim()));
    let is_address = url.is_empty() || url.starts_with("${") || http_url(url).is_some();
    let kind = kind.parse::<Kind>().ok().filter(|kind| *kind != Kind::Mcp && (is_address || kind.may_lack_url()))?;
    let suggested = kind
        .extras(true)
        .into_iter()
        .filter(|extra| !extra.suggestion.is_empty())
        .map(|extra| (extra.key, extra.suggestion));
    let extras = kind
        .main_setting()
        .map(|key| (key, url))
        .into_iter()
        .chain(suggested)
        .map(|(key, text)| (key.into(), Template::ours(text)))
        .collect();
    let name = Some(kind.name().into()).filter(|_| url.is_empty() || !kind.may_lack_url());
    let url = Template::ours(if url.is_empty() || kind.may_lack_url() { kind.suggested_url() } else { url });
    let plain = Definition::new(Connection::Remote(Remote { url, ..Remote::default() }), &places.project);
    Some((name, Definition { kind, extras, ..plain }))
}

fn from_config(text: &str, places: &Places) -> Result<Vec<(Option<String>, Definition)>, String> {
    if let Some(entry) = Node::from_json(text).ok().filter(looks_like_entry) {
        let (project, inputs) = (&places.project, reader::inputs(&entry));
        let reader = Reader {
            host: &COMMON,
            folder: project,
            project,
            home: &places.home,
            runs_in_project: false,
            inputs: &inputs,
        };
        let definition = reader.definition(&entry).map_err(|mistake| format!("In the snippet, {}", mistake.what))?;
        return Ok(vec![(entry.text_of("name").map(String::from), definition)]);
    }
    let source = File { path: &places.project.join("snippet"), text, host: None, places }
        .read()
        .map_err(|broken| broken.what)?;
    source
        .entries
        .into_iter()
        .map(|entry| Ok((Some(entry.name), entry.definition.map_err(|broken| broken.what)?)))
        .collect()
}

fn from_command_line(text: &str, places: &Places) -> Result<(Option<String>, Definition), String> {
    let whole = http_url(text).filter(|_| !text.contains(char::is_whitespace)).map(|_| vec![text.to_owned()]);
    let words = whole.or_else(|| shlex::split(&text.replace("\\\n", ""))).ok_or("Its quotes do not match")?;
    let template = |word: &str| Template::parse(word, Syntax::Shell);
    let pair = |text: &str, separator| {
        text.split_once(separator).map(|(name, value)| (name.trim().to_owned(), template(value.trim_start())))
    };
    let (mut name, mut env, mut headers, mut sse) = (None, Vec::new(), Vec::new(), false);
    let mut rest = &words[..];
    // `claude mcp add [flags] NAME [flags] [--] COMMAND…`, and the like for other hosts.
    if let [_, mcp, add, after @ ..] = rest
        && (mcp.as_str(), add.as_str()) == ("mcp", "add")
    {
        rest = after;
        while let [word, after @ ..] = rest {
            match (word.as_str(), after.first()) {
                ("--" | "--url", _) => {}
                (flag, Some(value)) if flag.starts_with('-') => {
                    env.extend(pair(value, '=').filter(|_| matches!(flag, "-e" | "--env")));
                    headers.extend(pair(value, ':').filter(|_| matches!(flag, "-H" | "--header")));
                    sse |= value == "sse";
                    rest = &after[1..];
                    continue;
                }
                _ if name.is_none() => name = Some(word.clone()),
                _ => break,
            }
            rest = after;
            if word == "--" {
                break;
            }
        }
    }
    let is_assignment = |word: &&String| {
        word.split_once('=')
            .is_some_and(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
    };
    let (assignments, rest) = rest.split_at(rest.iter().take_while(is_assignment).count());
    env.extend(assignments.iter().filter_map(|word| pair(word, '=')));
    let (first, args) = rest.split_first().ok_or("It holds no command")?;
    let connection = if http_url(first).is_some() {
        headers.extend(
            args.windows(2).filter(|two| matches!(&*two[0], "-H" | "--header")).filter_map(|two| pair(&two[1], ':')),
        );
        Connection::Remote(Remote { url: template(first), headers, sse, ..Remote::default() })
    } else if let Some(operator) = args.iter().find(|word| matches!(word.as_str(), "&&" | "||" | "|" | ";" | ">" | "<"))
    {
        return Err(format!("No shell runs the command, so {operator} would not work; use sh -c '…'"));
    } else {
        let in_home =
            |word: &String| template(&word.strip_prefix("~/").map_or(word.clone(), |rest| format!("${{HOME}}/{rest}")));
        Connection::Stdio(Stdio {
            command: template(first),
            args: args.iter().map(in_home).collect(),
            env,
            ..Stdio::default()
        })
    };
    Ok((name, Definition::new(connection, &places.project)))
}
