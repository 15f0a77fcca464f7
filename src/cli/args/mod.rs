//! The commands and flags.

mod calls;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

pub use calls::{
    CallArgs, CheckArgs, CheckMode, HistoryArgs, HistoryCommand, OfferingArgs, ReplayArgs, RequestArgs, Sending,
};

use crate::config::Tuning;
use crate::demo::DemoServer;
use crate::mcp::Revision;

const EXAMPLES: &str = "\
Examples:
  mcp-loupe --demo
  mcp-loupe -- npx -y @modelcontextprotocol/server-everything
  mcp-loupe http://localhost:8000/mcp
  mcp-loupe call sum a=2 b=3 --demo

Exit codes:
  0  success
  1  the tool or server answered with an error, or a check or diff failed
  2  usage or invalid arguments; nothing was sent
  3  no connection or no answer

Files:
  ./mcp-loupe.toml                  the project's servers and variations
  ~/.config/mcp-loupe/config.toml   your own
  ~/.local/share/mcp-loupe          history, approvals and tokens";

#[derive(Debug, Parser)]
#[command(version, about, after_help = EXAMPLES, max_term_width = 110)]
#[command(override_usage = "mcp-loupe [COMMAND] [OPTIONS] [-- SERVER_COMMAND [ARG]...]")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// The same as --url
    #[arg(value_name = "URL", conflicts_with = "url")]
    pub(in crate::cli) bare_url: Option<String>,
    /// default, dark, light, high-contrast, or a theme file
    #[arg(long, value_name = "NAME|FILE")]
    pub theme: Option<String>,
    /// Leave the mouse to the terminal
    #[arg(long)]
    pub no_mouse: bool,
    /// Restart the server when this file, or one in this folder, changes; repeatable
    #[arg(long, value_name = "PATH")]
    pub watch: Vec<PathBuf>,
    /// After each such restart, send the last call again
    #[arg(long, requires = "watch")]
    pub repeat: bool,
    /// Show a recording that --wire or tap has saved
    #[arg(long, value_name = "FILE", alias = "wire")]
    pub open: Option<PathBuf>,
    /// Store no calls and no drafts
    #[arg(long, global = true)]
    pub no_history: bool,
    /// The answer to a server's next question: a JSON object or text, or accept, decline or cancel; repeatable
    #[arg(long = "answer", global = true, value_name = "ANSWER|@FILE")]
    pub answers: Vec<String>,
    /// Show credentials on the terminal instead of masking them
    #[arg(long, global = true)]
    pub reveal: bool,
    #[command(flatten)]
    pub(in crate::cli) servers: ServerFlags,
    #[arg(skip)]
    pub(in crate::cli) server_command: Option<Vec<String>>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Servers")]
pub(in crate::cli) struct ServerFlags {
    /// Only this file: ours, another host's, or a registry's server.json
    #[arg(short, long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// An HTTP server
    #[arg(long, global = true)]
    pub url: Option<String>,
    /// PEM certificates to trust for the HTTP server, beside the system's
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_file: Option<String>,
    /// A header for the HTTP server
    #[arg(short = 'H', long = "header", global = true, value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    /// An environment variable for the command after --
    #[arg(short, long, global = true, value_name = "KEY=VALUE")]
    pub env: Vec<String>,
    /// The folder in which to run the command after --
    #[arg(long, global = true, value_name = "DIR")]
    pub cwd: Option<String>,
    /// What it is, if not MCP: openapi, custom, gram, bridge, jarvis, hive, convergesense, gram-dynamic or meta-tools
    #[arg(long, global = true)]
    pub kind: Option<crate::config::Kind>,
    /// A setting as in the config file, such as deployment=triage or names.job_field=ref
    #[arg(long = "set", global = true, value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
    /// What to call the server given by --url or after --
    #[arg(long, global = true)]
    pub name: Option<String>,
    /// The built-in demo servers
    #[arg(long, global = true)]
    pub demo: bool,
    /// Only this server; repeatable
    #[arg(short, long = "server", global = true, value_name = "NAME")]
    pub selected: Vec<String>,
    /// Speak this revision instead of detecting it, such as 2025-11-25 or 2026-07-28
    #[arg(long, global = true, value_name = "REVISION")]
    pub protocol: Option<Revision>,
    /// Have the server log from this level up; a command then prints the log
    #[arg(long, global = true, value_name = "LEVEL", value_parser = Tuning::log_level)]
    pub log_level: Option<&'static str>,
    /// How long a call may go without an answer or progress [default: 60]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = Tuning::seconds)]
    pub timeout: Option<Duration>,
    /// How long each step of connecting and listing may take [default: 120]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = Tuning::seconds)]
    pub connect_timeout: Option<Duration>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    #[command(flatten)]
    Headless(Headless),
    /// Run one of the demo servers on stdio
    #[command(hide = true)]
    DemoServer {
        #[arg(value_name = "helpdesk|lab|netops")]
        which: DemoServer,
        /// Speak only the revisions with initialize
        #[arg(long)]
        legacy: bool,
    },
}

