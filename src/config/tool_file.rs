//! A hand-written tool: a JSON file with a name, a description, an input schema and a handler.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{Connection, Definition, Template};
use crate::catalog::variation::name_fault;
use crate::diagnose::Diagnosis;
use crate::json::{Index, ObjectWriter};
use crate::{files, limits};

const METHODS: [&str; 5] = ["POST", "PUT", "PATCH", "GET", "DELETE"];

/// As it was when its entry was loaded and approved. A later change does not run until that has happened again.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolFile {
    pub path: PathBuf,
    pub text: String,
    pub tool: Result<HandWritten, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HandWritten {
    pub name: String,
    /// The MCP tool object, without the handler.
    pub definition: String,
    /// What is run or reached, in the same terms as a server.
    pub handler: Definition,
    pub method: &'static str,
}

fn handler(mut fields: Map<String, Value>, folder: &Path) -> Result<(Definition, &'static str), String> {
    let mut take = |key: &str| fields.shift_remove(key).map(|value| value.as_str().unwrap_or_default().to_owned());
    let (kind, method) = (take("type").unwrap_or_default(), take("method").unwrap_or("POST".into()));
    let method = METHODS
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(&method))
        .ok_or_else(|| format!("method must be one of {}", METHODS.join(", ")))?;
    let allowed: &[&str] = match kind.as_str() {
        "http" => &["url", "headers", "query", "ca_file", "timeout"],
        "command" if fields.get("command").is_some_and(Value::is_array) => &["command", "env", "cwd", "timeout"],
        "command" => return Err(r#"command must be a list, such as ["python3", "run.py"]; no shell reads it"#.into()),
        _ => return Err("type must be http or command".into()),
    };
    if let Some(stray) = fields.keys().find(|key| !allowed.contains(&key.as_str())) {
        return Err(format!("{stray} is none of {}", allowed.join(", ")));
    }
    let mut definition = Definition::from_fields(&Value::from(fields).to_string(), folder)
        .map_err(|why| why.trim_end_matches(['.', ' ']).to_owned())?;
    if let Connection::Stdio(stdio) = &mut definition.connection {
        stdio.cwd.get_or_insert_with(|| Template::literal("."));
    }
    Ok((definition, method))
}

impl HandWritten {
    pub fn parse(text: &str, folder: &Path) -> Result<HandWritten, String> {
        let whole: Value = serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
        let name = whole["name"].as_str().ok_or("it has no name")?;
        name_fault(name).map_or(Ok(()), |fault| Err(format!("its name {fault}")))?;
        whole["description"].as_str().filter(|text| !text.trim().is_empty()).ok_or("it has no description")?;
        if whole["inputSchema"]["type"] != "object" {
            return Err(r#"its inputSchema must have "type": "object""#.into());
        }
        let fields = whole["handler"].as_object().ok_or("it has no handler")?.clone();
        let (handler, method) = handler(fields, folder).map_err(|why| format!("in its handler, {why}"))?;
        let definition =
            ObjectWriter::copy_of(Index::shallow(text.to_owned(), 1).ok().as_ref().map(Index::root), &["handler"])
                .finish();
        Ok(HandWritten { name: name.into(), definition, handler, method })
    }
}

impl ToolFile {
    pub fn read(path: &Path) -> ToolFile {
        let (text, folder) = (
            files::read_found(path).map_err(|error| format!("it cannot be read: {error}")),
            path.parent().unwrap_or(path),
        );
        ToolFile {
            path: path.into(),
            tool: text.clone().and_then(|text| HandWritten::parse(&text, folder)),
            text: text.unwrap_or_default(),
        }
    }

    /// In the order of their names. Of two tools with one name, the first counts.
    pub(super) fn all_in(folder: &Path) -> Vec<ToolFile> {
        let is_one = |path: &PathBuf| {
            path.extension().is_some_and(|extension| extension == "json")
                && !path.file_name().unwrap_or_default().to_string_lossy().starts_with('.')
        };
        let mut paths: Vec<_> =
            folder.read_dir().into_iter().flatten().flatten().map(|found| found.path()).filter(is_one).collect();
        paths.sort();
        let mut names = std::collections::HashSet::new();
        let unique = |file: ToolFile| {
            let tool = file.tool.and_then(|tool| {
                if names.insert(tool.name.clone()) {
                    Ok(tool)
                } else {
                    Err(format!("an earlier file has the name {}", tool.name))
                }
            });
            ToolFile { tool, ..file }
        };
        let too_many = |path: &PathBuf| ToolFile {
            path: path.clone(),
            text: String::new(),
            tool: Err(format!("it and all after it are past the limit of {} files", limits::TOOL_FILES)),
        };
        paths
            .iter()
            .take(limits::TOOL_FILES)
            .map(|path| ToolFile::read(path))
            .map(unique)
            .chain(paths.get(limits::TOOL_FILES).map(too_many))
            .collect()
    }

    pub fn usable(&self) -> Result<&HandWritten, Diagnosis> {
        self.tool.as_ref().map_err(|why| Diagnosis::new(format!("{} is no tool: {why}", self.path.display()), "", ""))
    }
}
