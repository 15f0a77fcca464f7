//! Shell completions and the man page, both made from the definition of the commands.

use std::io::Write;

use clap::builder::PossibleValuesParser;
use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::output::Output;
use super::{Cli, Fault};

pub fn completions(shell: clap_complete::Shell) -> Result<(), Fault> {
    let mut script = Vec::new();
    let kinds = PossibleValuesParser::new(crate::config::Kind::other_than_mcp());
    let mut program = Cli::command().mut_arg("kind", |kind| kind.value_parser(kinds));
    clap_complete::generate(shell, &mut program, env!("CARGO_PKG_NAME"), &mut script);
    Output::default().data(&script)
}

/// One page for all commands, so that there is one file to install.
pub fn man_page() -> Result<(), Fault> {
    let (program, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    let man = Man::new(program.clone());
    let mut write = || {
        man.render_title(&mut page)?;
        man.render_name_section(&mut page)?;
        man.render_synopsis_section(&mut page)?;
        man.render_options_section(&mut page)?;
        add_commands(&program, program.get_name(), &mut page)?;
        for section in program.get_after_help().map(ToString::to_string).unwrap_or_default().split("\n\n") {
            let (heading, lines) = section.split_once(":\n").unwrap_or_default();
            writeln!(page, ".SH \"{}\"\n.nf\n{}\n.fi", heading.to_uppercase(), lines.replace('-', "\\-"))?;
        }
        std::io::Result::Ok(())
    };
    write().map_err(|error| Fault::usage(error.to_string(), ""))?;
    Output::default().data(&page)
}

fn add_commands(parent: &Command, called: &str, page: &mut Vec<u8>) -> std::io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let (called, mut section) = (format!("{called} {}", command.get_name()), Vec::new());
        let man = Man::new(command.clone().bin_name(&called).disable_help_flag(true).disable_help_subcommand(true));
        let usage = command.clone().bin_name(&called).render_usage().to_string();
        writeln!(section, ".PP\n\\fB{}\\fR", usage.trim_start_matches("Usage: ").replace('-', "\\-"))?;
        man.render_description_section(&mut section)?;
        man.render_options_section(&mut section)?;
        page.extend(format!(".SH \"{}\"\n", called.to_uppercase()).bytes());
        for line in String::from_utf8_lossy(&section).lines() {
            page.extend([if line.starts_with(".SH") { ".PP" } else { line }, "\n"].concat().bytes());
        }
        add_commands(command, &called, page)?;
    }
    Ok(())
}
