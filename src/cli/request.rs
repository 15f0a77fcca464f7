//! `request`.

use std::io::IsTerminal;

use bytes::Bytes;

use super::args::RequestArgs;
use super::selection::load;
use super::session::Session;
use super::wire_file::WireFile;
use super::{Cli, Exit, Fault, call, results};
use crate::json::{self, Index, ObjectWriter, Type};
use crate::mcp::{Raw, envelope, says_error};
use crate::styled::Tone;
use crate::wire::Gist;
use crate::workspace::Listings;

pub async fn run(args: RequestArgs, cli: &Cli) -> Result<(), Fault> {
    let read = |source: &String| {
        call::read_source(source).map_err(|error| Fault::usage(format!("Cannot read {source}: {error}"), ""))
    };
    // A file's last line break is not part of the message.
    let verbatim = args
        .raw
        .as_ref()
        .map(read)
        .transpose()?
        .map(|text| Bytes::from(text.trim_end_matches(['\n', '\r']).to_owned()));
    let params = Index::shallow(args.params.as_ref().map_or(Ok("{}".into()), read)?, 2)
        .map_err(|error| error.to_string())
        .and_then(|params| {
            (params.root().kind() == Type::Object).then_some(params).ok_or("they are not an object".into())
        })
        .map_err(|why| {
            Fault::usage(format!("The params cannot be used: {why}"), "--raw sends a whole message unchecked.")
        })?;
    let method = verbatim.as_ref().map_or(args.method.clone(), |message| Gist::of(message).method).unwrap_or_default();

    let config = load(&mut cli.loader()?)?;
    let entries = vec![cli.only_server(&config)?];
    // A server whose list is broken can still be asked. A call needs the list, for headers and credentials.
    let is_batch = verbatim.as_ref().is_some_and(|message| Type::of(message.trim_ascii_start()) == Type::Array);
    let listing = if method == "tools/call" || is_batch { Listings::Once } else { Listings::Never };
    let prepared = call::Prepared { wire: WireFile::open(args.wire.as_deref())? };
    let asking = prepared.run(Session::with(cli, &config, entries, listing, None)?, async |session| {
        session.all_connected()?;
        let (workspace, output) = (session.workspace, session.output);
        let server = workspace.servers[0].name();
        let message = match verbatim {
            Some(message) => message,
            None if args.notify => {
                let params = args.params.as_ref().map(|_| json::compact(params.bytes()));
                ObjectWriter::finish(envelope().text("method", &method).optional("params", params.as_deref())).into()
            }
            None => {
                let source = workspace.source_of(server)?;
                source.line().compose(&method, params.root()).map_err(|why| Fault::usage(why, ""))?.into()
            }
        };
        for tool in workspace.tools_called(server, &message).iter().filter(|_| !args.yes) {
            call::confirm(tool, session).await?;
        }
        let answer = workspace.send_raw(server, Raw { message, ..Raw::default() }, call::control(session)).await;
        let Some(result) = answer.map_err(|failure| results::failed(&failure, true, output))? else {
            output.note(Tone::Muted, "sent", "it expects no answer");
            return Ok(());
        };
        match &args.path {
            Some(path) => results::print_matches(path, &result, false, output),
            None if std::io::stdout().is_terminal() => output.data(json::pretty(&result).as_bytes()),
            None => output.data(&result),
        }?;
        let is_error = Index::shallow(result, 1).is_ok_and(|result| says_error(result.root()));
        if is_error { Err(Fault::reported(Exit::Refused as u8)) } else { Ok(()) }
    });
    asking.await
}
