//! Choosing what this process is: the TUI, a headless command or a demo server.

use std::process::ExitCode;

use crate::cli::{self, Cli, Command, Fault};
use crate::unix::process;
use crate::watch::Sources;
use crate::{demo, tui};

pub fn run() -> ExitCode {
    launch(Cli::from_process()).unwrap_or_else(|fault| cli::report(&fault))
}

fn launch(mut cli: Cli) -> Result<ExitCode, Fault> {
    let plain = |error: std::io::Error| Fault::usage(error.to_string(), "");
    let headless = match cli.command.take() {
        Some(Command::DemoServer { which, legacy }) => {
            return demo::serve(which, legacy).map(|()| ExitCode::SUCCESS).map_err(plain);
        }
        Some(Command::Headless(command)) => Some(command),
        None => None,
    };

    end_servers_on_panic();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().map_err(plain)?;
    let outcome = match headless {
        Some(command) => runtime.block_on(cli::run(command, &cli)).map(|()| ExitCode::SUCCESS),
        None => {
            let (mut loader, flags) = (cli.loader()?, cli.tuning());
            let config = loader.load();
            // A broken file can be mended while the TUI runs; a flag that names nothing cannot.
            if let Some(error) = config.errors.first().filter(|_| config.entries.is_empty() && cli.names_servers()) {
                return Err(error.clone().into());
            }
            let sources = (!cli.watch.is_empty())
                .then(|| Sources::watch(&cli.watch))
                .transpose()
                .map_err(|why| Fault::usage(why, ""))?;
            if let Some((path, Err(error))) = cli.open.as_ref().map(|path| (path, path.metadata())) {
                return Err(Fault::usage(format!("Cannot open {}: {error}", path.display()), ""));
            }
            let options = tui::Options {
                flags,
                theme: cli.theme,
                mouse: !cli.no_mouse,
                reveal: cli.reveal,
                is_watching: sources.is_some(),
                sources,
                repeats: cli.repeat,
                recording: cli.open,
            };
            runtime.block_on(tui::run(loader, config, options)).map(ExitCode::from).map_err(plain)
        }
    };
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

fn end_servers_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::kill_all();
        std::process::exit(101);
    }));
}
