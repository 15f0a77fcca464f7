//! One reader for a server's entry, whoever wrote it. The hosts' spellings do not conflict, so all are accepted.

use std::path::Path;
use std::time::Duration;

use reqwest::header::HeaderName;

use super::definition::Named;
use super::hosts::{Host, OURS};
use super::node::{Mistake, Node, Value, suggestion};
use super::template::Syntax;
use super::{Connection, Definition, Extra, Input, Kind, Part, Remote, Shape, Stdio, Template, Tuning};

const STDIO_KEYS: [&str; 5] = ["command", "args", "env", "cwd", "env_file"];
const REMOTE_KEYS: [&str; 4] = ["url", "headers", "query", "ca_file"];
const SHARED_KEYS: [&str; 8] =
    ["kind", "log_level", "transport", "description", "protocol", "timeout", "connect_timeout", "disabled"];
/// Other hosts' keys, for a mistake's suggestion.
const RENAMED_KEYS: [(&str, &str); 5] =
    [("type", "transport"), ("enabled", "disabled"), ("environment", "env"), ("serverUrl", "url"), ("httpUrl", "url")];

pub struct Reader<'a> {
    pub host: &'a Host,
    /// The folder that holds the file.
    pub folder: &'a Path,
    pub project: &'a Path,
    pub home: &'a Path,
    /// A server without `cwd` runs in `project`.
    pub runs_in_project: bool,
    pub inputs: &'a [Input],
}

