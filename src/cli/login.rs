//! `login` and `logout`.

use super::call::Prepared;
use super::selection::load;
use super::session::Session;
use super::wire_file::WireFile;
use super::{Cli, Fault};
use crate::styled::Tone;
use crate::workspace::{Listings, Phase};

pub async fn log_in(prints_token: bool, wire: Option<std::path::PathBuf>, cli: &Cli) -> Result<(), Fault> {
    let config = load(&mut cli.loader()?)?;
    let (entry, prepared) = (cli.only_server(&config)?, Prepared { wire: WireFile::open(wire.as_deref())? });
    // Connecting first brings the server's challenge, and renews a token that has only expired.
    let logging_in = prepared.run(Session::with(cli, &config, vec![entry], Listings::Once, None)?, async |session| {
        let (server, output) = (&session.workspace.servers[0], session.output);
        let setup = server.oauth().await?;
        let is_done = match server.state().phase {
            Phase::Failed(failure) if !failure.wants_login() || setup.is_machine() => return session.all_connected(),
            Phase::Failed(_) => false,
            _ => setup.is_machine() || (prints_token && setup.vault.access_token().is_some()),
        };
        if !is_done {
            let issuer = session
                .interrupted
                .run_until_cancelled(server.log_in())
                .await
                .ok_or(Fault::reported(crate::unix::process::EndSignals::INTERRUPT))?;
            output.note(Tone::Success, "logged in", &format!("at {}", issuer?));
            session.interrupted.run_until_cancelled(server.settled()).await;
        }
        match (server.state().phase, setup.vault.access_token()) {
            (Phase::Failed(failure), _) => Err((&failure).into()),
            (_, Some(token)) if prints_token => super::output::Output::default().done(token),
            _ => output.done(format!("{} has {}", server.name(), crate::catalog::summary(&server.state().tools))),
        }
    });
    logging_in.await
}

pub async fn log_out(cli: &Cli) -> Result<(), Fault> {
    let config = load(&mut cli.loader()?)?;
    let (entry, mut session) = (cli.only_server(&config)?, Session::empty(cli)?);
    let logging_out = session.run(async |session| {
        let server = session.workspace.unstarted(entry);
        let had_login = server.log_out().await?;
        session.output.done(format!(
            "{} {}",
            if had_login { "Logged out of" } else { "There was no login to" },
            server.name()
        ))
    });
    logging_out.await
}
