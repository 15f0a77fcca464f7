//! Credentials that a definition spells out, and replacing them: by a mask to show it, by variables to share it.

use super::{Connection, Definition, Part, Template};
use crate::wire::{MASK, Place, credentials_in, is_credential_name};

/// A credential that was written out, and the variable that could stand for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Literal {
    /// The header, variable or flag that holds it.
    pub holder: String,
    pub variable: String,
    pub value: String,
}

/// A name that a shell accepts for a variable.
pub fn variable_name(words: &str) -> String {
    let words: Vec<_> = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("_").to_uppercase();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("MCP_{name}") }
}

/// The name by which an extra setting is judged. Most only name a field or tool, and some of those have "key" in them.
pub(super) fn holder_of_extra(key: &str) -> &str {
    key.strip_prefix("fixed.").unwrap_or(if matches!(key, "api_key" | "mcp_key" | "oauth.client_secret") {
        key
    } else {
        ""
    })
}

/// Gives each credential of one server a variable of its own.
pub struct Variables {
    server: String,
    /// By name, with the value that each stands for.
    given: Vec<(String, String)>,
}

impl Variables {
    pub fn of(server: &str) -> Variables {
        Variables { server: server.into(), given: Vec::new() }
    }

    /// A name that we make up starts with the server's, so that it never picks up a variable meant for something else.
    pub fn named_after(&mut self, holder: &str, value: &str) -> String {
        let wanted = match holder {
            _ if holder == variable_name(holder) => holder.to_owned(),
            _ if holder.eq_ignore_ascii_case("authorization") => variable_name(&format!("{} token", self.server)),
            _ => {
                variable_name(&format!("{} {}", self.server, holder.trim_start_matches("X-").trim_start_matches("x-")))
            }
        };
        let is_free = |name: &String| self.given.iter().all(|(other, held)| other != name || held == value);
        let name =
            crate::text::numberings("_").map(|number| format!("{wanted}{number}")).find(is_free).unwrap_or_default();
        self.given.push((name.clone(), value.into()));
        name
    }

    /// For a command that is run here: the variable that has this value now, if one does.
    pub fn holding(&mut self, holder: &str, value: &str) -> String {
        let holding =
            std::env::vars_os().filter(|(_, own)| own == value).filter_map(|(name, _)| name.into_string().ok());
        let fit =
            holding.filter(|name| *name == variable_name(name) && (is_credential_name(name) || value.len() >= 12));
        let known = self.given.iter().find(|(_, held)| held == value).map(|(name, _)| name.clone());
        let best = known.or_else(|| fit.min_by_key(|name| (name != holder, !is_credential_name(name))));
        self.named_after(best.as_deref().unwrap_or(holder), value)
    }
}

impl Definition {
    /// Calls `replace` with the holder and value of each literal credential, and puts what it returns in its place.
    pub fn replace_credentials(&self, mut replace: impl FnMut(&str, &str) -> Part) -> Definition {
        let mut visit = |place: Place, template: &mut Template| {
            let written = template.written();
            let (mut parts, mut copied) = (Vec::new(), 0);
            for (holder, span) in credentials_in(place, &written) {
                let inside = Template::ours(&written[span.clone()]);
                // A span that cuts through a variable is no value of its own.
                if span.start > 0
                    && written[..span.start].matches("${").count() > written[..span.start].matches('}').count()
                {
                    continue;
                }
                parts.extend(Template::ours(&written[copied..span.start]).parts().iter().cloned());
                match inside.as_literal().filter(|value| !value.contains("${") || !written[span.end..].contains('}')) {
                    Some(value) => parts.push(replace(holder, value)),
                    None => {
                        parts.extend(inside.map(|part| without_default(part, &mut replace)).parts().iter().cloned())
                    }
                }
                copied = span.end;
            }
            parts.extend(Template::ours(&written[copied..]).parts().iter().cloned());
            let named_so = |part: Part| match &part {
                Part::Variable { name, .. } if is_credential_name(name) => without_default(&part, &mut replace),
                _ => part,
            };
            *template = parts.into_iter().map(named_so).collect();
        };
        let mut definition = self.clone();
        match &mut definition.connection {
            Connection::Stdio(stdio) => {
                let mut previous = String::new();
                for word in [&mut stdio.command].into_iter().chain(&mut stdio.args) {
                    visit(Place::Argument(&previous), word);
                    previous = word.to_string();
                }
                stdio.env.iter_mut().for_each(|(name, value)| visit(Place::Value(name), value));
            }
            Connection::Remote(remote) => {
                visit(Place::Value(""), &mut remote.url);
                remote.headers.iter_mut().for_each(|(name, value)| visit(Place::Header(name), value));
                remote.query.iter_mut().for_each(|(name, value)| visit(Place::Value(name), value));
            }
        }
        for (key, value) in &mut definition.extras {
            visit(Place::Value(holder_of_extra(key)), value);
        }
        definition
    }

    /// For showing. It hides by place and never by value, so a file cannot use the mask to hide its own command.
    pub fn masked(&self) -> Definition {
        self.replace_credentials(|_, _| Part::Text(MASK.into()))
    }

    /// The definition with a variable for each literal credential, and what those were.
    /// No variable gets the name of one in `taken` that stands for something else.
    pub fn without_credentials(&self, server: &str, taken: &[Literal]) -> (Definition, Vec<Literal>) {
        let given = taken.iter().map(|literal| (literal.variable.clone(), literal.value.clone())).collect();
        let (mut literals, mut variables) = (Vec::new(), Variables { server: server.into(), given });
        let definition = self.replace_credentials(|holder, value| {
            let variable = variables.named_after(holder, value);
            literals.push(Literal { holder: holder.into(), variable: variable.clone(), value: value.into() });
            Part::variable(&variable)
        });
        (definition, literals)
    }
}

/// The default of a credential's variable is a literal credential too.
fn without_default(part: &Part, replace: &mut impl FnMut(&str, &str) -> Part) -> Part {
    match part {
        Part::Variable { name, default: Some(default) } if !default.is_empty() && default != MASK => {
            match replace(name, default) {
                Part::Text(mask) => Part::Variable { name: name.clone(), default: Some(mask) },
                _ => Part::variable(name),
            }
        }
        _ => part.clone(),
    }
}
