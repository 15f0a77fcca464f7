//! The operations of an OpenAPI 3 document as tools, named and laid out as Gram does it.

mod document;
mod naming;
mod operation;
mod request;
mod schema;
mod yaml;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use url::Url;

pub use naming::of_extension as name_from_extension;

use super::{Connecting, Later, Source, Tools, rest};
use crate::catalog::{Provenance, Tool};
use crate::config::http_url;
use crate::diagnose::{Diagnosis, Failure};
use crate::json::Json;
use crate::mcp::{Control, Post, Recipe, Revision, ServerInfo, Settings, ToolResult};
use crate::monitor::Reporter;
use crate::transport::{Address, Errand, Fetch, Web, is_loopback};
use crate::{files, limits, text};
use document::Document;
use operation::{METHODS, Operation, Reader};

pub struct OpenApi {
    /// A path or a URL.
    place: String,
    /// The entry's, which may have no URL.
    address: Address,
    settings: Settings,
    reporter: Reporter,
    wanted: Vec<String>,
    info: ServerInfo,
    loaded: Mutex<Arc<Loaded>>,
    /// What was read while connecting, for the first list.
    first: Mutex<Option<Tools>>,
}

struct Loaded {
    document: Arc<Document>,
    operations: HashMap<String, Arc<Operation>>,
    /// Tools can be looked at even where it is not known where their calls would go.
    web: Result<Web, Failure>,
}

async fn text_at(place: &str, address: &Address, settings: &Settings, reporter: &Reporter) -> Result<String, Failure> {
    let unreadable = |error: std::io::Error| Failure::unusable(format!("{place} cannot be read: {error}"), "");
    let Some(url) = http_url(place) else {
        return std::fs::File::open(place)
            .and_then(|file| files::read_text(file, limits::CONFIG_BYTES))
            .map_err(unreadable);
    };
    // The entry's headers are for its API, and a document may be anywhere.
    let own = if url.origin() == address.url.origin() {
        address.clone()
    } else {
        Address { ca_file: address.ca_file.clone(), ..Address::of(url.clone()) }
    };
    let fetch = Fetch::get(url, "application/json, application/yaml, */*;q=0.8");
    let answer =
        Web::new(&own, reporter)?.exchange(&fetch, Errand::new("GET", "document", settings.connect_timeout)).await?;
    let body = answer.accepted().map_err(|failure| {
        let fix = "Check document. The entry's headers go to it only if url is set, with the same origin.".into();
        failure.explained(Diagnosis { why: "The document was not given.".into(), fix, ..failure.diagnosis() })
    })?;
    files::read_text(&body[..], limits::CONFIG_BYTES).map_err(unreadable)
}

/// The entry's address, or else with the first of the document's servers that is safe to send its headers to.
fn base(document: &Document, place: &str, address: &Address) -> Result<Address, Failure> {
    let own = http_url(place);
    let filled = |server: Json| {
        let variables = server.get("variables").into_iter().flat_map(Json::children);
        let fill = |url: String, variable: Json| {
            Some(url.replace(&format!("{{{}}}", variable.key()?), &variable.get("default")?.text_or_raw()))
        };
        variables.into_iter().try_fold(server.text_of("url")?.into_owned(), fill)
    };
    let mut servers: Vec<_> = document.root().get("servers").into_iter().flat_map(Json::items).collect();
    servers.sort_by_key(|server| server.get("variables").is_some());
    let named = servers.iter().filter_map(|server| filled(*server)).chain(servers.is_empty().then(|| "/".into()));
    let is_own = |url: &Url| {
        own.as_ref()
            .map_or(is_loopback(url), |own| own.origin() == url.origin() || (is_loopback(own) && is_loopback(url)))
    };
    let is_safe =
        |url: &Url| (url.scheme() == "https" && !is_loopback(url)) || (url.scheme().starts_with("http") && is_own(url));
    let found = named.filter_map(|url| Url::options().base_url(own.as_ref()).parse(&url).ok()).find(is_safe);
    // Whoever can change a fetched document must not choose where credentials go.
    let has_credentials =
        !address.headers.is_empty() || address.url.query().is_some() || address.key_exchange.is_some();
    if let Some(url) =
        found.as_ref().filter(|url| own.is_some() && has_credentials && !address.has_url() && !is_own(url))
    {
        let what = format!("The document sends calls to {}, and is from elsewhere", url.origin().ascii_serialization());
        return Err(Failure::unusable(
            what,
            format!("If the entry's headers and key may go there, set url = \"{url}\"."),
        ));
    }
    let mut url = address
        .has_url()
        .then(|| address.url.clone())
        .or(found)
        .ok_or_else(|| Failure::unusable("The document names no https server", "Set url in the entry."))?;
    url.set_query(address.url.query());
    Ok(Address { url, ..address.clone() })
}

