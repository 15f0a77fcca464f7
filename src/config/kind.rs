//! The kinds of server, and the settings that each takes beside its command or address. All of it is data.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Mcp,
    Bridge,
    Jarvis,
    Hive,
    ConvergeSense,
    GramDynamic,
    /// Any other catalog behind meta-tools, which `names` must then describe.
    MetaTools,
    OpenApi,
    Custom,
    Gram,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Text,
    Switch,
    Choice(&'static [&'static str]),
    /// A table, of these keys or with none listed of any. Its entries are kept as `table.key`.
    Table(&'static [&'static str]),
}

#[derive(Clone, Copy, Debug)]
pub struct Extra {
    pub key: &'static str,
    pub shape: Shape,
    pub about: &'static str,
    /// What a new entry's form starts with.
    pub suggestion: &'static str,
}

const fn text(key: &'static str, suggestion: &'static str, about: &'static str) -> Extra {
    Extra { key, shape: Shape::Text, about, suggestion }
}

const fn shaped(key: &'static str, shape: Shape, about: &'static str) -> Extra {
    Extra { key, shape, about, suggestion: "" }
}

/// For every server with a `url`.
const OF_HTTP: [Extra; 4] = [
    text("api_key", "", "Sent as a bearer token, or with token_url exchanged for one."),
    text("token_url", "", "Where api_key is posted as JSON, to get a token."),
    text("api_key_field", "", "The member that holds the key in that request: apikey unless given."),
    text("token_field", "", "The member that holds the token in its answer: token unless given."),
];
const OAUTH: Extra = shaped(
    "oauth",
    Shape::Table(&[
        "client_id",
        "client_secret",
        "scopes",
        "redirect_uri",
        "issuer",
        "client_metadata_url",
        "grant",
        "private_key_file",
        "algorithm",
    ]),
    "For logging in, where the server does not register us by itself.",
);
/// For every MCP server.
const OF_PROTOCOL: [Extra; 2] = [
    shaped("roots", Shape::Table(&[]), "By name, the folders that the server is told it may work in."),
    shaped("prefer_tasks", Shape::Switch, "true runs a tool as a task wherever it may be one."),
];
const OF_MCP: [Extra; 1] = [shaped("handshake", Shape::Switch, "false sends plain JSON-RPC, with no initialize.")];
const OF_BRIDGE: [Extra; 7] = [
    text("host", "${KAIF_HOST}", "The platform's address, which gives out the token."),
    text("api_key", "${SERVICE_API_KEY}", "A service key with MCP access."),
    text("account_id", "${BRIDGE_ACCOUNT_ID}", "Calls need it."),
    text("deployment", "", "Calls need it: the name in deployment_registration.json."),
    text("tenant_id", "", "The account id unless given."),
    text("route_version", "", "v3 unless given."),
    shaped("groups", Shape::Table(&[]), "By prefix, a backing server's name where it is not PREFIX-mcp."),
];
const OF_JARVIS: [Extra; 4] = [
    text("api_key", "", "Sent as a bearer token."),
    text("namespace", "", "Lists only this namespace or category."),
    shaped("dialect", Shape::Choice(&["guide", "reference"]), "/api/tools or /tools. Both are tried unless given."),
    shaped(
        "names",
        Shape::Table(&["input_field", "result_field", "error_field", "duration_field"]),
        "Other spellings.",
    ),
];
const OF_OPENAPI: [Extra; 1] = [text("document", "", "A file or a URL: OpenAPI 3.0 or 3.1, as JSON or YAML.")];
const OF_CUSTOM: [Extra; 1] = [text("folder", "", "It holds a JSON file for each tool.")];
const OF_GRAM: [Extra; 6] = [
    text("toolset", "", "The toolset's slug."),
    text("api_key", "${GRAM_API_KEY}", "A key with the producer scope."),
    text("project", "", "The project's slug, if there are several."),
    text("environment", "", "The stored variables that calls use."),
    text("mcp_key", "", "For calls, if api_key lacks the consumer scope."),
    text("mcp_url", "", "The MCP endpoint, if it is on a domain of its own."),
];
/// What `names` can say of a catalog behind meta-tools.
#[rustfmt::skip]
const META_NAMES: [&str; 36] = [
    "context_tool", "search_tool", "describe_tool", "run_tool", "job_tool",
    "query_argument", "limit_argument", "cursor_argument", "offset_argument", "describe_argument", "tool_argument",
    "input_argument", "key_argument", "key_header", "mode_argument", "job_argument",
    "workspace_field", "permissions_field", "tools_field", "total_field", "cursor_field", "name_field", "schema_field",
    "job_field", "status_field", "description_field", "error_field", "freshness_field", "observed_field", "snapshot_field",
    "warnings_field", "connector_digest_field", "contract_digest_field",
    "pending_states", "done_states", "failed_states",
];
const OF_META_TOOLS: [Extra; 3] = [
    shaped("mode", Shape::Choice(&["policy", "live"]), "For calls that do not choose: policy unless given."),
    shaped("names", Shape::Table(&META_NAMES), "Tools, arguments and fields that are not recognised."),
    shaped("fixed", Shape::Table(&[]), "Arguments for every meta-tool that has them, such as a workspace's id."),
];

