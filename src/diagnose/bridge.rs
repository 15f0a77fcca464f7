//! The error table of Bridge's guide, each row as a cause and a fix.

pub type Row = (&'static str, &'static str);

pub const UNAUTHORIZED: Row = (
    "Bridge takes a token that is exchanged for a service key, and the key is missing, wrong or expired.",
    "Check api_key (SERVICE_API_KEY in .env) with kind = \"bridge\", or make a new key with MCP access in the platform's admin.",
);
pub const UNREACHABLE: Row = (
    "Bridge's address is wrong, or the network does not reach it.",
    "Check that url (BRIDGE_MCP_SERVER_URL) is your account's, ending in /kaif/v2/mcp/tools. Dev mode needs the VPN.",
);
pub const WRONG_DEPLOYMENT: Row = (
    "Bridge answers so when X-Instance-Id is missing or wrong.",
    "Set deployment to the exact name in deployment_registration.json.",
);

pub const NOT_ALLOWED: Row = (
    "Bridge has no such tool, or it is not assigned to the deployment's profile.",
    "Check the exact name in the list, and add the tool under mcp_tools in deployment_registration.json.",
);
const BY_WORDS: [(&str, Row); 3] = [
    (
        "request body is not valid json",
        (
            "Bridge takes only a JSON-RPC 2.0 envelope, and no flat body.",
            "Send jsonrpc, method and params. For the handshake, which Bridge's guide does not use, set kind = \"bridge\".",
        ),
    ),
    (
        "agent instance not found",
        (
            "Without the header X-Route-Version: v3, Bridge uses its default routing.",
            "Set kind = \"bridge\", which sends it, or add -H 'X-Route-Version: v3'. Then check deployment.",
        ),
    ),
    ("tool not allowed for profile", NOT_ALLOWED),
];

/// The row that an error's body names. The guide's capitals are not certain.
pub fn by_words(body: &[u8]) -> Option<Row> {
    let start = crate::text::excerpt_bytes(body, 2_000).to_lowercase();
    BY_WORDS.iter().find(|(words, _)| start.contains(words)).map(|(_, row)| *row)
}