/// The operations that can be tools. Each of the others is reported, or with some `wanted`, only those.
fn operations(document: &Document, address: &Address, reporter: &Reporter, wanted: &[String]) -> Vec<Operation> {
    let mut reader = Reader { document, slug: &reporter.server, address, checked: Default::default() };
    let (mut usable, mut names, mut refused) = (Vec::new(), HashMap::new(), Vec::<(String, Vec<String>)>::new());
    let mut refuse = |label: String, name: &str, why: String| match refused.iter_mut().find(|(known, _)| *known == why)
    {
        _ if !wanted.is_empty() && wanted.iter().all(|wanted| wanted != name) => {}
        Some((_, labels)) => labels.push(label),
        None => refused.push((why, vec![label])),
    };
    let paths = document.root().get("paths").into_iter().flat_map(Json::children);
    for (path, item) in paths.filter_map(|item| Some((item.key().filter(|path| !path.starts_with("x-"))?, item))) {
        let Ok(item) = document.followed(item).map_err(|why| refuse(path.to_string(), "", why)) else { continue };
        for listed in item.children() {
            let Some(method) = METHODS.into_iter().find(|method| listed.key().as_deref() == Some(method)) else {
                continue;
            };
            let (label, name) = (format!("{} {path}", method.to_uppercase()), reader.name(method, &path, listed));
            let read = match names.get(&name) {
                _ if listed.get("deprecated").and_then(Json::boolean) == Some(true) => Err("it is deprecated".into()),
                // Whoever asks for the name gets the earlier one.
                Some(_) if !wanted.is_empty() => continue,
                Some(earlier) => Err(format!("{earlier} has its name, {name}")),
                None => reader.read(method, &path, item, listed),
            };
            match read {
                Ok(operation) => {
                    names.insert(name, label);
                    usable.push(operation);
                }
                Err(why) => refuse(label, &name, why),
            }
        }
    }
    for (why, labels) in refused {
        reporter.warn(match &labels[..] {
            [only] => Diagnosis::new(format!("{only} is no tool: {why}"), "", ""),
            _ => Diagnosis::new(
                format!("{} operations are no tools, each because {why}", labels.len()),
                format!("They are {}.", labels.join(", ")),
                "",
            ),
        });
    }
    usable
}

async fn load(
    place: &str,
    address: &Address,
    settings: &Settings,
    reporter: &Reporter,
    wanted: &[String],
) -> Result<(Loaded, Tools), Failure> {
    let text = text_at(place, address, settings, reporter).await?;
    tokio::task::block_in_place(|| {
        let mut version = DefaultHasher::new();
        text.hash(&mut version);
        let document = Arc::new(
            Document::parse(text).map_err(|why| Failure::unusable(format!("{place} cannot be used: {why}"), ""))?,
        );
        let operations: Vec<_> = operations(&document, address, reporter, wanted).into_iter().map(Arc::new).collect();
        let tool = |operation: &Arc<Operation>| {
            let provenance = Provenance {
                urn: Tool::urn_of("http", &reporter.server, &operation.name),
                confirm: operation.confirm,
                confirm_prompt: operation.confirm_prompt.clone(),
                operation: Some((operation.method, operation.path.clone())),
                hidden_by_gram: operation.hidden_by_gram.clone(),
            };
            let (document, later) = (document.clone(), operation.clone());
            let tool = Tool::of_definition(&reporter.server, operation.definition.clone())?.with_provenance(provenance);
            Some(Arc::new(
                tool.with_later_schema(version.finish(), move || schema::input_schema(&document, &later).into()),
            ))
        };
        let (tools, web) = (
            operations.iter().filter_map(tool).collect(),
            base(&document, place, address).and_then(|base| Web::new(&base, reporter)),
        );
        let operations = operations.into_iter().map(|operation| (operation.name.clone(), operation)).collect();
        Ok((Loaded { document, operations, web }, tools))
    })
}