impl Kind {
    const NAMES: [(Kind, &str); 10] = [
        (Kind::Mcp, "mcp"),
        (Kind::Bridge, "bridge"),
        (Kind::Jarvis, "jarvis"),
        (Kind::Hive, "hive"),
        (Kind::ConvergeSense, "convergesense"),
        (Kind::GramDynamic, "gram-dynamic"),
        (Kind::MetaTools, "meta-tools"),
        (Kind::OpenApi, "openapi"),
        (Kind::Custom, "custom"),
        (Kind::Gram, "gram"),
    ];

    pub fn other_than_mcp() -> Vec<&'static str> {
        Kind::NAMES[1..].iter().map(|(_, name)| *name).collect()
    }

    pub fn name(self) -> &'static str {
        Kind::NAMES.iter().find(|(kind, _)| *kind == self).map_or("", |(_, name)| name)
    }

    pub fn needs_url(self) -> bool {
        matches!(self, Kind::Bridge | Kind::Jarvis | Kind::Hive) || self.may_lack_url()
    }

    pub fn may_lack_url(self) -> bool {
        self.main_setting().is_some()
    }

    /// The setting that says which server it is, where its url need not.
    pub fn main_setting(self) -> Option<&'static str> {
        match self {
            Kind::OpenApi => Some("document"),
            Kind::Custom => Some("folder"),
            Kind::Gram => Some("toolset"),
            _ => None,
        }
    }

    pub fn suggested_url(self) -> &'static str {
        if self == Kind::Bridge { "${BRIDGE_MCP_SERVER_URL}" } else { "" }
    }

    /// Its own settings first.
    pub fn extras(self, has_url: bool) -> Vec<Extra> {
        let own: &[Extra] = match self {
            Kind::Mcp if has_url => &OF_MCP,
            Kind::Mcp | Kind::Hive => &[],
            Kind::Bridge => &OF_BRIDGE,
            Kind::Jarvis => &OF_JARVIS,
            Kind::OpenApi => &OF_OPENAPI,
            Kind::Custom => return OF_CUSTOM.into(),
            Kind::Gram => return OF_GRAM.into(),
            Kind::ConvergeSense | Kind::GramDynamic | Kind::MetaTools => &OF_META_TOOLS,
        };
        let general = OF_HTTP.iter().filter(|general| has_url && own.iter().all(|own| own.key != general.key));
        let of_mcp = OF_PROTOCOL
            .iter()
            .filter(|_| self == Kind::Mcp)
            .chain([&OAUTH].into_iter().filter(|_| has_url && self.speaks_mcp()));
        own.iter().chain(general).chain(of_mcp).copied().collect()
    }

    pub fn speaks_mcp(self) -> bool {
        !matches!(self, Kind::Bridge | Kind::Jarvis) && !self.may_lack_url()
    }

    /// The kinds that have the setting `key`.
    pub fn having(key: &str) -> Vec<&'static str> {
        let has_it = |(kind, _): &&(Kind, &str)| kind.extras(true).iter().any(|extra| extra.key == key);
        Kind::NAMES.iter().filter(has_it).map(|(_, name)| *name).collect()
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Kind, String> {
        let known = Kind::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        known.map(|(kind, _)| *kind).ok_or_else(|| format!("the kinds are mcp, {}", Kind::other_than_mcp().join(", ")))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// Whether the setting is a path, which starts from the folder of its file.
pub(super) fn is_path(key: &str) -> bool {
    key.starts_with("roots.") || matches!(key, "oauth.private_key_file" | "document" | "folder")
}

/// An entry's extra settings, with their variables filled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extras(pub Vec<(String, String)>);

impl Extras {
    /// An empty one counts as absent, as `${NAME:-}` leaves it.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn name(&self, role: &str) -> Option<&str> {
        self.get(&format!("names.{role}"))
    }
}
