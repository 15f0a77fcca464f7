//! `serve`.

use super::args::ServeArgs;
use super::asking::Answerer;
use super::output::Output;
use super::selection::load;
use super::{Cli, Fault};
use crate::diagnose::Diagnosis;
use crate::serve::{self, Gateway};
use crate::styled::Tone;
use crate::unix::process::EndSignals;

pub async fn run(args: ServeArgs, cli: &Cli) -> Result<(), Fault> {
    let mut loader = cli.loader()?;
    let mut config = load(&mut loader)?;
    let filter = args.filter.checked(&config.curation)?;
    if filter.toolset.is_none() {
        cli.startable(&config)?;
    }
    let plain = |error: std::io::Error| {
        Fault::usage(
            format!("Cannot serve{}: {error}", args.http.as_ref().map(|at| format!(" at {at}")).unwrap_or_default()),
            "",
        )
    };
    let mut signals = EndSignals::listen().map_err(plain)?;
    let listener = match &args.http {
        Some(address) => Some(serve::listen(address).await.map_err(plain)?),
        None => None,
    };
    let address = listener.as_ref().map(|listener| listener.local_addr()).transpose().map_err(plain)?;
    let (gateway, questions) = Gateway::new(&loader, cli.tuning(), filter, address)?;
    let output = Output { masking: Some(gateway.workspace.lock().monitor.clone()) };
    tokio::spawn(
        Answerer { output: output.clone(), prepared: Default::default(), may_ask: false }.answer_all(questions),
    );
    let remarks = gateway.apply(&config);
    remarks.iter().for_each(|remark| output.warning(remark));
    config.warnings.extend(remarks);
    address.inspect(|address| output.note(Tone::Success, "serving", &format!("http://{address}/mcp")));

    let report = |subject: &str, diagnosis: &Diagnosis| output.warning(&diagnosis.clone().about(subject));
    let serving = async {
        let Some(listener) = listener else {
            serve::serve_stdio(&gateway).await;
            return Ok(());
        };
        serve::serve_http(&gateway, listener).await.map_err(plain)
    };
    let outcome = tokio::select! {
        outcome = serving => outcome,
        () = gateway.follow(loader, config, report) => Ok(()),
        code = signals.next() => Err(Fault::reported(code)),
    };
    let ending = gateway.workspace.lock().shut_down();
    ending.await.inspect(|unstored| output.warning(unstored));
    outcome
}
