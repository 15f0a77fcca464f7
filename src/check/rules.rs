//! Every rule, as data. Those about hosts come from dated public reports and not from tests, so they only warn.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Error,
    Warning,
    /// It never fails a check.
    Note,
}

/// A provider's special mode, whose rules are off unless asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    OpenAiStrict,
    /// Gemini's older `parameters` field. Its `parametersJsonSchema` takes all of this.
    GeminiParameters,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    pub mode: Option<Mode>,
    pub title: &'static str,
    /// Who minds, and when that was last reported.
    pub why: &'static str,
    pub fix: &'static str,
}

macro_rules! rules {
    ($($name:ident $id:literal $level:ident $(in $mode:ident)?, $title:literal, $why:literal, $fix:literal;)*) => {
        $(pub static $name: Rule = Rule {
            id: $id,
            level: Level::$level,
            mode: [$(Some(Mode::$mode),)? None][0],
            title: $title,
            why: $why,
            fix: $fix,
        };)*
        /// In the order of a report.
        pub static ALL: &[&Rule] = &[$(&$name),*];
    };
}

rules! {
    PROTOCOL "protocol" Error, "The server breaks the protocol",
        "", "";
    DUPLICATE_NAME "duplicate-name" Error, "A name is listed twice",
        "A call names its tool, so only one of them can be reached.", "Make the names unique.";
    NAME "name" Error, "The name is ill-formed",
        "MCP asks for 1 to 128 of A-Z a-z 0-9 _ - and the dot.", "Rename the tool.";
    MEMBER_TYPE "member-type" Error, "A member of the definition has the wrong type",
        "The SDKs refuse the whole list over it.", "Give it the type that MCP asks for, or leave it out.";
    SCHEMA_ROOT "schema-root" Error, "The input schema is not that of an object",
        "MCP requires it, and the SDKs refuse the whole list without it.", "Give it \"type\": \"object\" at its root.";
    SCHEMA "schema" Error, "The schema is invalid",
        "It fails the meta-schema of its dialect.", "Correct the keyword.";
    REFERENCE "reference" Error, "A $ref cannot be followed",
        "Clients do not fetch references.", "Put its target into the schema's own $defs.";
    BREAKING "breaking-change" Error, "A change can break callers",
        "", "Undo it, or save a new export if it is meant.";

    DESCRIPTION "description" Warning, "The tool has no description",
        "Agents choose by it. Amazon Q fails every request without one (2025-06).", "Say what it does and when to use it.";
    REQUIRED "required-unknown" Warning, "A required property is not defined",
        "An agent cannot know what to give.", "Define it under properties, or take it out of required.";
    OUTPUT_ROOT "output-root" Warning, "The output schema is not that of an object",
        "Clients from before 2026-07-28 refuse the whole list over it.", "Wrap the result in an object.";
    UNCHECKABLE "uncheckable" Warning, "The schema cannot be used to validate",
        "Its dialect or a pattern is not one that validators know.", "Use draft 2020-12 and ECMA-262 patterns.";
    NAME_DOT "name-dot" Warning, "The name has a dot",
        "Anthropic, OpenAI and Cursor reject a dot (2026-08).", "Use _ instead, or rename it with a variation.";
    NAME_START "name-start" Warning, "The name starts with a digit, dot or dash",
        "Gemini needs a letter or _ first (2026-03).", "Rename the tool.";
    NAME_LENGTH "name-length" Warning, "The name is over 64 characters",
        "Claude Desktop, OpenAI, Gemini and Bedrock allow 64 characters (2026-09).", "Shorten it.";
    NAME_PREFIXED "name-prefixed" Warning, "The name is too long with its server's before it",
        "Claude Code allows 64 characters with mcp__SERVER__, and Cursor under 60 with the server's name (2026-02).",
        "Shorten the tool's name or the server's.";
    NAME_CAPITALS "name-capitals" Note, "The name has capitals",
        "VS Code warns of capitals (2026-04).", "Use lower case.";
    DESCRIPTION_CUT "description-cut" Warning, "The text is over 2,048 characters",
        "Claude Code cuts it at 2,048 characters (2026-08).", "Shorten it, or put what matters first.";
    DESCRIPTION_LONG "description-long" Note, "The description is over 1,024 characters",
        "OpenAI has refused over 1,024 characters (2025-04).", "Shorten it.";
    PROPERTY_NAME "property-name" Warning, "An argument's name is refused",
        "Anthropic takes 1 to 64 of A-Z a-z 0-9 _ . - (2026-09).", "Rename the argument.";
    ROOT_UNION "root-union" Warning, "The root has oneOf, anyOf, allOf, enum or not",
        "Anthropic refuses the first three there, and OpenAI all five (2026-09).", "Move it into a property, or check it in the server.";
    ROOT_PROPERTIES "root-properties" Warning, "The root has no properties",
        "OpenAI needs the keyword even if it is empty (2025-12).", "Add \"properties\": {}.";
    OLD_KEYWORD "old-keyword" Warning, "A keyword has the form of an older draft",
        "Anthropic reads every schema as draft 2020-12 (2026-08).", "Give exclusive limits as numbers, and a tuple as prefixItems.";
    BOOLEAN_SCHEMA "boolean-schema" Warning, "A property's schema is true or false",
        "Claude Code and OpenCode then lose all of the server's tools, and Fireworks fails (2026-09).", "Give it an object with a type.";
    ARRAY_ITEMS "array-items" Warning, "An array has no items",
        "OpenAI, Gemini and VS Code fail the request (2026-08).", "Add items, also beside prefixItems.";
    LOOKAROUND "lookaround" Warning, "A pattern looks ahead or behind",
        "OpenAI refuses it, and llama.cpp then fails for all tools (2026-09).", "Simplify the pattern, or check it in the server.";
    UNTYPED "untyped" Note, "An argument has no type",
        "Gemini CLI has skipped such tools (2025-09).", "Give it a type.";
    TOOL_COUNT "tool-count" Warning, "There are too many tools",
        "OpenAI and Copilot take 128 in a request (2026-07), and Cursor 80 (2025-09).", "Offer fewer, as with a toolset and serve.";

    STRICT_REQUIRED "strict-required" Warning in OpenAiStrict, "Not every property is required",
        "OpenAI's strict mode refuses it (2026-01).", "Require it, and let it be null.";
    STRICT_CLOSED "strict-closed" Warning in OpenAiStrict, "An object allows other properties",
        "OpenAI's strict mode refuses it (2026-01).", "Add \"additionalProperties\": false.";
    STRICT_KEYWORD "strict-keyword" Warning in OpenAiStrict, "A format or allOf is not supported",
        "OpenAI's strict mode knows nine formats, and no allOf (2026-07).", "Drop the format, or merge the parts.";
    GEMINI_KEYWORD "gemini-keyword" Warning in GeminiParameters, "A keyword is not supported in this form",
        "Gemini's parameters field takes a subset of JSON Schema (2026-09).", "Drop it, or have the host use parametersJsonSchema.";

    CHANGE "change" Note, "A change that breaks no caller",
        "", "";
}