#[derive(Debug, Subcommand)]
pub enum Headless {
    /// List or search tools
    Tools(ToolsArgs),
    /// Show a tool's description and schemas
    Describe(DescribeArgs),
    /// Call a tool
    Call(CallArgs),
    /// List the resources and their templates, or read one
    Resources {
        #[command(flatten)]
        args: OfferingArgs,
        /// Subscribe, and print it again whenever it changes
        #[arg(long, requires = "wanted")]
        follow: bool,
    },
    /// List the prompts, or get one
    Prompts(OfferingArgs),
    /// Log in to an HTTP server with OAuth
    Login {
        /// Print the access token, and log in only if there is none
        #[arg(long)]
        print_token: bool,
        /// Save the exchange as JSON Lines, credentials masked
        #[arg(long, value_name = "FILE")]
        wire: Option<PathBuf>,
    },
    /// Forget a server's tokens
    Logout,
    /// List, search, pin, compare or erase earlier calls
    History(HistoryArgs),
    /// Send an earlier call again
    Replay(ReplayArgs),
    /// Send any JSON-RPC message
    Request(RequestArgs),
    /// Find what is wrong with the tools' definitions, without calling any
    Check(CheckArgs),
    /// Run the command after -- for a host, unchanged, and record its traffic
    #[command(
        override_usage = "mcp-loupe tap [--wire FILE] [--name NAME] [-e KEY=VALUE] [--cwd DIR] -- COMMAND [ARG]..."
    )]
    Tap {
        /// Also write the traffic to this file, as JSON Lines with credentials masked
        #[arg(long, value_name = "FILE")]
        wire: Option<PathBuf>,
    },
    /// List the configured and found servers without starting any, or change them
    Servers {
        #[command(subcommand)]
        change: Option<ServersCommand>,
        /// Print an array of objects
        #[arg(long)]
        json: bool,
    },
    /// Override a tool's name, description, tags or hints; with no tool, list the variations
    Vary(Box<VaryArgs>),
    /// List the toolsets with their cost in tokens, or change one
    Toolsets {
        #[command(subcommand)]
        change: Option<ToolsetsCommand>,
        /// Print an array of objects
        #[arg(long)]
        json: bool,
    },
    /// Be an MCP server that offers the tools with their variations
    Serve(ServeArgs),
    /// Write tools or servers in another format
    Export(ExportArgs),
    /// Bring a Gram toolset's variations and its choice of tools into our file
    Pull(SyncArgs),
    /// Show how our variations and toolset differ from Gram's, and send the changes
    Push {
        #[command(flatten)]
        args: SyncArgs,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Post a hand-written tool to a Jarvis host, and check that it is listed
    Register {
        #[arg(value_name = "FILE")]
        file: PathBuf,
    },
    /// Print a script that completes commands and flags in this shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Debug, Args)]
pub struct SyncArgs {
    /// Show the diff, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// In a conflict, overwrite the receiving side
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, Args)]
pub struct FilterArgs {
    /// Only tools with this tag; with several, any of them
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Only the tools of this toolset
    #[arg(long, value_name = "NAME")]
    pub toolset: Option<String>,
}

#[derive(Debug, Args)]
pub struct ServeArgs {
    #[command(flatten)]
    pub filter: FilterArgs,
    /// Listen on this port or address instead of stdio; beyond loopback, MCP_LOUPE_TOKEN must be set
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
}

