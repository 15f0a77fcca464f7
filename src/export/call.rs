//! One call, to be taken elsewhere: as our own command, as `curl` or as JSON. Credentials become shell variables.

use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::catalog::Tool;
use crate::config::{Connection, Part, Template, variable_for, variable_name};
use crate::history::{Target, Whence, Withholding};
use crate::json::{self, ObjectWriter};
use crate::mcp::envelope;
use crate::source::Source;
use crate::text;
use crate::transport::Pairs;
use crate::wire::{Piece, Secrets};

/// Linux takes 128 KiB in one argument. A shell's own `printf` has no limit.
const LONGEST_ARGUMENT: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Command,
    Curl,
    Json,
}

/// One word for a POSIX shell, in which nothing is expanded.
fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@%+:,./_-".contains(c) || c == '=';
    let needs_none = !text.is_empty() && !text.starts_with('=') && text.chars().all(is_plain);
    if needs_none { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The command stops if the variable is not set, and does not send an empty credential.
fn expansion(variable: &str) -> String {
    format!("\"${{{variable}:?}}\"")
}

fn word(before: &str, template: &Template) -> String {
    let whole: Template = Template::literal(before).parts().iter().chain(template.parts()).cloned().collect();
    let part = |part: &Part| match part {
        Part::Text(text) => quoted(text),
        Part::Variable { name, .. } | Part::Input(name) | Part::File(name) => expansion(&variable_name(name)),
    };
    if whole.parts().is_empty() { quoted("") } else { whole.parts().iter().map(part).collect() }
}

/// The variable's value as it must stand inside a JSON string.
fn in_json(variable: &str) -> String {
    format!(r#""$(printf %s {} | sed 's/[\\"]/\\&/g')""#, expansion(variable))
}

/// Stops a script whose body needs a variable that is not set. Inside `$(…)` or a pipe, that would end only a subshell.
fn guard(secrets: &Secrets, body: &str) -> String {
    let variable = |(span, name): (std::ops::Range<usize>, &str)| expansion(&variable_for(name, &body[span]));
    let needed: std::collections::BTreeSet<_> = secrets.find(body.as_bytes()).into_iter().map(variable).collect();
    if needed.is_empty() { String::new() } else { format!(": {} &&\n", Vec::from_iter(needed).join(" ")) }
}

fn spelled(pieces: Vec<Piece>, expand: fn(&str) -> String) -> String {
    let piece = |piece| match piece {
        Piece::Text("") => String::new(),
        Piece::Text(text) => quoted(text),
        Piece::Secret { name, value } => expand(&variable_for(name, value)),
    };
    pieces.into_iter().map(piece).collect()
}

/// The arguments on one line, with a stand-in for each withheld value, which `secrets` then knows by its variable.
fn with_stand_ins(arguments: &Withholding, secrets: &mut Secrets) -> String {
    // Digits pass for a string and for a number.
    let mut stand_ins = 7_193_846_502_817_300u64..;
    let (json, _) = arguments.restored(|withheld| {
        let stand_in = stand_ins.next()?.to_string();
        secrets.add(&variable_name(withheld.setting.as_ref().unwrap_or(&withheld.path)), &stand_in);
        Some(stand_in)
    });
    json::compact(json.as_bytes())
}

/// `program` with `flag` and `input` as its last arguments, or if that is too long, with `input` on stdin.
fn given(program: &str, (flag, from_stdin): (&str, &str), input: &str, rest: &str) -> String {
    match input.len() {
        ..LONGEST_ARGUMENT => format!("{program} {flag} {input}{rest}"),
        _ => format!("printf %s {input} | {program} {from_stdin}{rest}"),
    }
}

fn server_flags(target: &Target, here: &Path) -> Vec<String> {
    let mut words: Vec<_> = target.protocol.iter().map(|revision| format!("--protocol {}", quoted(revision))).collect();
    let flag =
        |flag: &str, value: &str| format!("{flag}{}{}", if value.starts_with('-') { "=" } else { " " }, quoted(value));
    match (&target.whence, target.typed().map(|definition| definition.rebased(here))) {
        (Whence::File { is_users: true, name, .. }, _) => words.push(flag("-s", name)),
        (Whence::File { path, name, .. }, _) => words.extend([flag("-c", path), flag("-s", name)]),
        (_, None) => words.push(format!("--demo {}", flag("-s", &target.name))),
        (_, Some(definition)) => {
            words.extend((definition.default_name() != target.name).then(|| flag("--name", &target.name)));
            match &definition.connection {
                Connection::Stdio(stdio) => {
                    let elsewhere = (Path::new(&target.folder) != here).then(|| Template::literal(&target.folder));
                    words.extend(stdio.cwd.clone().or(elsewhere).map(|cwd| format!("--cwd {}", word("", &cwd))));
                    words.extend(
                        stdio.env.iter().map(|(name, value)| format!("-e {}", word(&format!("{name}="), value))),
                    );
                    words.push("--".into());
                    words.extend([&stdio.command].into_iter().chain(&stdio.args).map(|part| word("", part)));
                }
                Connection::Remote(remote) => {
                    words.push(format!("--url {}", word("", &remote.url)));
                    words.extend(
                        remote.headers.iter().map(|(name, value)| format!("-H {}", word(&format!("{name}: "), value))),
                    );
                    words.extend(remote.ca_file.iter().map(|file| format!("--ca-file {}", word("", file))));
                }
            }
        }
    }
    words
}

/// `here` is the folder in which it will be run. `force` is for arguments that the schema refuses.
pub fn command(target: &Target, tool: &str, arguments: &Withholding, force: bool, here: &Path) -> String {
    let tool = if tool.starts_with('-') { format!("{}/{tool}", target.name) } else { tool.into() };
    let program = format!("mcp-loupe call {}", quoted(&tool));
    let rest = format!("{} {}", if force { " --force" } else { "" }, server_flags(target, here).join(" "));
    let mut secrets = Secrets::default();
    match with_stand_ins(arguments, &mut secrets) {
        none if none == "{}" => program + &rest,
        json => {
            given(&program, ("--args", "--args -"), &spelled(secrets.pieces(&text::visible(&json)), in_json), &rest)
        }
    }
}

pub fn json(tool: &str, arguments: &Withholding) -> String {
    let params = ObjectWriter::default().text("name", tool).raw("arguments", &arguments.json).finish();
    json::pretty(envelope().raw("id", "1").text("method", "tools/call").raw("params", &params).finish().as_bytes())
}

/// A script that needs nothing from us: it opens its own session where the server wants one.
pub fn curl(source: &dyn Source, tool: &Tool, arguments: &Withholding, secrets: &Secrets) -> Result<String, String> {
    let mut secrets = secrets.clone();
    let recipe = source.recipe(tool.source(), &with_stand_ins(arguments, &mut secrets))?;
    let word_with = |text: &str, expand| spelled(secrets.pieces(text), expand);
    let word = |text: &str| word_with(text, expansion);

    // curl encodes these parts itself, so that a variable can hold the plain value.
    let (mut url, mut options) = (recipe.address.url, Vec::new());
    if !url.username().is_empty() || url.password().is_some() {
        let user = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        options.push(format!("-u {}", word(&percent_decode_str(&user).decode_utf8_lossy())));
        let _ = url.set_username("").and(url.set_password(None));
    }
    if !secrets.find(url.query().unwrap_or_default().as_bytes()).is_empty() {
        let name = |name: &str| url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>();
        options.extend(
            url.query_pairs().map(|(key, value)| format!("--url-query {}", word(&format!("{}={value}", name(&key))))),
        );
        url.set_query(None);
    }
    options.extend(recipe.address.ca_file.map(|file| format!("--cacert {}", quoted(&file.to_string_lossy()))));

    let request = |(headers, body): &(Pairs, String), flags: &str, more: Option<&str>| {
        let header = |(name, value): &(String, String)| {
            // A short credential is known only in a whole line, and curl takes `name:` to mean no such header.
            let line = if value.is_empty() { format!("{name};") } else { format!("{name}: {value}\n") };
            let mut pieces = secrets.pieces(&line);
            if let Some(Piece::Text(last)) = pieces.last_mut() {
                *last = last.trim_end_matches('\n');
            }
            format!("-H {}", spelled(pieces, expansion))
        };
        let lines = options.iter().cloned().chain(headers.iter().map(header)).chain(more.map(String::from));
        let program = format!(
            "curl -gsS{flags} {}{} \\\n ",
            word(url.as_str()),
            lines.map(|line| format!(" \\\n  {line}")).collect::<String>()
        );
        given(&program, ("--data-raw", "--data-binary @-"), &word_with(&text::visible(body), in_json), "")
    };
    Ok(guard(&secrets, &recipe.call.1) + &match &recipe.opening {
        None => request(&recipe.call, "", None),
        Some([initialize, initialized]) => {
            let session = Some(r#"-H "mcp-session-id: $session""#);
            let opening = request(initialize, " -o /dev/null -w '%header{mcp-session-id}'", None);
            let (ready, call) = (request(initialized, " -o /dev/null", session), request(&recipe.call, "", session));
            format!("session=$({opening}) &&\n{ready} &&\n{call}")
        }
    })
}
