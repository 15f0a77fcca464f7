//! One call, to be taken elsewhere: as our own command, as `curl` or as JSON. Credentials become shell variables.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::catalog::{Sort, Tool};
use crate::config::{Connection, Definition, Kind, Part, Template, Variables, variable_name};
use crate::history::{Target, Whence, Withholding};
use crate::json;
use crate::mcp::{Post, envelope};
use crate::monitor::Monitor;
use crate::source::Source;
use crate::text;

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

/// Spells texts for one script, with a variable for each credential in them.
struct Script {
    secrets: Secrets,
    variables: Variables,
    /// Those in JSON. Inside `$(…)` or a pipe, a missing one would end only a subshell.
    guarded: BTreeSet<String>,
}

impl Script {
    fn new(server: &str, secrets: Secrets) -> Script {
        Script { secrets, variables: Variables::of(server), guarded: BTreeSet::new() }
    }

    /// The arguments on one line, with a stand-in for each credential.
    fn arguments(&mut self, arguments: &Withholding) -> String {
        // Digits pass for a string and for a number.
        let mut stand_ins = std::collections::HashMap::new();
        let mut stand_in = |holder: String| {
            let next = (7_193_846_502_817_300 + stand_ins.len() as u64).to_string();
            let stand_in = stand_ins.entry(holder.clone()).or_insert(next);
            self.secrets.add(&holder, stand_in);
            Some(stand_in.clone())
        };
        // With a space in it, a path is never taken for the name of a variable.
        let (json, _) = arguments.restored(|withheld| {
            withheld.made_with(|setting| stand_in(setting.into())).or_else(|| stand_in(format!("{} ", withheld.path)))
        });
        json::compact(json.as_bytes())
    }

    /// A line break at the end is left out. With it, a short credential can be told in a header's line.
    fn spell(&mut self, text: &str, is_json: bool) -> String {
        let piece = |piece| match piece {
            Piece::Text("\n") => String::new(),
            Piece::Text(text) => quoted(text.strip_suffix('\n').unwrap_or(text)),
            Piece::Secret { name, value } => {
                let variable = self.variables.holding(name, value);
                self.guarded.extend(is_json.then(|| expansion(&variable)));
                if is_json { in_json(&variable) } else { expansion(&variable) }
            }
        };
        self.secrets.pieces(&if is_json { text::visible(text) } else { text.into() }).into_iter().map(piece).collect()
    }

    fn finish(self, commands: &str) -> String {
        if self.guarded.is_empty() {
            commands.into()
        } else {
            format!(": {} &&\n{commands}", Vec::from_iter(self.guarded).join(" "))
        }
    }
}

/// `program` with `flag` and `input` as its last arguments, or if that is too long, with `input` on stdin.
fn given(program: &str, (flag, from_stdin): (&str, &str), input: &str, rest: &str) -> String {
    match input.len() {
        ..LONGEST_ARGUMENT => format!("{program} {flag} {input}{rest}"),
        _ => format!("printf %s {input} | {program} {from_stdin}{rest}"),
    }
}

