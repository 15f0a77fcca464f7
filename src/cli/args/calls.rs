//! The flags of the commands that send, repeat and check.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::FilterArgs;
use crate::export::call::Format;
use crate::json::Query;

#[derive(Debug, Args)]
pub struct CallArgs {
    /// A name, server/name or a URN
    pub tool: String,
    /// A field and its text, such as rows[0].qty=40; the schema decides the type
    #[arg(value_name = "PATH=TEXT")]
    pub pairs: Vec<String>,
    /// The arguments as JSON, or a base for the pairs; @FILE reads a file and - reads stdin
    #[arg(long, value_name = "JSON|@FILE|-")]
    pub args: Option<String>,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Debug, Args)]
pub struct OfferingArgs {
    /// A prompt's name, a resource's URI, or a template to fill from the pairs
    #[arg(id = "wanted", value_name = "NAME|URI")]
    pub name: Option<String>,
    /// An argument and its text
    #[arg(value_name = "ARG=TEXT")]
    pub pairs: Vec<String>,
    /// The arguments as JSON, or a base for the pairs; @FILE reads a file and - reads stdin
    #[arg(long, value_name = "JSON|@FILE|-")]
    pub args: Option<String>,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Debug, Args)]
pub struct Sending {
    /// Print the JSON-RPC request and send no call
    #[arg(long)]
    pub dry_run: bool,
    /// Print the call in this form, with variables for its credentials, and do not send it
    #[arg(long = "as", value_name = "FORM")]
    pub format: Option<CallFormat>,
    /// Send arguments that the schema refuses
    #[arg(long)]
    pub force: bool,
    /// Agree to the confirmation that the tool's variation asks for
    #[arg(short, long)]
    pub yes: bool,
    /// At a gateway that keeps jobs, start another even if the same call has not been seen to end
    #[arg(long)]
    pub new: bool,
    /// Print the result as received
    #[arg(long)]
    pub json: bool,
    /// Print only what this finds in the result's data, or with --json in the whole result
    #[arg(long, value_name = "JSONPATH")]
    pub path: Option<Query>,
    /// Save the result's images and other binary blocks in this folder
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Save the exchange as JSON Lines, credentials masked
    #[arg(long, value_name = "FILE")]
    pub wire: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum CallFormat {
    Command,
    Curl,
    Json,
}

impl From<CallFormat> for Format {
    fn from(format: CallFormat) -> Format {
        match format {
            CallFormat::Command => Format::Command,
            CallFormat::Curl => Format::Curl,
            CallFormat::Json => Format::Json,
        }
    }
}

#[derive(Debug, Args)]
pub struct ReplayArgs {
    /// An id from the history, the name of a pin, or last
    #[arg(value_name = "ID|NAME")]
    pub call: String,
    /// A field to change, or a credential that was not stored
    #[arg(value_name = "PATH=TEXT")]
    pub pairs: Vec<String>,
    /// Print how the result differs from the stored one, and exit with 1 if it does
    #[arg(long, conflicts_with_all = ["json", "path", "save"])]
    pub diff: bool,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Debug, Args)]
pub struct HistoryArgs {
    #[command(subcommand)]
    pub command: Option<HistoryCommand>,
    /// Words to find in the server, tool, status, or start of the arguments or result; !word excludes
    pub query: Vec<String>,
    /// Only the pinned calls
    #[arg(long)]
    pub pinned: bool,
    /// At most this many [default: 30, or all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    pub limit: Option<usize>,
    /// Print an array of objects, the newest first
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub enum HistoryCommand {
    /// Show a call's arguments and result
    Show {
        #[arg(value_name = "ID|NAME")]
        call: String,
        /// Print one object
        #[arg(long)]
        json: bool,
        /// Print its traffic as JSON Lines instead
        #[arg(long, conflicts_with = "json")]
        wire: bool,
    },
    /// Compare two results, or one with that of the tool's call before it; exits with 1 if they differ
    Diff {
        #[arg(value_name = "ID|NAME")]
        first: String,
        #[arg(value_name = "ID|NAME")]
        second: Option<String>,
    },
    /// Name a call, and keep it from being pruned
    Pin {
        #[arg(value_name = "ID|NAME")]
        call: String,
        #[arg(value_name = "NAME")]
        pin: String,
    },
    /// Take a call's name away
    Unpin {
        #[arg(value_name = "ID|NAME")]
        call: String,
    },
    /// Erase one call
    Remove {
        #[arg(value_name = "ID|NAME")]
        call: String,
    },
    /// Erase all calls, drafts and recordings of taps
    Clear {
        /// Leave the pinned calls
        #[arg(long)]
        keep_pins: bool,
    },
}

#[derive(Debug, Args)]
pub struct RequestArgs {
    /// Such as tools/list or resources/read
    #[arg(required_unless_present = "raw")]
    pub method: Option<String>,
    /// A JSON object, @FILE or -; its _meta wins over ours
    pub params: Option<String>,
    /// Send it as a notification
    #[arg(long)]
    pub notify: bool,
    /// Send this text as the whole message, valid or not
    #[arg(long, value_name = "TEXT|@FILE|-", conflicts_with_all = ["method", "notify"], allow_hyphen_values = true)]
    pub raw: Option<String>,
    /// Agree to the confirmation that a called tool's variation asks for
    #[arg(short, long)]
    pub yes: bool,
    /// Print only what this finds in the result
    #[arg(long, value_name = "JSONPATH")]
    pub path: Option<Query>,
    /// Save the exchange as JSON Lines, credentials masked
    #[arg(long, value_name = "FILE")]
    pub wire: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub filter: FilterArgs,
    /// Also compare with this saved export raw; a breaking change is an error
    #[arg(long, value_name = "FILE")]
    pub against: Option<PathBuf>,
    /// Exit with 1 on warnings too
    #[arg(long)]
    pub strict: bool,
    /// Add the rules of a provider's special mode
    #[arg(long = "mode", value_name = "MODE", value_delimiter = ',')]
    pub modes: Vec<CheckMode>,
    /// Leave this rule out
    #[arg(long = "ignore", value_name = "RULE", value_delimiter = ',')]
    pub ignored: Vec<String>,
    /// List every warning and note, not only the first few of each rule
    #[arg(long)]
    pub all: bool,
    /// Print an array of all findings
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum CheckMode {
    OpenaiStrict,
    GeminiParameters,
}
