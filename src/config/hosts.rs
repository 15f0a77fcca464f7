//! What we know of other hosts, as data: where their files are, where the servers are in them, how variables look.

use std::path::Path;

use super::Kind;
use super::node::Node;
use super::template::Syntax;

/// The folder from which a file's path starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    Project,
    Home,
    /// `$XDG_CONFIG_HOME` or `~/.config`, on macOS too.
    Config,
    /// The same, but `~/Library/Application Support` on macOS.
    Apps,
    /// This variable if it is set, and otherwise the given folder in the home folder.
    Moved(&'static str, &'static str),
    /// This variable, and nowhere if it is not set.
    Variable(&'static str),
}

/// How a host switches servers off from outside their entries.
#[derive(Clone, Copy, Debug)]
pub enum Switch {
    /// A list of names that are off.
    Off(Keys),
    /// A list of the only names that are on.
    Only(Keys),
    /// A file of this name that maps names to `{"enabled": false}`.
    File(&'static str),
}

/// A path of keys. [`PROJECT`] stands for a project's folder.
pub type Keys = &'static [&'static str];
pub const PROJECT: &str = "<project>";

#[derive(Debug)]
pub struct Host {
    pub name: &'static str,
    pub files: &'static [(Root, &'static str)],
    pub servers_at: &'static [Keys],
    pub syntax: Syntax,
    /// The seconds in one unit of an entry's `timeout`, if that is known to be a call's timeout.
    pub timeout_unit: Option<f64>,
    pub switches: &'static [Switch],
    /// A relative `cwd` starts from the file's folder, and not from the project's.
    pub paths_from_file: bool,
    /// A server without `cwd` runs in the project's folder, and not in ours.
    pub runs_in_project: bool,
    /// What its `http` transport really is.
    pub http_kind: Kind,
    /// Words in a file's path, and keys at its top or in an entry, that point to this host.
    pub path_hints: &'static [&'static str],
    pub key_hints: &'static [&'static str],
}

/// Any file with `mcpServers`.
pub const COMMON: Host = Host {
    name: "mcpServers file",
    files: &[],
    servers_at: &[&["mcpServers"]],
    syntax: Syntax::Braces,
    timeout_unit: None,
    switches: &[],
    paths_from_file: false,
    runs_in_project: false,
    http_kind: Kind::Mcp,
    path_hints: &[],
    key_hints: &[],
};

pub const OURS: Host = Host {
    name: "mcp-loupe",
    servers_at: &[&["servers"]],
    syntax: Syntax::Ours,
    timeout_unit: Some(1.0),
    paths_from_file: true,
    ..COMMON
};

pub const REGISTRY: Host = Host { name: "MCP registry", servers_at: &[], ..COMMON };

pub const HOSTS: &[Host] = &[
    Host {
        name: "Claude Desktop",
        files: &[(Root::Apps, "Claude/claude_desktop_config.json")],
        syntax: Syntax::Literal,
        path_hints: &["claude_desktop"],
        key_hints: &["globalShortcut"],
        ..COMMON
    },
    Host {
        name: "Claude Code",
        files: &[(Root::Project, ".mcp.json"), (Root::Home, ".claude.json")],
        servers_at: &[&["projects", PROJECT, "mcpServers"], &["mcpServers"]],
        timeout_unit: Some(0.001),
        switches: &[
            Switch::Off(&["projects", PROJECT, "disabledMcpServers"]),
            Switch::Off(&["projects", PROJECT, "disabledMcpjsonServers"]),
        ],
        path_hints: &["/.mcp.json", "claude"],
        key_hints: &["projects"],
        ..COMMON
    },
    Host {
        name: "Cursor",
        files: &[(Root::Project, ".cursor/mcp.json"), (Root::Home, ".cursor/mcp.json")],
        path_hints: &["cursor"],
        ..COMMON
    },
    Host {
        name: "VS Code",
        files: &[
            (Root::Project, ".vscode/mcp.json"),
            (Root::Apps, "Code/User/mcp.json"),
            (Root::Apps, "Code/User/settings.json"),
        ],
        servers_at: &[&["servers"], &["mcp", "servers"]],
        runs_in_project: true,
        ..COMMON
    },
    Host {
        name: "Windsurf",
        files: &[
            (Root::Home, ".codeium/windsurf/mcp_config.json"),
            (Root::Home, ".codeium/mcp_config.json"),
            (Root::Home, ".config/devin/mcp_config.json"),
        ],
        path_hints: &["windsurf", "codeium", "devin"],
        key_hints: &["serverUrl"],
        ..COMMON
    },
    Host {
        name: "Codex",
        files: &[(Root::Project, ".codex/config.toml"), (Root::Moved("CODEX_HOME", ".codex"), "config.toml")],
        servers_at: &[&["mcp_servers"]],
        syntax: Syntax::Literal,
        ..COMMON
    },
    Host {
        name: "Gemini CLI",
        files: &[
            (Root::Project, ".gemini/settings.json"),
            (Root::Moved("GEMINI_CLI_HOME", ""), ".gemini/settings.json"),
            (Root::Moved("GEMINI_CLI_HOME", ""), ".gemini/mcp-server-enablement.json"),
            (Root::Home, "/etc/gemini-cli/settings.json"),
            (Root::Home, "/Library/Application Support/GeminiCli/settings.json"),
        ],
        syntax: Syntax::Shell,
        timeout_unit: Some(0.001),
        switches: &[
            Switch::Off(&["mcp", "excluded"]),
            Switch::Only(&["mcp", "allowed"]),
            Switch::File("mcp-server-enablement.json"),
        ],
        path_hints: &["gemini"],
        key_hints: &["httpUrl", "trust", "mcp"],
        ..COMMON
    },
    Host {
        name: "Zed",
        files: &[(Root::Project, ".zed/settings.json"), (Root::Config, "zed/settings.json")],
        servers_at: &[&["context_servers"]],
        syntax: Syntax::Literal,
        timeout_unit: Some(1.0),
        ..COMMON
    },
    Host {
        name: "Cline",
        files: &[
            (Root::Variable("CLINE_MCP_SETTINGS_PATH"), ""),
            (Root::Moved("CLINE_DIR", ".cline"), "data/settings/cline_mcp_settings.json"),
            (Root::Moved("CLINE_DIR", ".cline"), "mcp.json"),
            (Root::Apps, "Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"),
        ],
        timeout_unit: Some(1.0),
        path_hints: &["cline"],
        key_hints: &["autoApprove", "transportType"],
        ..COMMON
    },
    Host {
        name: "opencode",
        files: &[
            (Root::Project, "opencode.json"),
            (Root::Project, "opencode.jsonc"),
            (Root::Variable("OPENCODE_CONFIG"), ""),
            (Root::Config, "opencode/opencode.json"),
            (Root::Config, "opencode/opencode.jsonc"),
        ],
        servers_at: &[&["mcp"]],
        syntax: Syntax::BareBraces,
        ..COMMON
    },
    // Hive fills no variables itself, but its own examples are written as if it did, and so are our exports.
    Host {
        name: "Hive",
        files: &[(Root::Project, "mcp_servers.json")],
        servers_at: &[&["servers"], &[]],
        paths_from_file: true,
        http_kind: Kind::Hive,
        ..COMMON
    },
];