impl Reader<'_> {
    fn is_ours(&self) -> bool {
        self.host.name == OURS.name
    }

    pub fn definition(&self, entry: &Node) -> Result<Definition, Mistake> {
        if !entry.is_map() {
            return Err(entry.mistake("it must be a table of settings", "Give it a command or a url."));
        }
        let holder = entry.get("transport").filter(|nested| nested.is_map()).unwrap_or(entry);
        let stated = entry.text_of("kind").filter(|_| self.is_ours()).and_then(|name| name.parse::<Kind>().ok());
        if let Some(key) = REMOTE_KEYS.into_iter().find(|key| stated == Some(Kind::Custom) && entry.get(key).is_some())
        {
            return Err(entry.mistake(format!("{key} belongs in a tool's handler, and not with its folder"), ""));
        }
        if let Some(key) =
            stated.and_then(Kind::main_setting).filter(|key| entry.text_of(key).is_none_or(str::is_empty))
        {
            return Err(entry.mistake(format!("it has no {key}"), ""));
        }
        let connection = match stated.filter(|kind| kind.may_lack_url() && entry.any(&["url", "command"]).is_none()) {
            Some(_) => Connection::Remote(self.remote(holder, None, false)?),
            None => self.connection(entry, holder)?,
        };
        let kind = self.kind(entry, &connection)?;
        let possible =
            if self.is_ours() { kind.extras(matches!(connection, Connection::Remote(_))) } else { Vec::new() };
        let is_known = |key: &str| is_our_key(key, &connection) || possible.iter().any(|extra| extra.key == key);
        if let Some((key, value)) = entry.members().iter().find(|(key, _)| self.is_ours() && !is_known(key)) {
            return Err(unknown_key(key, value, &possible));
        }
        if let Some(flag) = entry.get("disabled").filter(|_| entry.flag("disabled").is_none()) {
            return Err(flag.mistake("disabled must be true or false", ""));
        }
        Ok(Definition {
            kind,
            extras: possible.iter().map(|extra| self.extra(entry, extra)).collect::<Result<Vec<_>, _>>()?.concat(),
            description: entry.text_of("description").filter(|text| !text.is_empty()).map(String::from),
            tuning: self.tuning(entry)?,
            disabled: is_switched_off(entry),
            inputs: self.inputs.to_vec(),
            ..Definition::new(connection, if self.host.paths_from_file { self.folder } else { self.project })
        })
    }

    fn kind(&self, entry: &Node, connection: &Connection) -> Result<Kind, Mistake> {
        let is_http = matches!(connection, Connection::Remote(Remote { sse: false, .. }));
        let Some(stated) = entry.get("kind").filter(|_| self.is_ours()) else {
            return Ok(if is_http { self.host.http_kind } else { Kind::Mcp });
        };
        let name = stated.scalar().unwrap_or_default();
        let kind: Kind = name.parse().map_err(|known| {
            stated.mistake(format!("there is no kind {name}: {known}"), suggestion(name, &Kind::other_than_mcp()))
        })?;
        if kind.needs_url() && !is_http {
            Err(stated.mistake(format!("a {kind} server needs a url, and plain HTTP"), ""))
        } else {
            Ok(kind)
        }
    }

    fn extra(&self, entry: &Node, extra: &Extra) -> Result<Named, Mistake> {
        let (key, Some(node)) = (extra.key, entry.get(extra.key)) else { return Ok(Vec::new()) };
        let value = match extra.shape {
            Shape::Table(known) => {
                if let Some((name, value)) =
                    node.members().iter().find(|(name, _)| !known.is_empty() && !known.contains(&name.as_str()))
                {
                    return Err(value.mistake(format!("{key} has no setting {name}"), suggestion(name, known)));
                }
                if let Some(grant) = node.get("grant").filter(|grant| {
                    key == "oauth" && !matches!(grant.text(), Some("authorization_code" | "client_credentials"))
                }) {
                    return Err(grant.mistake("grant must be authorization_code or client_credentials", ""));
                }
                return Ok(self
                    .named(entry, &[key])?
                    .into_iter()
                    .map(|(name, value)| (format!("{key}.{name}"), value))
                    .collect());
            }
            Shape::Switch => Template::literal(
                &entry.flag(key).ok_or_else(|| node.mistake(format!("{key} must be true or false"), ""))?.to_string(),
            ),
            Shape::Choice(choices) if !choices.contains(&node.text().unwrap_or_default()) => {
                return Err(node.mistake(format!("{key} must be {}", choices.join(" or ")), ""));
            }
            Shape::Text | Shape::Choice(_) => self.template(node, key, self.host.syntax)?,
        };
        Ok(vec![(key.into(), value)])
    }

    fn connection(&self, entry: &Node, holder: &Node) -> Result<Connection, Mistake> {
        let stated = holder.any(&["type", "transport", "transportType"]);
        let kind = stated.and_then(Node::text).unwrap_or_default().to_lowercase().replace(['-', '_', ' '], "");
        let (command, url) = (holder.get("command"), holder.any(&["httpUrl", "url", "serverUrl"]));
        let url = url.filter(|url| url.text() != Some(""));
        match (kind.as_str(), command.filter(|command| command.text() != Some("")), url) {
            ("", Some(_), Some(url)) => Err(url.mistake("it has both a command and a url", "Keep one of them.")),
            ("" | "stdio" | "local", Some(command), _) => self.stdio(holder, command).map(Connection::Stdio),
            ("" | "http" | "streamablehttp" | "remote" | "sse", _, Some(url)) => {
                self.remote(holder, Some(url), kind == "sse" && holder.get("httpUrl").is_none()).map(Connection::Remote)
            }
            ("" | "stdio" | "local" | "http" | "streamablehttp" | "remote" | "sse", ..) => {
                let misspelt = entry.members().iter().find(|(key, _)| {
                    self.is_ours()
                        && ![&STDIO_KEYS[..], &REMOTE_KEYS, &SHARED_KEYS].concat().contains(&key.as_str())
                        && Kind::having(key).is_empty()
                });
                Err(match (misspelt, entry.get("settings")) {
                    (Some((key, value)), _) => unknown_key(key, value, &[]),
                    _ if self.is_ours() && entry.get("kind").is_some() => entry.mistake("it has no url", ""),
                    (_, Some(_)) => entry.mistake(
                        "an extension supplies it, so the file does not say how to start it",
                        "Add it by its command.",
                    ),
                    _ if matches!(&*kind, "stdio" | "local") => entry.mistake("it has no command", ""),
                    _ => entry
                        .mistake(if kind.is_empty() { "it has no command and no url" } else { "it has no url" }, ""),
                })
            }
            _ => Err(stated.unwrap_or(entry).mistake(
                format!("the transport {kind} is not supported"),
                suggestion(&kind, &["stdio", "http", "sse"]),
            )),
        }
    }

    fn template(&self, node: &Node, name: &str, syntax: Syntax) -> Result<Template, Mistake> {
        let text = node.scalar().ok_or_else(|| node.mistake(format!("{name} must be text"), ""))?;
        if text.contains('\0') {
            return Err(node.mistake(format!("{name} holds a NUL character"), ""));
        }
        let of_an_editor = ["${config:", "${command:", "${workspaceFolder:"].iter().find_map(|start| text.find(start));
        if let Some(at) = of_an_editor.filter(|_| syntax == Syntax::Braces) {
            let variable = text[at..].split_inclusive('}').next().unwrap_or_default();
            return Err(node.mistake(format!("{name} uses {variable}, which only its editor can fill"), ""));
        }
        let predefined = |part: &Part| {
            let folder = match part {
                Part::Variable { name, .. } if name == "workspaceFolder" || name == "workspaceRoot" => self.project,
                Part::Variable { name, .. } if name == "workspaceFolderBasename" => {
                    Path::new(self.project.file_name().unwrap_or_default())
                }
                Part::Variable { name, .. } if name == "userHome" => self.home,
                Part::Variable { name, .. } if name == "pathSeparator" => Path::new("/"),
                Part::File(path) if !path.starts_with('~') => {
                    return Part::File(self.folder.join(path).to_string_lossy().into());
                }
                _ => return part.clone(),
            };
            Part::Text(folder.to_string_lossy().into())
        };
        Ok(match syntax {
            Syntax::Literal | Syntax::Ours => Template::parse(text, syntax),
            _ => Template::parse(&text.replace("${/}", "/"), syntax).map(predefined),
        })
    }

    fn optional(&self, holder: &Node, keys: &[&str]) -> Result<Option<Template>, Mistake> {
        holder
            .any(keys)
            .filter(|node| node.text() != Some(""))
            .map(|node| self.template(node, keys[0], self.host.syntax))
            .transpose()
    }

    fn named(&self, holder: &Node, keys: &[&str]) -> Result<Named, Mistake> {
        let Some(map) = holder.any(keys) else { return Ok(Vec::new()) };
        let is_empty_list = map.is_list() && map.items().is_empty();
        if !map.is_map() && !is_empty_list {
            return Err(map.mistake(
                format!("{} must map names to values", keys[0]),
                format!("For example: {} = {{ NAME = \"value\" }}", keys[0]),
            ));
        }
        let mut named = Named::new();
        for (name, value) in map.members() {
            let is_valid = if keys[0] == "headers" {
                HeaderName::try_from(name).is_ok()
            } else {
                !name.is_empty() && !name.contains(['=', '\0'])
            };
            if !is_valid {
                return Err(value.mistake(format!("{name:?} is not a valid name in {}", keys[0]), ""));
            }
            named.retain(|(earlier, _)| earlier != name);
            if !matches!(value.value, Value::Null) {
                named.push((name.clone(), self.template(value, name, self.host.syntax)?));
            }
        }
        Ok(named)
    }

    fn stdio(&self, holder: &Node, command: &Node) -> Result<Stdio, Mistake> {
        // Older Zed files nest the command with its arguments.
        let (holder, command) = command.get("path").map_or((holder, command), |path| (command, path));
        let args = holder.get("args");
        if let Some(args) = args.filter(|args| !args.is_list()) {
            return Err(args.mistake("args must be a list", r#"For example: args = ["--port", "8000"]"#));
        }
        let program = if command.is_list() { command.items() } else { std::slice::from_ref(command) };
        let words: Vec<_> = program.iter().chain(args.map_or(&[][..], Node::items)).collect();
        let mut env = self.named(holder, &["env", "environment"])?;
        let passed = holder.items_of("env_vars").iter().filter_map(|item| item.text().or(item.text_of("name")));
        env.extend(passed.map(|name| (name.to_owned(), passed_through(name))));
        // This bridge fills `${NAME}` in its own arguments, from its own environment.
        let is_bridge =
            !self.is_ours() && words.iter().any(|word| word.text().is_some_and(|word| word.starts_with("mcp-remote")));
        let for_bridge = |part: &Part| match part {
            Part::Variable { name, default: None } if is_bridge && env.iter().any(|(set, _)| set == name) => {
                Part::Text(part.to_string())
            }
            _ => part.clone(),
        };
        let words = words
            .into_iter()
            .map(|word| Ok(self.template(word, "each word of the command", self.host.syntax)?.map(for_bridge)));
        let mut args = words.collect::<Result<Vec<_>, Mistake>>()?;
        if args.is_empty() {
            return Err(command.mistake("the command is empty", ""));
        }
        let usual_folder = self.runs_in_project.then(|| Template::literal(&self.project.to_string_lossy()));
        let (cwd, env_file) =
            (self.optional(holder, &["cwd"])?.or(usual_folder), self.optional(holder, &["env_file", "envFile"])?);
        Ok(Stdio { command: args.remove(0), args, env, cwd, env_file })
    }

    fn remote(&self, holder: &Node, address: Option<&Node>, sse: bool) -> Result<Remote, Mistake> {
        let url =
            address.map(|address| self.template(address, "url", self.host.syntax)).transpose()?.unwrap_or_default();
        if let Some(address) =
            address.filter(|_| url.as_literal().is_some_and(|url| super::resolve::http_url(url).is_none()))
        {
            return Err(
                address.mistake("the url is not an http or https address", "For example: http://localhost:8000/mcp")
            );
        }
        let mut headers = self.named(holder, &["headers", "http_headers"])?;
        let from_variables = holder.get("env_http_headers").map_or(&[][..], Node::members);
        headers.extend(from_variables.iter().filter_map(|(name, variable)| {
            Some((name.clone(), [Part::variable(variable.text()?)].into_iter().collect()))
        }));
        let bearer =
            holder.text_of("bearer_token_env_var").map(|name| [Part::Text("Bearer ".into()), Part::variable(name)]);
        headers.extend(bearer.map(|parts| ("Authorization".into(), parts.into_iter().collect())));
        Ok(Remote {
            url,
            headers,
            query: self.named(holder, &["query"])?,
            ca_file: self.optional(holder, &["ca_file"])?,
            sse,
        })
    }

    fn tuning(&self, entry: &Node) -> Result<Tuning, Mistake> {
        let time = |key: &str, unit: Option<f64>| -> Result<Option<Duration>, Mistake> {
            let Some((node, unit)) = entry.get(key).zip(unit) else { return Ok(None) };
            let number = node.scalar().and_then(|number| number.replace('_', "").parse::<f64>().ok());
            match Tuning::seconds(&(number.unwrap_or(0.0) * unit).to_string()) {
                Err(why) if self.is_ours() => {
                    Err(node.mistake(format!("{key}: {why}"), format!("For example: {key} = 30")))
                }
                outcome => Ok(outcome.ok()),
            }
        };
        let revision = |node: &Node| {
            node.scalar().unwrap_or_default().parse().map_err(|known| node.mistake(format!("protocol: {known}"), ""))
        };
        let level = |node: &Node| {
            Tuning::log_level(node.scalar().unwrap_or_default())
                .map_err(|known| node.mistake(format!("log_level: {known}"), ""))
        };
        Ok(Tuning {
            log_level: entry.get("log_level").filter(|_| self.is_ours()).map(level).transpose()?,
            protocol: entry.get("protocol").filter(|_| self.is_ours()).map(revision).transpose()?,
            timeout: time("timeout", self.host.timeout_unit)?.or(time("tool_timeout_sec", Some(1.0))?),
            connect_timeout: time("connect_timeout", Some(1.0))?
                .or(time("startup_timeout_sec", Some(1.0))?)
                .or(time("startup_timeout_ms", Some(0.001))?),
        })
    }
}

/// `NAME = "${NAME:-}"`, which hands a variable on if it is set.
pub fn passed_through(name: &str) -> Template {
    [Part::Variable { name: name.into(), default: Some(String::new()) }].into_iter().collect()
}

pub fn is_switched_off(entry: &Node) -> bool {
    entry.flag("disabled") == Some(true) || entry.flag("enabled") == Some(false)
}

fn is_our_key(key: &str, connection: &Connection) -> bool {
    SHARED_KEYS.contains(&key)
        || if matches!(connection, Connection::Stdio(_)) {
            STDIO_KEYS.contains(&key)
        } else {
            REMOTE_KEYS.contains(&key)
        }
}

fn unknown_key(key: &str, value: &Node, possible: &[Extra]) -> Mistake {
    let possible: Vec<_> = possible.iter().map(|extra| extra.key).collect();
    match RENAMED_KEYS.iter().find(|(theirs, _)| *theirs == key) {
        _ if STDIO_KEYS.contains(&key) => {
            value.mistake(format!("{key} belongs with a command, not a url"), "Remove it.")
        }
        _ if REMOTE_KEYS.contains(&key) => {
            value.mistake(format!("{key} belongs with a url, not a command"), "Remove it.")
        }
        _ if Kind::having(key).contains(&"mcp") && !possible.contains(&"api_key") => {
            value.mistake(format!("{key} belongs with a url, not a command"), "Remove it.")
        }
        _ if !Kind::having(key).is_empty() => value.mistake(
            format!("{key} is a setting of another kind of server"),
            format!("Set kind to {}.", Kind::having(key).join(" or ")),
        ),
        Some((_, ours)) => value.mistake(format!("there is no setting {key}"), format!("Did you mean {ours}?")),
        None => value.mistake(
            format!("there is no setting {key}"),
            suggestion(key, &[&STDIO_KEYS[..], &REMOTE_KEYS, &SHARED_KEYS, &possible].concat()),
        ),
    }
}

/// VS Code's `inputs`.
pub fn inputs(root: &Node) -> Vec<Input> {
    let input = |node: &Node| {
        let options = node.items_of("options").iter().filter_map(|option| option.text().or(option.text_of("value")));
        Some(Input {
            id: node.text_of("id")?.into(),
            description: node.text_of("description").map(String::from),
            secret: node.flag("password") == Some(true),
            default: node.get("default").and_then(Node::scalar).map(String::from),
            options: options.map(String::from).collect(),
        })
    };
    root.get("mcp").unwrap_or(root).items_of("inputs").iter().filter_map(input).collect()
}

impl Definition {
    /// Reads [`Definition::fields`] back, as JSON text.
    pub fn from_fields(json: &str, base: &Path) -> Result<Definition, String> {
        let reader =
            Reader { host: &OURS, folder: base, project: base, home: base, runs_in_project: false, inputs: &[] };
        Node::from_json(json)
            .and_then(|entry| reader.definition(&entry))
            .map_err(|mistake| format!("{}. {}", mistake.what, mistake.fix))
    }
}
