//! Jarvis's REST tools API. Its guide and its reference disagree, so both are spoken.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;

use parking_lot::Mutex;

use super::{Connecting, Later, Line, Source, Tools};
use crate::catalog::Tool;
use crate::config::Extras;
use crate::diagnose::{Diagnosis, Failure};
use crate::json::{self, Index, Json, ObjectWriter, Type};
use crate::mcp::{Control, Post, Raw, Recipe, Remarks, Revision, ServerInfo, Settings, ToolResult};

use crate::transport::{Errand, Fetch, JSON, Pairs, Web, below};
use crate::wire::{Gist, Status};
use crate::{limits, text};

/// The most that the reference allows.
const PAGE: usize = 200;

#[derive(Clone, Copy, PartialEq)]
struct Dialect {
    name: &'static str,
    path: &'static str,
    filter: &'static str,
    /// The guide shows no paging, so its first request asks for none.
    always_pages: bool,
}

const DIALECTS: [Dialect; 2] = [
    Dialect { name: "guide", path: "/api/tools", filter: "namespace", always_pages: false },
    Dialect { name: "reference", path: "/tools", filter: "category", always_pages: true },
];

pub struct Jarvis {
    web: Web,
    dialect: Dialect,
    extras: Extras,
    settings: Settings,
    info: ServerInfo,
    /// The page that showed the dialect, for the first list.
    first_page: Mutex<Option<Index>>,
}

fn entries(page: &Index) -> Option<Json<'_>> {
    Some(page.root().get("tools").unwrap_or(page.root())).filter(|list| list.kind() == Type::Array)
}

/// An error's text, whether it is a string or an object with a message.
fn error_text(error: Json) -> String {
    let code = error.present("code").map(|code| format!("{}: ", code.text_or_raw())).unwrap_or_default();
    error.text_of("message").map_or_else(|| error.text_or_raw().into(), |message| code + &message)
}

impl Jarvis {
    pub async fn connect(how: Connecting<'_>) -> Result<Jarvis, Failure> {
        let (web, extras, settings) =
            (Web::new(&how.address(None)?, how.reporter)?, how.extras.clone(), how.settings.clone());
        let info = ServerInfo::without_handshake(Revision::REST);
        let mut jarvis = Jarvis { web, dialect: DIALECTS[0], extras, settings, info, first_page: Mutex::default() };
        let mut tried = Vec::new();
        for dialect in
            DIALECTS.into_iter().filter(|dialect| how.extras.get("dialect").is_none_or(|name| name == dialect.name))
        {
            jarvis.dialect = dialect;
            match jarvis.page(how.extras.get("namespace"), 0).await {
                Ok(page) => {
                    jarvis.info.facts.push(("Dialect", format!("{}, at {}", dialect.name, dialect.path)));
                    jarvis.info.facts.extend(how.extras.get("namespace").map(|name| ("Namespace", name.into())));
                    return Ok(Jarvis { first_page: Some(page).into(), ..jarvis });
                }
                Err(failure @ (Failure::Http { status: 404 | 405, .. } | Failure::Protocol(_))) => {
                    tried.push(format!("{}: {}", dialect.path, failure.diagnosis().what));
                }
                Err(failure @ Failure::Http { status: 401, .. }) => {
                    let diagnosis =
                        Diagnosis { fix: "Set api_key to a key of this Jarvis host.".into(), ..failure.diagnosis() };
                    return Err(failure.explained(diagnosis));
                }
                Err(failure) => return Err(failure),
            }
        }
        let diagnosis = Diagnosis::new(
            "No Jarvis tools API answers at this address",
            "",
            "Give the host's base address, without /api/tools.",
        );
        Err(Failure::protocol(diagnosis.with_evidence(tried.join("\n"))))
    }

    async fn page(&self, namespace: Option<&str>, offset: usize) -> Result<Index, Failure> {
        let mut url = below(&self.web.address.url, self.dialect.path);
        let filter = namespace.map(|name| (self.dialect.filter, name.to_owned()));
        let paging = [("limit", PAGE.to_string()), ("offset", offset.to_string())];
        for (name, value) in
            filter.into_iter().chain(paging.into_iter().filter(|_| self.dialect.always_pages || offset > 0))
        {
            url.query_pairs_mut().append_pair(name, &value);
        }
        let errand = Errand::new("GET", self.dialect.path, self.settings.connect_timeout);
        let body = self.web.exchange(&Fetch::get(url, JSON), errand).await?.accepted()?;
        let page = Index::shallow(body.clone(), 3).ok();
        let what = match page.as_ref().and_then(|page| page.root().present("error")) {
            Some(error) => format!("Jarvis answered with an error: {}", text::excerpt(&error_text(error), 200)),
            None => "The answer is no list of tools".into(),
        };
        let no_list = || Failure::protocol(Diagnosis::new(what, "", "").with_evidence(text::excerpt_bytes(&body, 300)));
        page.filter(|page| entries(page).is_some()).ok_or_else(no_list)
    }