pub fn server_flags(target: &Target, here: &Path) -> Vec<String> {
    let mut words: Vec<_> = target.protocol.iter().map(|revision| format!("--protocol {}", quoted(revision))).collect();
    let flag =
        |flag: &str, value: &str| format!("{flag}{}{}", if value.starts_with('-') { "=" } else { " " }, quoted(value));
    match (&target.whence, target.typed().map(|definition| definition.rebased(here))) {
        (Whence::File { is_users: true, name, .. }, _) => words.push(flag("-s", name)),
        (Whence::File { path, name, .. }, _) => words.extend([flag("-c", path), flag("-s", name)]),
        (_, None) => words.push(format!("--demo {}", flag("-s", &target.name))),
        (_, Some(definition)) => {
            words.extend((definition.default_name() != target.name).then(|| flag("--name", &target.name)));
            words.extend((definition.kind != Kind::Mcp).then(|| format!("--kind {}", definition.kind)));
            words.extend(
                definition.extras.iter().map(|(key, value)| format!("--set {}", word(&format!("{key}="), value))),
            );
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
                    words.extend((!remote.url.is_empty()).then(|| format!("--url {}", word("", &remote.url))));
                    words.extend(
                        remote.headers.iter().map(|(name, value)| format!("-H {}", word(&format!("{name}: "), value))),
                    );
                    words.extend(
                        remote
                            .query
                            .iter()
                            .map(|(name, value)| format!("--set {}", word(&format!("query.{name}="), value))),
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
    let (sort, tool) = Sort::of(tool);
    let tool = if tool.starts_with('-') { format!("{}/{tool}", target.name) } else { tool.into() };
    let program =
        format!("mcp-loupe {} {}", if sort == Sort::Tool { "call" } else { sort.listing()[0] }, quoted(&tool));
    let rest = format!("{} {}", if force { " --force" } else { "" }, server_flags(target, here).join(" "));
    let mut script = Script::new(&target.name, Secrets::default());
    for part in target.typed().iter().flat_map(Definition::placeholders) {
        script.variables.named_after(&if let Part::Input(name) = part { name } else { continue }, "");
    }
    let command = match script.arguments(arguments) {
        none if none == "{}" => program + &rest,
        json => given(&program, ("--args", "--args -"), &script.spell(&json, true), &rest),
    };
    script.finish(&command)
}

pub fn json(tool: &str, arguments: &Withholding) -> String {
    let (sort, id) = Sort::of(tool);
    let request = |asking: crate::catalog::Asking| {
        envelope().raw("id", "1").text("method", asking.method).raw("params", &asking.params.finish())
    };
    json::pretty(sort.asking(id, &arguments.json).map(request).unwrap_or_default().finish().as_bytes())
}

/// A script that needs nothing from us: it opens its own session where the server wants one.
pub fn curl(source: &dyn Source, tool: &Tool, arguments: &Withholding, monitor: &Monitor) -> Result<String, String> {
    // A source may fill its variables only for a request, and their credentials are known from then on.
    let _ = source.preview(tool.source(), &arguments.json);
    let mut script = Script::new(&tool.server, Secrets::clone(&monitor.secrets()));
    let recipe = source.recipe(tool.source(), &script.arguments(arguments))?;
    let (mut steps, mut more) = (Vec::new(), Vec::new());
    if let Some((exchange, field)) = &recipe.token {
        let field: String =
            field.chars().map(|c| if c.is_ascii_alphanumeric() || "_-".contains(c) { c } else { '.' }).collect();
        let getting = request(exchange, &mut script).text("", &[]);
        steps.push(format!(r#"token=$({getting} | sed -n 's/.*"{field}" *: *"\([^"]*\)".*/\1/p')"#));
        more.push(r#"-H "authorization: Bearer $token""#);
    }
    if let Some([initialize, initialized]) = &recipe.session {
        let opening = request(initialize, &mut script).text(" -o /dev/null -w '%header{mcp-session-id}'", &more);
        more.push(r#"-H "mcp-session-id: $session""#);
        steps.extend([format!("session=$({opening})"), request(initialized, &mut script).text(" -o /dev/null", &more)]);
    }
    steps.push(request(&recipe.call, &mut script).text("", &more));
    Ok(script.finish(&steps.join(" &&\n")))
}

/// One run of curl, with all its words quoted.
struct Curl {
    url: String,
    options: Vec<String>,
    body: Option<String>,
}

impl Curl {
    fn text(&self, flags: &str, more: &[&str]) -> String {
        let options = self.options.iter().map(String::as_str).chain(more.iter().copied());
        let program = format!(
            "curl -gsS{flags} {}{} \\\n ",
            self.url,
            options.map(|option| format!(" \\\n  {option}")).collect::<String>()
        );
        self.body.as_ref().map_or_else(
            || program.trim_end_matches([' ', '\n', '\\']).into(),
            |body| given(&program, ("--data-raw", "--data-binary @-"), body, ""),
        )
    }
}

fn request(Post { method, address, body }: &Post, script: &mut Script) -> Curl {
    // curl encodes these parts itself, so that a variable can hold the plain value.
    let (mut url, mut options) = (address.url.clone(), Vec::new());
    match (method.as_str(), body) {
        ("POST", Some(_)) | ("GET", None) => {}
        ("HEAD", _) => options.push("--head".into()),
        (other, _) => options.push(format!("-X {other}")),
    }
    if !url.username().is_empty() || url.password().is_some() {
        let user = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        options.push(format!("-u {}", script.spell(&percent_decode_str(&user).decode_utf8_lossy(), false)));
        let _ = url.set_username("").and(url.set_password(None));
    }
    if !script.secrets.find(url.query().unwrap_or_default().as_bytes()).is_empty() {
        for (name, value) in url.query_pairs() {
            let name: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
            options.push(format!("--url-query {}", script.spell(&format!("{name}={value}"), false)));
        }
        url.set_query(None);
    }
    options.extend(address.ca_file.iter().map(|file| format!("--cacert {}", quoted(&file.to_string_lossy()))));
    for (name, value) in &address.headers {
        // To curl, `name:` means that there is no such header.
        let line = if value.is_empty() { format!("{name};") } else { format!("{name}: {value}\n") };
        options.push(format!("-H {}", script.spell(&line, false)));
    }
    // A line break at the end is dropped from what is not JSON, so one is added.
    let spelled = |body: &String| match json::check(body) {
        _ if body.is_empty() => quoted(""),
        Ok(_) => script.spell(body, true),
        Err(_) => script.spell(&format!("{body}\n"), false),
    };
    let body = body.as_ref().map(spelled);
    Curl { url: script.spell(url.as_str(), false), options, body }
}
