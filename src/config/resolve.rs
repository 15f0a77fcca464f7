//! Filling a definition's variables when its server is about to start.

use std::collections::HashMap;
use std::path::PathBuf;

use reqwest::header::HeaderValue;
use url::Url;

use super::definition::Named;
use super::{Connection, Definition, Entry, Extras, Input, Part, Remote, Scope, Stdio, Template};
use crate::diagnose::Diagnosis;
use crate::files;
use crate::transport::{Address, Endpoint, Launch, Pairs};
use crate::wire::{Place, Secrets, is_credential_name};

/// What a configured server gets of our environment. A name that ends in `_` is a prefix.
const BASE_ENVIRONMENT: [&str; 23] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "LANG",
    "LC_",
    "TZ",
    "TMPDIR",
    "XDG_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
];

/// What the user has typed for inputs and variables. It is kept in memory only.
pub type Answers = HashMap<String, String>;

pub fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

impl Entry {
    /// The inputs that it uses, described as well as its file allows.
    pub fn inputs(&self) -> Vec<Input> {
        let Ok(definition) = &self.definition else { return Vec::new() };
        let described = |part: Part| {
            let Part::Input(id) = part else { return None };
            // Nothing says that an undescribed one is harmless to show.
            let input = definition.inputs.iter().find(|input| input.id == id).cloned().unwrap_or(Input {
                id,
                secret: true,
                ..Input::default()
            });
            Some(Input { secret: input.secret || is_credential_name(&input.id), ..input })
        };
        definition.placeholders().into_iter().filter_map(described).collect()
    }

    pub(super) fn env_file_path(&self) -> Option<PathBuf> {
        let definition = self.definition.as_ref().ok()?;
        let Connection::Stdio(Stdio { env_file: Some(path), .. }) = &definition.connection else { return None };
        Filler { entry: self, definition, answers: &Answers::new(), secrets: &mut Secrets::default() }.path(path).ok()
    }

    /// Where its hand-written tools are, if it has any.
    pub fn tool_folder(&self) -> Option<PathBuf> {
        let definition = self.definition.as_ref().ok()?;
        let (_, folder) = definition.extras.iter().find(|(key, _)| key == "folder")?;
        let path =
            Filler { entry: self, definition, answers: &Answers::new(), secrets: &mut Secrets::default() }.path(folder);
        Some(path.ok()?.components().collect())
    }

    /// The extra settings with every variable filled. Their credentials are added to `secrets`.
    pub fn resolve_extras(&self, answers: &Answers, secrets: &mut Secrets) -> Result<Extras, Diagnosis> {
        let definition = self.definition.as_ref().map_err(Clone::clone)?;
        let place: fn(&str) -> Place = |key| Place::Value(super::credentials::holder_of_extra(key));
        let mut pairs = Filler { entry: self, definition, answers, secrets }.pairs(&definition.extras, place)?;
        for (_, path) in pairs
            .iter_mut()
            .filter(|(key, value)| super::kind::is_path(key) && !value.is_empty() && http_url(value).is_none())
        {
            *path = definition
                .base
                .join(files::expand_home(path))
                .components()
                .collect::<PathBuf>()
                .to_string_lossy()
                .into();
        }
        Ok(Extras(pairs))
    }

    /// The endpoint with every variable filled. Its credentials are added to `secrets`.
    pub fn resolve(&self, answers: &Answers, secrets: &mut Secrets) -> Result<Endpoint, Diagnosis> {
        let definition = self.definition.as_ref().map_err(Clone::clone)?;
        let mut filler = Filler { entry: self, definition, answers, secrets };
        match &definition.connection {
            Connection::Stdio(stdio) => filler.launch(stdio).map(Endpoint::Stdio),
            Connection::Remote(remote) => filler.address(remote).map(Endpoint::Http),
        }
    }
}

struct Filler<'a> {
    entry: &'a Entry,
    definition: &'a Definition,
    answers: &'a Answers,
    secrets: &'a mut Secrets,
}