/// The nodes at `keys`, each with the project folder on the way to it. `project` limits that to one folder.
pub fn nodes_at<'a>(root: &'a Node, keys: Keys, project: Option<&Path>) -> Vec<(&'a Node, Option<&'a Path>)> {
    keys.iter().fold(vec![(root, None)], |found, key| {
        let below = |(node, folder): (&'a Node, Option<&'a Path>)| match *key {
            PROJECT => {
                let folders = node.members().iter().map(|(folder, inner)| (inner, Some(Path::new(folder))));
                folders.filter(|(_, folder)| project.is_none() || *folder == project).collect()
            }
            _ => node.get(key).map(|inner| (inner, folder)).into_iter().collect::<Vec<_>>(),
        };
        found.into_iter().flat_map(below).collect()
    })
}

pub fn looks_like_entry(node: &Node) -> bool {
    node.any(&["command", "url", "serverUrl", "httpUrl", "transport"])
        .is_some_and(|found| !looks_like_entry(found) || node.get("transport").is_some())
}

impl Host {
    /// The maps or lists of servers in a file of this host.
    pub fn collections<'a>(&self, root: &'a Node, project: Option<&Path>) -> Vec<(&'a Node, Option<&'a Path>)> {
        // Where the file is itself the map, only its content says so.
        let applies = |keys: &&Keys| {
            !keys.is_empty()
                || (root.get("servers").is_none() && root.members().iter().any(|(_, member)| looks_like_entry(member)))
        };
        self.servers_at.iter().filter(applies).flat_map(|keys| nodes_at(root, keys, project)).collect()
    }

    /// The host whose file this is, judged by its shape, and among hosts of one shape by its path and keys.
    pub fn of_file(path: &Path, root: &Node, is_toml: bool) -> Option<&'static Host> {
        if is_toml && root.get("mcp_servers").is_none() {
            return Some(&OURS);
        }
        if root
            .any(&["packages", "remotes"])
            .or(root.get("server").and_then(|server| server.any(&["packages", "remotes"])))
            .is_some()
        {
            return Some(&REGISTRY);
        }
        if root.get("servers").is_some_and(Node::is_list) {
            return HOSTS.last();
        }
        let mut fitting = HOSTS.iter().filter(|host| !host.collections(root, None).is_empty());
        if root.get("mcpServers").is_none() {
            return fitting.next();
        }
        let fitting: Vec<_> = fitting.collect();
        let tail: Vec<_> = path.iter().rev().take(2).map(|part| part.to_string_lossy().to_lowercase()).collect();
        let (file, folder) =
            (format!("/{}", tail.first().map_or("", String::as_str)), tail.get(1).map_or("", String::as_str));
        let entries = root.get("mcpServers").map_or(&[][..], Node::members);
        let has_key = |key: &&str| root.get(key).is_some() || entries.iter().any(|(_, entry)| entry.get(key).is_some());
        let by_path = fitting.iter().find(|host| {
            host.path_hints.iter().any(|hint| file.contains(hint) || folder.trim_start_matches('.') == *hint)
        });
        Some(by_path.or_else(|| fitting.iter().find(|host| host.key_hints.iter().any(has_key))).unwrap_or(&&COMMON))
    }
}
