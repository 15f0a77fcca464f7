//! A registry's `server.json`: one server, and each of its packages and remotes a way to reach it.

use std::path::Path;

use super::definition::Named;
use super::node::{Mistake, Node};
use super::reader::passed_through;
use super::{Connection, Definition, Input, Part, Remote, Stdio, Template};

/// By registry: the usual runtime, what it needs before its own arguments, and what joins a package to its version.
const RUNTIMES: [(&str, &str, &[&str], &str); 4] = [
    ("npm", "npx", &["-y"], "@"),
    ("pypi", "uvx", &[], "@"),
    ("oci", "docker", &["run", "-i", "--rm"], ":"),
    ("nuget", "dnx", &["--yes"], "@"),
];

pub struct Way<'a> {
    pub name: String,
    /// Tells it from the server's other ways.
    pub label: String,
    pub node: &'a Node,
    pub definition: Result<Definition, Mistake>,
}

pub fn ways<'a>(root: &'a Node, folder: &Path) -> Vec<Way<'a>> {
    let server = root.get("server").unwrap_or(root);
    let name = server.text_of("name").and_then(|name| name.rsplit('/').next()).unwrap_or("server");
    let way = |node: &'a Node, is_package: bool| {
        let mut builder = Builder::default();
        let connection = if is_package { builder.package(node) } else { builder.remote(node) };
        let description = server.text_of("description").map(String::from);
        let definition = connection.map(|connection| Definition {
            description,
            inputs: builder.inputs,
            ..Definition::new(connection, folder)
        });
        let label =
            if is_package { field(node, "registryType").and_then(Node::text).unwrap_or("package") } else { "remote" };
        Way { name: name.into(), label: label.into(), node, definition }
    };
    let packages = list(server, "packages").iter().map(|package| way(package, true));
    packages.chain(list(server, "remotes").iter().map(|remote| way(remote, false))).collect()
}

/// Older files spell `runtimeHint` as `runtime_hint`.
fn field<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    let older: String =
        key.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase())).collect();
    node.any(&[key, &older])
}

fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    field(node, key).map_or(&[], Node::items)
}

fn flag(node: &Node, key: &str) -> bool {
    field(node, key).and_then(Node::scalar) == Some("true")
}

#[derive(Default)]
struct Builder {
    inputs: Vec<Input>,
}

impl Builder {
    fn ask(&mut self, id: &str, about: &Node) -> Part {
        self.inputs.push(Input {
            id: id.into(),
            description: about.text_of("description").map(String::from),
            secret: flag(about, "isSecret"),
            default: about.get("default").and_then(Node::scalar).map(String::from),
            options: list(about, "choices").iter().filter_map(Node::scalar).map(String::from).collect(),
        });
        Part::Input(id.into())
    }

    /// `text` with each `{name}` that `holder` declares made an input.
    fn fill(&mut self, text: &str, holder: &Node) -> Template {
        let declared = |piece: &str| {
            let (before, name) = piece.strip_suffix('}')?.rsplit_once('{')?;
            Some((before.to_owned(), name.to_owned(), holder.get("variables")?.get(name)?))
        };
        let parts = text.split_inclusive('}').flat_map(|piece| match declared(piece) {
            Some((before, name, about)) => {
                let fixed = about.get("value").and_then(Node::scalar).map(|value| Part::Text(value.into()));
                vec![Part::Text(before), fixed.unwrap_or_else(|| self.ask(&name, about))]
            }
            None => vec![Part::Text(piece.into())],
        });
        parts.collect()
    }

    /// The value of an argument, variable or header. `None` if it has none and needs none.
    fn value(&mut self, node: &Node) -> Option<Template> {
        if let Some(text) = node.any(&["value", "default"]).and_then(Node::scalar) {
            return Some(self.fill(text, node));
        }
        let id = field(node, "valueHint").or(node.get("name")).and_then(Node::text).unwrap_or("value");
        flag(node, "isRequired").then(|| [self.ask(id.trim_start_matches('-'), node)].into_iter().collect())
    }

    fn named(&mut self, nodes: &[Node], otherwise: impl Fn(&str) -> Option<Template>) -> Named {
        let pair = |node: &Node| {
            let name = node.text_of("name")?;
            Some((name.to_owned(), self.value(node).or_else(|| otherwise(name))?))
        };
        nodes.iter().filter_map(pair).collect()
    }

    fn arguments(&mut self, nodes: &[Node]) -> Vec<Template> {
        let words = |node: &Node| match (
            node.text_of("name").filter(|_| node.text_of("type") == Some("named")),
            self.value(node),
        ) {
            (Some(name), Some(value)) if name.starts_with("--") => {
                vec![[Part::Text(format!("{name}="))].into_iter().chain(value.parts().iter().cloned()).collect()]
            }
            (Some(name), Some(value)) => vec![Template::literal(name), value],
            (_, value) => value.into_iter().collect(),
        };
        nodes.iter().flat_map(words).collect()
    }

    fn package(&mut self, package: &Node) -> Result<Connection, Mistake> {
        let text = |key| field(package, key).and_then(Node::text);
        let kind = text("registryType").or(text("registryName")).unwrap_or_default();
        let usual = RUNTIMES.iter().find(|(registry, ..)| *registry == kind);
        let runtime = text("runtimeHint").or(usual.map(|(_, runtime, ..)| *runtime));
        let (runtime, identifier) = runtime.zip(text("identifier").or(text("name"))).ok_or_else(|| {
            package.mistake(
                format!("a package of type {kind:?} cannot be started from this file"),
                "Install it, and add it by its command.",
            )
        })?;
        if package
            .get("transport")
            .and_then(|transport| transport.text_of("type"))
            .is_some_and(|transport| transport != "stdio")
        {
            return Err(package.mistake("this package serves HTTP", "Start it yourself, and add it by its URL."));
        }
        let (lead, joint) = usual
            .filter(|(_, usual, ..)| *usual == runtime)
            .map_or((&[][..], None), |(_, _, lead, joint)| (*lead, Some(*joint)));
        let env = self.named(list(package, "environmentVariables"), |name| Some(passed_through(name)));
        let own = self.arguments(list(package, "runtimeArguments"));
        let mut args: Vec<_> = lead.iter().map(|word| Template::literal(word)).collect();
        args.extend(own.into_iter().filter(|word| word.as_literal().is_none_or(|word| !lead.contains(&word))));
        if runtime == "docker" {
            args.extend(env.iter().flat_map(|(name, _)| ["-e", name].map(Template::literal)));
        }
        let version = joint
            .zip(text("version"))
            .filter(|(joint, _)| *joint != ":" || !identifier.rsplit('/').take(1).any(|name| name.contains(':')));
        args.push(Template::literal(
            &version.map_or(identifier.into(), |(joint, version)| format!("{identifier}{joint}{version}")),
        ));
        let given = self.arguments(list(package, "packageArguments"));
        args.extend((runtime == "dnx" && !given.is_empty()).then(|| Template::literal("--")));
        args.extend(given);
        Ok(Connection::Stdio(Stdio { command: Template::literal(runtime), args, env, ..Stdio::default() }))
    }

    fn remote(&mut self, remote: &Node) -> Result<Connection, Mistake> {
        let url = self.fill(remote.text_of("url").ok_or_else(|| remote.mistake("it has no url", ""))?, remote);
        let sse = remote.any(&["type", "transport_type"]).and_then(Node::text) == Some("sse");
        Ok(Connection::Remote(Remote {
            url,
            headers: self.named(list(remote, "headers"), |_| None),
            sse,
            ..Remote::default()
        }))
    }
}
