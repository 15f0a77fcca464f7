//! `tap`.

use std::path::PathBuf;
use std::sync::Arc;

use super::output::Output;
use super::wire_file::WireFile;
use super::{Cli, Fault};
use crate::config::Answers;
use crate::diagnose::Diagnosis;
use crate::history::Target;
use crate::store::Store;
use crate::tap::{self, Recorder};
use crate::transport::Endpoint;
use crate::unix::process::describe_exit;
use crate::wire::Secrets;

pub async fn run(wire: Option<PathBuf>, cli: &Cli) -> Result<(), Fault> {
    let usage = || Fault::usage("tap needs one command after --", "For example: mcp-loupe tap -- python server.py");
    let mut loader = cli.loader()?;
    let ([entry], false) = (&loader.selection.typed.clone()[..], cli.names_servers() || cli.servers.kind.is_some())
    else {
        return Err(usage());
    };
    let mut secrets = Secrets::default().for_keeping();
    let endpoint = entry.resolve(&Answers::new(), &mut secrets)?;
    let Endpoint::Stdio(launch) = &endpoint else { return Err(usage()) };
    let wire = WireFile::open(wire.as_deref())?.map(WireFile::emptied).transpose()?;

    // A mistake in a config file is not the host's concern, and its server still starts.
    let store = Arc::new(Store::new(loader.places.data_folder(), Arc::default()));
    store.set_keeping(!loader.load().forbids_history);
    let target = Target::of(entry, &loader.places.project, None, &secrets);
    let recording = Recorder::new(target, endpoint.credentials(), secrets, store.clone(), wire).start();
    let ending = tap::relay(launch, &recording.intake).await;
    let how = ending
        .as_ref()
        .map_or_else(|failure| failure.diagnosis().what, |status| format!("the server {}", describe_exit(*status)));

    // Only now, so that stderr is the server's alone for as long as it runs.
    let unwritten = tokio::task::block_in_place(|| recording.end(how)).err();
    let unwritten =
        unwritten.map(|error| Diagnosis::new(format!("The tap's recording is incomplete: {error}"), "", ""));
    unwritten.into_iter().chain(store.finish().await).for_each(|warning| Output::default().warning(&warning));
    match tap::end_like(ending?) {
        0 => Ok(()),
        code => Err(Fault::reported(code)),
    }
}