impl Filler<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        let answered = self.answers.get(name).cloned();
        answered.or_else(|| std::env::var(name).ok()).or_else(|| self.entry.dotenv.values.get(name).cloned())
    }

    fn part(&mut self, part: &Part) -> Result<String, Diagnosis> {
        let (name, value) = match part {
            Part::Text(text) => return Ok(text.clone()),
            Part::Variable { name, default: Some(default) } => {
                (name, self.variable(name).filter(|value| !value.is_empty()).unwrap_or(default.clone()))
            }
            Part::Variable { name, default: None } => (name, self.variable(name).ok_or_else(|| self.missing(name))?),
            Part::Input(id) => (
                id,
                self.answers
                    .get(id)
                    .cloned()
                    .ok_or_else(|| Diagnosis::new(format!("The input {id} was not given"), "", ""))?,
            ),
            Part::File(path) => {
                let text = self.definition.read_file(path);
                (
                    path,
                    text.map_err(|error| Diagnosis::new(format!("{path} cannot be read: {error}"), "", ""))?
                        .trim()
                        .to_owned(),
                )
            }
        };
        if matches!(part, Part::File(_)) || self.entry.inputs().iter().any(|input| input.id == *name && input.secret) {
            self.secrets.add(name, &value);
        }
        self.secrets.add_found(Place::Value(name), &value);
        Ok(value)
    }

    fn missing(&self, name: &str) -> Diagnosis {
        let dotenv = &self.entry.dotenv;
        let fix = format!("Set it in the environment or in {}.", dotenv.path.display());
        Diagnosis::new(format!("The variable {name} is not set"), "", fix).with_evidence(dotenv.flaws.join("\n"))
    }

    fn text(&mut self, template: &Template) -> Result<String, Diagnosis> {
        template.parts().iter().map(|part| self.part(part)).collect()
    }

    fn path(&mut self, template: &Template) -> Result<PathBuf, Diagnosis> {
        Ok(self.definition.base.join(files::expand_home(&self.text(template)?)))
    }

    fn pairs(&mut self, named: &Named, place: fn(&str) -> Place) -> Result<Pairs, Diagnosis> {
        let mut pairs = Pairs::new();
        for (name, template) in named {
            let value = self.text(template)?;
            self.secrets.add_found(place(name), &value);
            if !value.is_empty() || *template != super::reader::passed_through(name) {
                pairs.push((name.clone(), value));
            }
        }
        Ok(pairs)
    }

    fn launch(&mut self, stdio: &Stdio) -> Result<Launch, Diagnosis> {
        let is_typed = self.entry.origin().scope == Scope::Typed;
        let is_base = |name: &str| {
            BASE_ENVIRONMENT.iter().any(|base| name == *base || (base.ends_with('_') && name.starts_with(base)))
        };
        let ours =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut env: Pairs = ours.filter(|(name, _)| is_typed || is_base(name)).collect();
        if let Some(path) = &stdio.env_file {
            let path = self.path(path)?;
            let file = self.entry.env_file.as_ref().filter(|file| file.exists);
            let file = file.ok_or_else(|| {
                Diagnosis::new(
                    format!("The env file {} is missing", path.display()),
                    "",
                    "Create it, or remove the setting.",
                )
            })?;
            if let Some(flaw) = file.flaws.first() {
                return Err(Diagnosis::new(flaw, "", ""));
            }
            env.extend(file.values.clone());
        }
        env.iter().for_each(|(name, value)| self.secrets.add_found(Place::Value(name), value));
        env.extend(self.pairs(&stdio.env, |name| Place::Value(name))?);
        let args = stdio.args.iter().map(|arg| self.text(arg)).collect::<Result<Vec<_>, _>>()?;
        for (at, arg) in args.iter().enumerate() {
            self.secrets.add_found(Place::Argument(at.checked_sub(1).map_or("", |before| &args[before])), arg);
        }
        let program = files::expand_home(&self.text(&stdio.command)?).to_string_lossy().into_owned();
        Ok(Launch {
            program,
            args,
            env,
            inherits_env: is_typed,
            cwd: stdio.cwd.as_ref().map(|cwd| self.path(cwd)).transpose()?,
        })
    }

    fn address(&mut self, remote: &Remote) -> Result<Address, Diagnosis> {
        let mut text = String::new();
        for (at, part) in remote.url.parts().iter().enumerate() {
            let value = self.part(part)?;
            let is_password = text.ends_with(':')
                && matches!(remote.url.parts().get(at + 1), Some(Part::Text(next)) if next.starts_with('@'));
            // Before the query a variable may be a whole address or path. Within it, it is one value.
            if !matches!(part, Part::Text(_)) && (text.contains('?') || is_password) {
                text.push_str(&crate::text::percent_encoded(&value));
            } else {
                text.push_str(&value);
            }
        }
        let invalid = || {
            Diagnosis::new(
                format!("{} is not an http or https address", self.definition.masked().target()),
                "",
                "For example: http://localhost:8000/mcp",
            )
        };
        let unset = (text.is_empty() && self.definition.kind.may_lack_url())
            .then(|| Url::parse(Address::NO_URL).ok())
            .flatten();
        let mut url = http_url(&text).or(unset).ok_or_else(invalid)?;
        for (name, value) in self.pairs(&remote.query, |name| Place::Value(name))? {
            url.query_pairs_mut().append_pair(&name, &value);
        }
        self.secrets.add_found(Place::Value(""), url.as_str());
        let headers = self.pairs(&remote.headers, |name| Place::Header(name))?;
        if let Some((name, _)) = headers.iter().find(|(_, value)| HeaderValue::try_from(value).is_err()) {
            return Err(Diagnosis::new(
                format!("The value of the header {name} has a line break or other control character"),
                "",
                "",
            ));
        }
        Ok(Address {
            url,
            headers,
            ca_file: remote.ca_file.as_ref().map(|path| self.path(path)).transpose()?,
            sse: remote.sse,
            key_exchange: None,
            oauth: None,
        })
    }
}
