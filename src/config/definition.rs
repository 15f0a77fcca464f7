//! How to reach one server, with its variables not yet filled.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};

use super::{Kind, Part, Shape, Template, Tuning};
use crate::mcp::Revision;
use crate::text;

/// Commands and their verbs that say nothing about which server they run.
const LAUNCHERS: [&str; 20] = [
    "npx", "bunx", "uvx", "uv", "pipx", "node", "bun", "deno", "tsx", "pnpm", "dlx", "run", "exec", "python", "docker",
    "sh", "bash", "env", "fastmcp", "java",
];
pub type Named = Vec<(String, Template)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stdio {
    pub command: Template,
    pub args: Vec<Template>,
    pub env: Named,
    pub cwd: Option<Template>,
    pub env_file: Option<Template>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remote {
    pub url: Template,
    pub headers: Named,
    pub query: Named,
    pub ca_file: Option<Template>,
    /// HTTP+SSE from the start, and not as a fallback.
    pub sse: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Connection {
    Stdio(Stdio),
    Remote(Remote),
}

/// Something that the user is asked for when the server starts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Input {
    pub id: String,
    pub description: Option<String>,
    pub secret: bool,
    pub default: Option<String>,
    pub options: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub connection: Connection,
    pub kind: Kind,
    /// The settings of [`Kind::extras`].
    pub extras: Named,
    pub description: Option<String>,
    pub tuning: Tuning,
    pub disabled: bool,
    /// What its file says about inputs. One that it does not describe is still asked for.
    pub inputs: Vec<Input>,
    /// The folder from which its relative paths start.
    pub base: PathBuf,
}

impl Definition {
    pub fn new(connection: Connection, base: &Path) -> Definition {
        Definition {
            connection,
            kind: Kind::Mcp,
            extras: Vec::new(),
            description: None,
            tuning: Tuning::default(),
            disabled: false,
            inputs: Vec::new(),
            base: base.into(),
        }
    }

    pub fn transport(&self) -> &'static str {
        match &self.connection {
            Connection::Stdio(_) => "stdio",
            Connection::Remote(Remote { sse: true, .. }) => "sse",
            Connection::Remote(_) => "http",
        }
    }

    /// The command line or URL, unmasked.
    pub fn target(&self) -> String {
        match &self.connection {
            Connection::Stdio(Stdio { command, args, .. }) => {
                let quoted = |word: &Template| {
                    let word = word.to_string();
                    let is_plain = |c: char| c.is_alphanumeric() || "@%+=:,./_-~${}•".contains(c);
                    if !word.is_empty() && word.chars().all(is_plain) {
                        word
                    } else {
                        format!("'{}'", word.replace('\'', r"'\''"))
                    }
                };
                std::iter::once(command).chain(args).map(quoted).collect::<Vec<_>>().join(" ")
            }
            Connection::Remote(remote) => self.main_setting().unwrap_or(&remote.url).to_string(),
        }
    }

    pub fn main_setting(&self) -> Option<&Template> {
        self.extras.iter().find(|(key, _)| Some(key.as_str()) == self.kind.main_setting()).map(|(_, value)| value)
    }

    pub fn templates_mut(&mut self) -> Vec<&mut Template> {
        fn values(named: &mut Named) -> impl Iterator<Item = &mut Template> {
            named.iter_mut().map(|(_, value)| value)
        }
        let of_connection: Vec<_> = match &mut self.connection {
            Connection::Stdio(Stdio { command, args, env, cwd, env_file }) => {
                [command].into_iter().chain(args).chain(values(env)).chain(cwd).chain(env_file).collect()
            }
            Connection::Remote(Remote { url, headers, query, ca_file, .. }) => {
                [url].into_iter().chain(values(headers)).chain(values(query)).chain(ca_file).collect()
            }
        };
        of_connection.into_iter().chain(values(&mut self.extras)).collect()
    }

    pub fn possible_extras(&self) -> Vec<super::Extra> {
        self.kind.extras(matches!(self.connection, Connection::Remote(_)))
    }

    pub fn map_parts(mut self, mut change: impl FnMut(&Part) -> Part) -> Definition {
        self.templates_mut().into_iter().for_each(|template| *template = template.map(&mut change));
        self
    }

    /// The content for `${file:PATH}`.
    pub(super) fn read_file(&self, path: &str) -> std::io::Result<String> {
        crate::files::read_found(&self.base.join(crate::files::expand_home(path)))
    }

    /// Every variable, input and file that it uses, each once.
    pub fn placeholders(&self) -> Vec<Part> {
        let mut found = Vec::new();
        self.clone().map_parts(|part| {
            found.extend((!matches!(part, Part::Text(_)) && !found.contains(part)).then(|| part.clone()));
            part.clone()
        });
        found
    }

    /// The same server, with its paths written to start from `base`.
    pub fn rebased(self, base: &Path) -> Definition {
        if self.base == base {
            return self;
        }
        let old = self.base.clone();
        let moved = |path: &str| match old.join(path).components().collect::<PathBuf>() {
            _ if path.starts_with(['~', '/']) => path.to_owned(),
            full if full == base => ".".into(),
            full => full
                .strip_prefix(base)
                .ok()
                .filter(|_| base.parent().is_some())
                .unwrap_or(&full)
                .to_string_lossy()
                .into_owned(),
        };
        let mut definition =
            self.map_parts(|part| if let Part::File(path) = part { Part::File(moved(path)) } else { part.clone() });
        let paths = match &mut definition.connection {
            Connection::Stdio(stdio) => vec![&mut stdio.cwd, &mut stdio.env_file],
            Connection::Remote(remote) => vec![&mut remote.ca_file],
        };
        let is_path =
            |(key, value): &&mut (String, Template)| super::kind::is_path(key) && !value.to_string().contains("://");
        for path in
            paths.into_iter().flatten().chain(definition.extras.iter_mut().filter(is_path).map(|(_, path)| path))
        {
            *path = match (path.as_literal(), path.parts().first()) {
                (Some(literal), _) => Template::literal(&moved(literal)),
                (_, Some(Part::Text(start))) if !start.starts_with(['~', '/']) => {
                    [Part::Text(format!("{}/", old.display()))]
                        .into_iter()
                        .chain(path.parts().iter().cloned())
                        .collect()
                }
                _ => continue,
            };
        }
        Definition { base: base.into(), ..definition }
    }

    /// Fixes the folder of a command that names a file in `folder`, so that it works from anywhere.
    pub fn anchored(mut self, folder: &Path) -> Definition {
        if let Connection::Stdio(stdio @ Stdio { cwd: None, .. }) = &mut self.connection {
            let is_here = |word: &str| !word.is_empty() && Path::new(word).is_relative() && folder.join(word).exists();
            let command = stdio.command.as_literal().filter(|command| command.contains('/'));
            if command.into_iter().chain(stdio.args.iter().filter_map(Template::as_literal)).any(is_here) {
                let path = if self.base == folder { Path::new(".") } else { folder };
                stdio.cwd = Some(Template::literal(&path.to_string_lossy()));
            }
        }
        self
    }

    /// As an entry of our own file.
    pub fn fields(&self) -> Map<String, Value> {
        let text = |template: &Template| Value::from(template.written());
        let path = |template: &Option<Template>| template.as_ref().map(text).unwrap_or_default();
        let named = |named: &Named| named.iter().map(|(name, value)| (name.clone(), text(value))).collect::<Value>();
        let seconds = |time: Option<Duration>| match time {
            Some(time) if time.subsec_nanos() == 0 => time.as_secs().into(),
            _ => Value::from(time.map(|time| time.as_secs_f64())),
        };
        let connection = match &self.connection {
            Connection::Stdio(Stdio { command, args, env, cwd, env_file }) => [
                ("command", text(command)),
                ("args", args.iter().map(text).collect()),
                ("env", named(env)),
                ("cwd", path(cwd)),
                ("env_file", path(env_file)),
            ],
            Connection::Remote(Remote { url, headers, query, ca_file, sse }) => [
                (
                    "url",
                    Some(url).filter(|url| !url.is_empty() || !self.kind.may_lack_url()).map(text).unwrap_or_default(),
                ),
                ("transport", sse.then_some("sse").into()),
                ("headers", named(headers)),
                ("query", named(query)),
                ("ca_file", path(ca_file)),
            ],
        };
        let extra = |extra: super::Extra| {
            let own = self.extras.iter().find(|(key, _)| key == extra.key).map(|(_, value)| value);
            let inner = self
                .extras
                .iter()
                .filter_map(|(key, value)| Some((key.strip_prefix(extra.key)?.strip_prefix('.')?, text(value))));
            (
                extra.key,
                match extra.shape {
                    Shape::Table(_) => inner.collect(),
                    Shape::Switch => own.map(|value| value.as_literal() == Some("true")).into(),
                    Shape::Text | Shape::Choice(_) => own.map(text).unwrap_or_default(),
                },
            )
        };
        let kind = ("kind", (self.kind != Kind::Mcp).then(|| self.kind.name()).into());
        let rest = [
            ("description", self.description.clone().into()),
            ("protocol", self.tuning.protocol.map(Revision::as_str).into()),
            ("timeout", seconds(self.tuning.timeout)),
            ("connect_timeout", seconds(self.tuning.connect_timeout)),
            ("log_level", self.tuning.log_level.into()),
            ("disabled", self.disabled.then_some(true).into()),
        ];
        let is_empty = |value: &Value| {
            value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(Map::is_empty)
        };
        [kind]
            .into_iter()
            .chain(connection)
            .chain(self.possible_extras().into_iter().map(extra))
            .chain(rest)
            .filter(|(_, value)| !is_empty(value))
            .map(|(key, value)| (key.into(), value))
            .collect()
    }

    /// A name made from the command or URL, never from what the server calls itself.
    pub fn default_name(&self) -> String {
        let name = match &self.masked().connection {
            Connection::Stdio(Stdio { command, args, .. }) => {
                telling_word(&std::iter::once(command).chain(args).map(Template::to_string).collect::<Vec<_>>())
            }
            _ if self.main_setting().is_some() && !self.target().contains("://") => telling_word(&[self.target()]),
            Connection::Remote(_) => {
                let url = url::Url::parse(&self.masked().target()).ok();
                let port = url.as_ref().and_then(url::Url::port).map(|port| format!("-{port}")).unwrap_or_default();
                text::slug(&format!("{}{port}", url.as_ref().and_then(url::Url::host_str).unwrap_or_default()))
            }
        };
        if name.is_empty() { "server".into() } else { name }
    }
}

