//! From an operation's arguments to its HTTP request. Whatever was typed stays one value.

use reqwest::Method;
use url::Url;

use super::document::Document;
use super::operation::{Body, Format, GROUPS, Operation, Parameter, style_of};
use crate::json::{self, Index, Json, Type};
use crate::text::percent_encoded;
use crate::transport::{Fetch, Pairs};

/// A value's parts: one, a list's items, or an object's members with their keys. Each is spelled by `spell`.
fn parts(value: Json, style: &str, spell: fn(&str) -> String) -> Vec<(Option<String>, String)> {
    let text =
        |value: Json| {
            spell(&value.text().unwrap_or_else(|| {
                if value.kind() == Type::Null { "".into() } else { json::compact(value.raw()).into() }
            }))
        };
    match value.kind() {
        _ if style == "json" => vec![(None, spell(&json::compact(value.raw())))],
        Type::Array | Type::Object => {
            value.children().map(|part| (part.key().map(|key| spell(&key)), text(part))).collect()
        }
        _ => vec![(None, text(value))],
    }
}

fn joined(parts: Vec<(Option<String>, String)>, separator: &str) -> String {
    parts.into_iter().flat_map(|(key, text)| key.into_iter().chain([text])).collect::<Vec<_>>().join(separator)
}

/// For a path or a header.
fn inline(parameter: &Parameter, value: Json, spell: fn(&str) -> String) -> String {
    let (parts, name) = (parts(value, &parameter.style, spell), spell(&parameter.name));
    let (lead, separator, own_key) = match parameter.style.as_str() {
        "label" => (".", ".", None),
        "matrix" => (";", ";", Some(name)),
        _ => ("", ",", None),
    };
    let keyed =
        |key: Option<String>, text: String| key.or(own_key.clone()).map_or(text.clone(), |key| format!("{key}={text}"));
    match parameter.explodes {
        true => {
            lead.to_owned() + &parts.into_iter().map(|(key, text)| keyed(key, text)).collect::<Vec<_>>().join(separator)
        }
        false => lead.to_owned() + &keyed(None, joined(parts, ",")),
    }
}

/// For a query or a form: `name=value` pairs, encoded.
fn pairs(name: &str, value: Json, (style, explodes): (&str, bool)) -> Vec<String> {
    let (parts, encoded) = (parts(value, style, percent_encoded), percent_encoded(name));
    match style {
        "deepObject" if value.has_children() => {
            let inner = |part: Json| {
                pairs(
                    &format!("{name}[{}]", part.key().unwrap_or_else(|| part.position().to_string().into())),
                    part,
                    (style, true),
                )
            };
            value.children().flat_map(inner).collect()
        }
        _ if explodes => {
            parts.into_iter().map(|(key, text)| format!("{}={text}", key.as_ref().unwrap_or(&encoded))).collect()
        }
        "spaceDelimited" => vec![format!("{encoded}={}", joined(parts, "%20"))],
        "pipeDelimited" => vec![format!("{encoded}={}", joined(parts, "%7C"))],
        _ => vec![format!("{encoded}={}", joined(parts, ","))],
    }
}

fn members(object: Json<'_>) -> impl Iterator<Item = (String, Json<'_>)> {
    object
        .children()
        .filter(|member| member.kind() != Type::Null)
        .filter_map(|member| Some((member.key()?.into_owned(), member)))
}

fn multipart(document: &Document, media: Json, value: Json) -> (String, String) {
    // A digest of the content is not in the content.
    let boundary = format!("loupe-{}", &crate::config::digest(&value.raw_text().into())[..32]);
    let is_file = |name: &str| {
        let field =
            document.followed(document.followed(media.get("schema")?).ok()?.get("properties")?.get(name)?).ok()?;
        let field = field.get("items").unwrap_or(field);
        Some(field.text_of("format").as_deref() == Some("binary") || field.get("contentMediaType").is_some())
    };
    let mut body = String::new();
    for (name, member) in members(value) {
        let quoted = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let file = if is_file(&name) == Some(true) { format!("; filename=\"{quoted}\"") } else { String::new() };
        for part in if member.kind() == Type::Array { member.items().collect() } else { vec![member] } {
            let kind = if part.kind() == Type::Object { "Content-Type: application/json\r\n" } else { "" };
            body += &format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"{quoted}\"{file}\r\n{kind}\r\n{}\r\n",
                part.text_or_raw()
            );
        }
    }
    (format!("multipart/form-data; boundary={boundary}"), format!("{body}--{boundary}--"))
}