    /// As an MCP tool, with its category or the start of its name as a tag.
    fn read_tool(&self, entry: Json) -> Option<Tool> {
        let name = entry.text_of("name")?;
        let namespace =
            entry.text_of("category").or_else(|| name.split_once('.').map(|(first, _)| first.to_owned().into()));
        let schema = entry.present("inputSchema").or(entry.present("input_schema")).or(entry.present("schema"));
        // A handler is the host's business, and may hold its credentials.
        let mut definition = ObjectWriter::copy_of(Some(entry), &["inputSchema", "input_schema", "schema", "handler"]);
        definition.push("inputSchema", &schema.map_or(r#"{"type":"object"}"#.into(), Json::raw_text));
        let tags = namespace.filter(|_| entry.get("tags").is_none()).map(|tag| format!("[{}]", json::quote(&tag)));
        Tool::of_definition(&self.web.reporter.server, definition.optional("tags", tags.as_deref()).finish())
    }

    async fn list_all(&self) -> Result<Tools, Failure> {
        let (first, namespace) = (self.first_page.lock().take(), self.extras.get("namespace"));
        self.list_from(if let Some(first) = first { first } else { self.page(namespace, 0).await? }, namespace).await
    }

    async fn list_from(&self, mut page: Index, namespace: Option<&str>) -> Result<Tools, Failure> {
        let (mut tools, mut names, mut offset, mut bytes) = (Vec::new(), HashSet::new(), 0, 0);
        let warn = |what: &str, why: String| self.web.reporter.warn(Diagnosis::new(what, why, ""));
        for _ in 0..limits::PAGES {
            let (total, known) = (page.root().get("total").and_then(Json::number::<usize>), tools.len());
            for entry in entries(&page).into_iter().flat_map(Json::items) {
                offset += 1;
                match self.read_tool(entry) {
                    Some(tool) => tools.extend(names.insert(tool.name.clone()).then(|| Arc::new(tool))),
                    None => warn("An entry of the tool list was left out", "It is not an object with a name.".into()),
                }
            }
            bytes += page.bytes().len();
            // A host that does not page answers every offset with the same tools.
            let next = match total {
                Some(total) if offset >= total && tools.len() > known => return Ok(tools),
                _ if tools.len() == known || bytes > limits::MESSAGE_BYTES => None,
                _ => Some(self.page(namespace, offset).await),
            };
            match (next, total) {
                (Some(Ok(next)), _) => page = next,
                (None | Some(Err(Failure::Http { status: 400 | 404 | 422, .. })), None) | (None, Some(0)) => {
                    return Ok(tools);
                }
                (Some(Err(failure)), _) => {
                    warn(
                        "The tool list is incomplete",
                        format!("After {} tools: {}.", tools.len(), failure.diagnosis().what),
                    );
                    return Ok(tools);
                }
                (None, Some(_)) => break,
            }
        }
        warn("The tool list is incomplete", format!("Jarvis gave only {} of the tools that it counts.", tools.len()));
        Ok(tools)
    }

    async fn lists(&self, name: &str, namespace: &str) -> Result<bool, Failure> {
        let first = self.page(Some(namespace), 0).await?;
        Ok(self.list_from(first, Some(namespace)).await?.iter().any(|tool| tool.name == name))
    }

    /// Posts a tool's definition, and makes sure that it is listed then.
    pub async fn register(&self, name: &str, definition: &str) -> Result<(), Failure> {
        let refused = |what: String, fix: &str| Failure::unusable(format!("{what}, so nothing was sent"), fix);
        let (namespace, _) = name
            .split_once('.')
            .ok_or_else(|| refused(format!("{name} has no namespace"), "Name it as in lab.cache.flush."))?;
        if self.dialect != DIALECTS[0] {
            return Err(refused("Only the guide's dialect, at /api/tools, has a way to register".into(), ""));
        }
        if self.lists(name, namespace).await? {
            return Err(refused(
                format!("The host has {name} already"),
                "Jarvis documents no way to change a tool; choose another name.",
            ));
        }
        let fetch = Fetch::post(
            below(&self.web.address.url, self.dialect.path),
            JSON,
            json::compact(definition.as_bytes()).into(),
        );
        let reply = self
            .web
            .exchange(&fetch, Errand::new("register", name, self.settings.call_timeout))
            .await?
            .accepted()
            .map_err(|failure| {
                failure.explained(Diagnosis {
                    why: "The host has refused the definition.".into(),
                    fix: "Read its answer.".into(),
                    ..failure.diagnosis()
                })
            })?;
        let unlisted =
            Diagnosis::new(format!("The host took {name}, but does not list it"), "Its answer is below.", "");
        self.lists(name, namespace)
            .await?
            .then_some(())
            .ok_or_else(|| Failure::protocol(unlisted.with_evidence(text::excerpt_bytes(&reply, 500))))
    }

    fn body(&self, tool: &str, arguments: &str) -> String {
        ObjectWriter::default()
            .text("tool", tool)
            .raw(self.extras.name("input_field").unwrap_or("input"), arguments)
            .finish()
    }

    fn invocation(&self, body: Bytes) -> Fetch {
        Fetch::post(below(&self.web.address.url, &format!("{}/invoke", self.dialect.path)), JSON, body)
    }

    /// The reference confirms no key but `status`, so the others are likely spellings.
    fn result_in(&self, reply: &Bytes, is_refusal: bool) -> Option<ToolResult> {
        let reply = Index::shallow(reply.clone(), 2).ok()?;
        let root = reply.root();
        let field =
            |role, likely: &[&str]| self.extras.name(role).iter().chain(likely).find_map(|name| root.present(name));
        let error = field("error_field", &["error"]).filter(|error| error.says_something());
        let is_error =
            error.is_some() || root.text_of("status").is_some_and(|status| status.eq_ignore_ascii_case("error"));
        let server_ms =
            field("duration_field", &["duration_ms", "execution_time_ms", "elapsed_ms"]).and_then(Json::number::<f64>);

        let output = self.extras.name("result_field").map_or(root.get("result"), |name| root.get(name));
        let said = error.map(error_text).filter(|_| is_error);
        let shown = if is_error { Some(root) } else { output.or(Some(root)) };
        (is_error || !is_refusal).then(|| {
            ToolResult::of_data(said.as_deref(), shown, is_error, &Remarks { server_ms, ..Remarks::default() })
        })
    }

    async fn invoke(&self, fetch: Fetch, control: &Control) -> Result<ToolResult, Failure> {
        let tool = fetch.body.as_ref().and_then(|body| Gist::of(body).subject);
        let judge = |reply: &Bytes| match self.result_in(reply, false) {
            Some(result) if result.is_error => Status::ToolError,
            result => result.map_or(Status::Failed, |_| Status::Answered),
        };
        let errand = Errand {
            control: Some(control),
            judge: &judge,
            ..Errand::new("invoke", &tool.unwrap_or_default(), self.settings.call_timeout)
        };
        match self.web.exchange(&fetch, errand).await?.accepted() {
            Ok(reply) => {
                self.result_in(&reply, false).ok_or_else(|| Failure::Http { status: 200, body: reply, challenge: None })
            }
            // These are about the tool or its input, and not about reaching the host.
            Err(Failure::Http { status: 400 | 404 | 422 | 500, body, .. })
                if let Some(result) = self.result_in(&body, true) =>
            {
                Ok(result)
            }
            Err(failure) => Err(failure),
        }
    }
}

impl Source for Jarvis {
    fn info(&self) -> &ServerInfo {
        &self.info
    }

    fn list(&self) -> Later<'_, Tools> {
        Box::pin(self.list_all())
    }

    fn preview(&self, tool: &Tool, arguments: &str) -> Result<String, Failure> {
        Ok(self.body(&tool.name, arguments))
    }

    fn call<'a>(&'a self, tool: &'a Tool, arguments: &'a str, control: &'a Control) -> Later<'a, ToolResult> {
        Box::pin(self.invoke(self.invocation(self.body(&tool.name, arguments).into()), control))
    }

    fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, String> {
        Ok(Recipe::of(&self.web, Post::of(&self.web, &self.invocation(self.body(&tool.name, arguments).into()))))
    }

    fn jarvis(&self) -> Option<&Jarvis> {
        Some(self)
    }

    fn line(&self) -> &dyn Line {
        self
    }
}

impl Line for Jarvis {
    fn compose(&self, method: &str, params: Json) -> Result<String, &'static str> {
        let arguments = params.present("arguments").map_or("{}".into(), Json::raw_text);
        let body = || self.body(&params.text_of("name").unwrap_or_default(), &arguments);
        (method == "tools/call")
            .then(body)
            .ok_or("Jarvis speaks no JSON-RPC; only tools/call can be sent, as its invoke")
    }

    fn headers_for(&self, message: &Bytes, _: Option<&Tool>) -> Option<Pairs> {
        Some(self.web.all_headers(&self.invocation(message.clone())))
    }

    fn send_raw<'a>(&'a self, raw: Raw, _: Option<&'a Tool>, control: &'a Control) -> Later<'a, Option<Bytes>> {
        let fetch = Fetch { overrides: raw.overrides, ..self.invocation(raw.message) };
        Box::pin(async { Ok(Some(self.invoke(fetch, control).await?.raw)) })
    }
}