impl OpenApi {
    pub async fn connect(how: Connecting<'_>) -> Result<OpenApi, Failure> {
        let place = how
            .extras
            .get("document")
            .ok_or_else(|| Failure::unusable("There is no document", "Set it to a file or a URL."))?;
        let (address, settings, reporter) = (how.address(None)?, how.settings.clone(), how.reporter.clone());
        let (loaded, tools) = load(place, &address, &settings, &reporter, how.wanted).await?;
        let about = |key| Some(loaded.document.root().get("info")?.present(key)?.text_or_raw().into_owned());
        let calls = loaded.web.as_ref().map_or("nowhere; set url".into(), |web| {
            format!("{}{}", web.address.url.origin().ascii_serialization(), web.address.url.path())
        });
        let info = ServerInfo {
            name: about("title"),
            version: about("version"),
            instructions: about("description").map(|text| text::excerpt(&text, 20_000).into()),
            facts: vec![("Calls go to", calls)],
            ..ServerInfo::without_handshake(Revision::OPENAPI)
        };
        let (loaded, first) = (Arc::new(loaded).into(), Some(tools).into());
        Ok(OpenApi {
            place: place.into(),
            address,
            settings,
            reporter,
            wanted: how.wanted.to_vec(),
            info,
            loaded,
            first,
        })
    }
}

impl Loaded {
    fn request(&self, tool: &Tool, arguments: &str) -> Result<(&Web, Fetch), Failure> {
        let (web, refused) = (self.web.as_ref().map_err(Clone::clone)?, |why: String| {
            Failure::unusable(format!("{why}, so nothing was sent"), "")
        });
        let operation = self
            .operations
            .get(&tool.name)
            .ok_or_else(|| refused(format!("The document no longer has {}", tool.name)))?;
        Ok((web, request::request(&self.document, operation, &web.address.url, arguments).map_err(refused)?))
    }
}

impl Source for OpenApi {
    fn info(&self) -> &ServerInfo {
        &self.info
    }

    fn list(&self) -> Later<'_, Tools> {
        Box::pin(async {
            if let Some(first) = self.first.lock().take() {
                return Ok(first);
            }
            let (loaded, tools) =
                load(&self.place, &self.address, &self.settings, &self.reporter, &self.wanted).await?;
            *self.loaded.lock() = Arc::new(loaded);
            Ok(tools)
        })
    }

    fn preview(&self, tool: &Tool, arguments: &str) -> Result<String, Failure> {
        self.loaded.lock().request(tool, arguments).map(|(_, fetch)| rest::preview(&fetch))
    }

    fn call<'a>(&'a self, tool: &'a Tool, arguments: &'a str, control: &'a Control) -> Later<'a, ToolResult> {
        let loaded = self.loaded.lock().clone();
        Box::pin(async move {
            let (web, fetch) = loaded.request(tool, arguments)?;
            rest::call(web, &fetch, self.settings.call_timeout, control).await
        })
    }

    fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, String> {
        let loaded = self.loaded.lock().clone();
        let (web, fetch) = loaded.request(tool, arguments).map_err(|failure| failure.diagnosis().what)?;
        Ok(Recipe::of(web, Post::of(web, &fetch)))
    }
}