#[derive(Debug, Args)]
pub struct ExportArgs {
    pub format: ExportFormat,
    /// Only the tools that match, as in the tools command
    pub query: Vec<String>,
    #[command(flatten)]
    pub filter: FilterArgs,
    /// For catalog, a file that exists has only its tools block updated
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

const HINT_VALUES: [&str; 3] = ["true", "false", "inherit"];

#[derive(Debug, Args)]
pub struct VaryArgs {
    /// Names, server/names or URNs
    #[arg(value_name = "TOOL")]
    pub tools: Vec<String>,
    /// The name that agents see
    #[arg(long, value_name = "NAME")]
    pub rename: Option<String>,
    /// The description that agents see
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub description: Option<String>,
    /// The name that people see
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
    /// Add a tag
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Remove a tag
    #[arg(long = "untag", value_name = "TAG", value_delimiter = ',')]
    pub untags: Vec<String>,
    /// Start from no tags at all
    #[arg(long)]
    pub no_tags: bool,
    /// It changes nothing
    #[arg(long, value_name = "HINT", value_parser = HINT_VALUES)]
    pub read_only: Option<String>,
    /// It may delete or overwrite
    #[arg(long, value_name = "HINT", value_parser = HINT_VALUES)]
    pub destructive: Option<String>,
    /// Calling it again changes no more
    #[arg(long, value_name = "HINT", value_parser = HINT_VALUES)]
    pub idempotent: Option<String>,
    /// It reaches things outside its server
    #[arg(long, value_name = "HINT", value_parser = HINT_VALUES)]
    pub open_world: Option<String>,
    /// When to ask before a call
    #[arg(long, value_name = "WHEN", value_parser = ["always", "session", "never"])]
    pub confirm: Option<String>,
    /// The question to ask
    #[arg(long, value_name = "TEXT")]
    pub confirm_prompt: Option<String>,
    /// Inherit these fields again, or with none named, all
    #[arg(long, value_name = "FIELD", num_args = 0.., value_delimiter = ',', value_parser = crate::catalog::Variation::FIELDS)]
    pub reset: Option<Vec<String>>,
    /// Re-attach the variation and toolset entries of an orphaned URN to this tool
    #[arg(long, value_name = "TOOL", conflicts_with = "forget")]
    pub move_to: Option<String>,
    /// Delete the variation and toolset entries of a URN
    #[arg(long)]
    pub forget: bool,
    /// Let the project's file vary tools that are not its own
    #[arg(long, conflicts_with = "tools")]
    pub approve: bool,
}

#[derive(Debug, Subcommand)]
pub enum ToolsetsCommand {
    /// Add tools to a toolset, making it if need be
    Add {
        #[arg(value_name = "NAME")]
        toolset: String,
        #[arg(value_name = "TOOL", required_unless_present = "matching")]
        tools: Vec<String>,
        /// Also every tool that this search finds
        #[arg(long, value_name = "QUERY")]
        matching: Option<String>,
    },
    /// Drop tools from a toolset, or with none named, delete it
    Remove {
        #[arg(value_name = "NAME")]
        toolset: String,
        #[arg(value_name = "TOOL")]
        tools: Vec<String>,
    },
}

#[derive(Debug, Subcommand)]
pub enum ServersCommand {
    /// Test a server and save it: one after --, one given by --url, or a copy of one given by -s
    Add(AddArgs),
    /// Remove a server from our own file
    Remove {
        #[arg(value_name = "NAME")]
        server: String,
    },
    /// Rename a server of our own files, and move its variations and toolset entries with it
    Rename {
        #[arg(value_name = "NAME")]
        server: String,
        new_name: String,
    },
    /// Let a found server start, until its definition changes
    Approve {
        #[arg(value_name = "NAME")]
        server: String,
        /// Take the approval back instead
        #[arg(long)]
        revoke: bool,
    },
}

#[derive(Debug, Args)]
pub struct AddArgs {
    #[arg(value_name = "NAME")]
    pub server: String,
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    /// Save to your own file
    #[arg(long, conflicts_with = "project")]
    pub user: bool,
    /// Save to ./mcp-loupe.toml, making it if need be
    #[arg(long)]
    pub project: bool,
    /// Replace the server of this name
    #[arg(long)]
    pub replace: bool,
    /// Save it even if it does not connect
    #[arg(long)]
    pub force: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum ExportFormat {
    /// Tools: the block of an agent catalog registration
    Catalog,
    /// Tools: their full definitions
    Raw,
    /// Tools: a readable reference
    Markdown,
    /// Tools: the variations of an OpenAPI document, as an Overlay that sets x-gram
    Overlay,
    /// Servers: Hive's mcp_servers.json
    Hive,
    /// Servers: the mcpServers shape that most hosts read
    McpJson,
}

#[derive(Debug, Args)]
pub struct ToolsArgs {
    /// Matched fuzzily against names, and by words against titles, descriptions and tags
    pub query: Vec<String>,
    #[command(flatten)]
    pub filter: FilterArgs,
    /// Print an array of tool objects, each with server, urn and tags
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct DescribeArgs {
    /// A name, server/name or a URN
    pub tool: String,
    /// Print the tool object instead
    #[arg(long)]
    pub json: bool,
}

impl Cli {
    /// Parses the process's arguments, or exits with help or a usage error.
    pub fn from_process() -> Cli {
        // Split by hand, because clap cannot share a trailing list between a command and its subcommands.
        let mut ours: Vec<OsString> = std::env::args_os().collect();
        let theirs = ours.iter().position(|word| word == "--").map(|at| ours.split_off(at));
        let text = |word: OsString| {
            word.into_string().unwrap_or_else(|word| {
                Cli::command().error(ErrorKind::InvalidUtf8, format!("{word:?} is not UTF-8")).exit()
            })
        };
        Cli {
            server_command: theirs.map(|words| words.into_iter().skip(1).map(text).collect()),
            ..Cli::parse_from(ours)
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_flags_conflict() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