/// Its media type and text.
fn body(document: &Document, body: &Body, value: Json) -> Result<(String, String), String> {
    let media = document.node(body.media);
    let text = match body.format {
        Format::Json => json::compact(value.raw()),
        Format::Text => value.text_or_raw().into(),
        _ if value.kind() != Type::Object => return Err("The body of a form must be an object".into()),
        Format::Multipart => return Ok(multipart(document, media, value)),
        Format::Form => {
            let field = |(name, member): (String, Json)| {
                let encoding = media
                    .get("encoding")
                    .and_then(|all| all.get(&name))
                    .filter(|own| own.get("style").or(own.get("explode")).is_some());
                let (style, explodes) = style_of(
                    encoding,
                    if encoding.is_none() && member.kind() == Type::Object { "json" } else { "form" },
                );
                pairs(&name, member, (&style, explodes))
            };
            members(value).flat_map(field).collect::<Vec<_>>().join("&")
        }
    };
    Ok((body.media_type.replace("text/*", "text/plain"), text))
}

pub fn request(document: &Document, operation: &Operation, base: &Url, arguments: &str) -> Result<Fetch, String> {
    let arguments =
        Index::parse(arguments.to_owned()).map_err(|error| format!("The arguments are not JSON: {error}"))?;
    // Some documents tell two operations on one path apart by a fragment or a query.
    let template = operation.path.split('#').next().unwrap_or_default();
    let (mut path, fixed) =
        template.split_once('?').map_or((template.to_owned(), None), |(path, query)| (path.into(), Some(query)));
    let mut query: Vec<_> = base.query().into_iter().chain(fixed).map(String::from).collect();
    let mut headers: Pairs = vec![("accept".into(), "application/json, */*;q=0.8".into())];
    for (group, given) in members(arguments.root()).filter(|(group, _)| group != "body" || operation.body.is_none()) {
        let place =
            GROUPS.iter().find(|(_, name)| *name == group).ok_or_else(|| format!("The operation takes no {group}"))?.0;
        for (name, value) in members(given) {
            let known =
                operation.parameters.iter().find(|parameter| parameter.place == place && parameter.name == name);
            let parameter = known.ok_or_else(|| format!("{group} has no {name}"))?;
            match place {
                "query" => {
                    let added = pairs(&name, value, (&parameter.style, parameter.explodes));
                    // An exploded object names its own keys.
                    let is_fixed = |key: &std::borrow::Cow<str>| base.query_pairs().any(|(own, _)| own == *key);
                    let keys = added.iter().flat_map(|pair| url::form_urlencoded::parse(pair.as_bytes()));
                    if let Some(key) = keys.map(|(key, _)| key).find(is_fixed) {
                        return Err(format!("The entry sets {key} itself"));
                    }
                    query.extend(added);
                }
                "header" => headers.push((name, inline(parameter, value, str::to_owned))),
                _ => match inline(parameter, value, percent_encoded) {
                    segment if segment.is_empty() => return Err(format!("An empty {name} would make it another path")),
                    segment => path = path.replace(&format!("{{{name}}}"), &segment),
                },
            }
        }
    }
    if let Some(unfilled) = path.split('{').nth(1).and_then(|rest| rest.split('}').next()) {
        return Err(format!("pathParameters.{unfilled} is required"));
    }
    // No spelling of these survives in a URL.
    if path.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err("A path parameter of . or .. would make it another path".into());
    }
    let mut url = crate::transport::below(base, &format!("/{}", path.trim_start_matches('/')));
    url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
    let content = operation
        .body
        .as_ref()
        .zip(arguments.root().get("body"))
        .map(|(kind, value)| body(document, kind, value))
        .transpose()?;
    headers.extend(content.as_ref().map(|(media_type, _)| ("content-type".into(), media_type.clone())));
    let method = Method::from_bytes(operation.method.to_uppercase().as_bytes()).map_err(|error| error.to_string())?;
    // Some servers want a length with these even where there is no body.
    let empty = matches!(operation.method, "post" | "put" | "patch").then(String::new);
    Ok(Fetch {
        method,
        url,
        headers,
        overrides: Vec::new(),
        body: content.map(|(_, text)| text).or(empty).map(Into::into),
    })
}
