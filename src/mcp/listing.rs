//! Listing tools page by page. A bad entry or a bad page costs only itself.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Client, headers};
use crate::catalog::{Sort, Tool};
use crate::diagnose::{Breach, Diagnosis, Failure, RpcError};
use crate::json::{Json, ObjectWriter, Type};
use crate::{limits, text};

impl Client {
    pub async fn list_tools(&self) -> Result<Vec<Arc<Tool>>, Failure> {
        self.list(Sort::Tool).await
    }

    /// The resources, templates and prompts that the server declares. A list that fails costs only itself.
    pub async fn list_offerings(&self) -> Vec<Arc<Tool>> {
        let list = async |sort: Sort| match self.list(sort).await {
            Ok(listed) => listed,
            // Many servers with resources have no templates, and do not know the method.
            Err(failure) if sort == Sort::Template && failure.rpc_code() == Some(RpcError::METHOD_NOT_FOUND) => {
                Vec::new()
            }
            Err(failure) => {
                let diagnosis = failure.diagnosis();
                self.reporter().warn(diagnosis.about(format!("{} failed", sort.listing()[1])));
                Vec::new()
            }
        };
        let declared = Sort::OFFERINGS.into_iter().filter(|sort| self.info.declares(&sort.listing()[..1]));
        futures_util::future::join_all(declared.map(list).collect::<Vec<_>>()).await.concat()
    }

    async fn list(&self, sort: Sort) -> Result<Vec<Arc<Tool>>, Failure> {
        let [capability, method, member] = sort.listing();
        let mut tools = Vec::new();
        let mut cursors = HashSet::new();
        let mut cursor: Option<String> = None;
        let mut bytes = 0;
        loop {
            let params = || ObjectWriter::default().optional("cursor", cursor.as_deref());
            let first = self.first_page.lock().take();
            let answer = match if let Some(first) = first { Ok(first) } else { self.request(method, params).await } {
                Ok(answer) => answer,
                Err(failure)
                    if failure.rpc_code() == Some(RpcError::METHOD_NOT_FOUND) && !self.info.declares(&[capability]) =>
                {
                    break;
                }
                Err(failure @ (Failure::Rpc(_) | Failure::Http { .. })) if cursor.is_some() => {
                    self.cut_short(
                        sort,
                        &failure.diagnosis().what,
                        "Make the server accept the cursors that it returns.",
                    );
                    break;
                }
                Err(failure) => return Err(failure),
            };
            let page = answer.result();
            let entries = page
                .get(member)
                .filter(|entries| entries.kind() == Type::Array)
                .ok_or_else(|| no_list(method, member, page))?;
            cursor = page.present("nextCursor").map(|cursor| cursor.raw_text().into_owned());
            tools.extend(entries.items().filter_map(|entry| self.read_tool(sort, entry)));
            bytes += page.raw().len();
            let Some(next) = &cursor else { break };
            if !cursors.insert(next.clone()) {
                self.cut_short(
                    sort,
                    &format!("The cursor {} came twice", text::excerpt(next, 60)),
                    "Leave out nextCursor on the last page.",
                );
                break;
            }
            if cursors.len() >= limits::PAGES || bytes > limits::MESSAGE_BYTES {
                let why = format!("It passed {} pages or {} MiB", limits::PAGES, limits::MESSAGE_BYTES >> 20);
                self.cut_short(sort, &why, "Leave out nextCursor on the last page.");
                break;
            }
        }
        Ok(self.without_repeats(tools))
    }

    fn cut_short(&self, sort: Sort, why: &str, fix: &str) {
        self.reporter().breach(
            Breach::Protocol,
            Diagnosis::new(
                format!("The {} list may be incomplete", sort.word()),
                format!("{why}, so listing stopped."),
                fix,
            ),
        );
    }

    fn read_tool(&self, sort: Sort, entry: Json) -> Option<Arc<Tool>> {
        let diagnosis = |what: String, why: &str, fix: &str| {
            Diagnosis::new(what, why, fix).with_evidence(text::excerpt_bytes(entry.raw(), 300))
        };
        let report =
            |what: String, why: &str, fix: &str| self.reporter().breach(Breach::Protocol, diagnosis(what, why, fix));
        let (server, word, key) = (&self.reporter().server, sort.word(), sort.key());
        let Some(tool) =
            (if sort == Sort::Tool { Tool::read(server, entry) } else { Tool::offering(server, sort, entry) })
        else {
            let what = format!("Entry {} of a {word} list was left out", entry.position() + 1);
            report(what, &format!("It is not an object with a {key}."), &format!("Give every {word} a {key}."));
            return None;
        };
        if Type::of(&tool.input_schema) != Type::Object {
            let why = "It is missing or not an object, so the arguments are typed as JSON. Other clients may drop the whole list.";
            let (what, fix) =
                (format!("{} has no usable inputSchema", tool.name), r#"Give it at least {"type":"object"}."#);
            self.reporter().breach(Breach::Schema, diagnosis(what, why, fix));
        }
        if self.mirrors_headers()
            && let Err(why) = headers::mirrors(&tool.input_schema)
        {
            let why = format!("HTTP clients must drop it, because {why}.");
            report(format!("{} was left out", tool.name), &why, "Correct or remove the annotation.");
            return None;
        }
        Some(Arc::new(tool))
    }

    fn without_repeats(&self, tools: Vec<Arc<Tool>>) -> Vec<Arc<Tool>> {
        let mut names = HashSet::with_capacity(tools.len());
        let (first, repeated): (Vec<_>, Vec<_>) = tools.iter().partition(|tool| names.insert(tool.name.as_str()));
        if let Some(example) = repeated.first() {
            let what = match repeated.len() {
                1 => format!("{} is listed twice", example.name),
                count => format!("{} and {} more are listed twice", example.name, count - 1),
            };
            let names: Vec<_> = repeated.iter().take(50).map(|tool| tool.name.as_str()).collect();
            let diagnosis =
                Diagnosis::new(what, "A call names its tool, so only the first is shown.", "Make the names unique.");
            self.reporter().breach(Breach::RepeatedName, diagnosis.with_evidence(names.join(", ")));
        }
        first.into_iter().cloned().collect()
    }
}

fn no_list(method: &str, member: &str, page: Json) -> Failure {
    let diagnosis = Diagnosis::new(
        format!("The answer to {method} has no {member} array"),
        "",
        format!(r#"Return {{"{member}":[…]}}."#),
    );
    Failure::protocol(diagnosis.with_evidence(text::excerpt_bytes(page.raw(), 300)))
}