/// The first word that is no launcher, flag or setting, without its folder, version and extension.
fn telling_word(words: &[String]) -> String {
    fn stem(word: &str) -> &str {
        let file = Path::new(word).file_name().and_then(|file| file.to_str()).unwrap_or(word);
        file.split(['@', '.', ':']).find(|part| !part.is_empty()).unwrap_or(file)
    }
    let is_launcher = |word: &str| LAUNCHERS.contains(&stem(word).trim_end_matches(|c: char| c.is_ascii_digit()));
    let is_flag_value =
        |at: usize| at > 0 && matches!(&*words[at - 1], "-c" | "-e" | "-v" | "--with" | "--from" | "--directory");
    let tells = |&(at, word): &(usize, &String)| {
        !is_launcher(word) && !word.starts_with('-') && !is_flag_value(at) && (at == 0 || !word.contains(['=', ' ']))
    };
    let word = words.iter().enumerate().find(tells).map(|(_, word)| word).or(words.first());
    text::slug(word.map_or("", |word| stem(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(line: &str) -> Definition {
        let mut words: Vec<_> = shlex::split(line).unwrap().iter().map(|word| Template::literal(word)).collect();
        let connection = match words.remove(0) {
            url if line.starts_with("http") => Connection::Remote(Remote { url, ..Remote::default() }),
            command => Connection::Stdio(Stdio { command, args: words, ..Stdio::default() }),
        };
        Definition::new(connection, Path::new("/"))
    }

    #[test]
    fn the_default_name_skips_the_launcher() {
        for (line, name) in [
            ("npx -y @scope/server-everything@latest stdio", "server-everything"),
            ("/usr/bin/python3.11 -IS /srv/my_server.py data.json", "my-server"),
            ("docker run -i -e TOKEN ghcr.io/acme/files:2", "files"),
            ("sh -c 'exec ./x'", "sh"),
            ("http://localhost:3001/mcp", "localhost-3001"),
        ] {
            assert_eq!(typed(line).default_name(), name);
        }
    }

    #[test]
    fn credentials_in_a_command_or_url_are_masked() {
        for (line, shown) in [
            ("srv --api-key abcdefgh --port 808080", "srv --api-key •••••• --port 808080"),
            ("srv postgres://app:pw@db/main", "srv postgres://app:••••••@db/main"),
            ("srv -H 'Authorization: Bearer abcdefgh'", "srv -H 'Authorization: Bearer ••••••'"),
            ("https://h.example/mcp?api_key=ab%2Fcdefg&x=1", "https://h.example/mcp?api_key=••••••&x=1"),
        ] {
            assert_eq!(typed(line).masked().target(), shown);
        }
    }
}
