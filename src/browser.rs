//! Opening a web page for the user.

use std::process::{Command, Stdio};

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

/// By `$BROWSER`, a list of commands with `:` between them in which `%s` may stand for the address, or else by the
/// system's opener. No shell reads the address, and only http and https are opened.
pub fn open(address: &str) -> Result<(), String> {
    let url = crate::config::http_url(address).ok_or("only http and https addresses are opened")?;
    let commands = std::env::var("BROWSER").ok().filter(|commands| !commands.is_empty()).unwrap_or(OPENER.into());
    let start = |command: &str| {
        let words = shlex::split(command)?;
        let (program, args) = words.split_first()?;
        let mut browser = Command::new(program);
        browser
            .args(args.iter().map(|arg| arg.replace("%s", url.as_str())))
            .args((!command.contains("%s")).then(|| url.as_str()));
        browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    };
    let mut browser = commands.split(':').find_map(start).ok_or_else(|| format!("{commands} cannot be started"))?;
    std::thread::spawn(move || browser.wait());
    Ok(())
}
