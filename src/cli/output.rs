//! Data goes to stdout and everything else to stderr. On a terminal, both are made safe and masked.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use super::{Exit, Fault};
use crate::diagnose::Diagnosis;
use crate::monitor::Monitor;
use crate::styled::{Styled, Tone};
use crate::text;

#[derive(Clone, Default)]
pub struct Output {
    /// Whose credentials to mask; `None` to reveal them.
    pub masking: Option<Arc<Monitor>>,
}

impl Output {
    fn masked(&self, text: &str) -> String {
        self.masking.as_ref().map_or_else(|| text.to_owned(), |monitor| monitor.secrets().mask_text(text).into_owned())
    }

    /// Prints a server's text and a newline. A file or a pipe gets it unchanged.
    pub fn data(&self, data: &[u8]) -> Result<(), Fault> {
        let ending = if data.ends_with(b"\n") { "" } else { "\n" };
        if io::stdout().is_terminal() {
            print(&[text::visible_lines(&self.masked(&String::from_utf8_lossy(data))).as_bytes(), ending.as_bytes()])
        } else {
            print(&[data, ending.as_bytes()])
        }
    }

    pub fn lines(&self, lines: &[Styled]) -> Result<(), Fault> {
        print(&[self.render(lines, io::stdout().is_terminal()).as_bytes()])
    }

    /// Says on stdout what a command has done.
    pub fn done(&self, text: String) -> Result<(), Fault> {
        self.lines(&[Styled::new(Tone::Plain, text)])
    }

    pub fn remark(&self, lines: &[Styled]) {
        let _ = io::stderr().write_all(self.render(lines, io::stderr().is_terminal()).as_bytes());
    }

    /// One line on stderr, such as "warning: …".
    pub fn note(&self, tone: Tone, label: &str, text: &str) {
        self.remark(&[Styled::new(tone, format!("{label}: ")).then(Tone::Plain, text)]);
    }

    pub fn error(&self, diagnosis: &Diagnosis) {
        self.explain((Tone::Error, "error: "), diagnosis);
    }

    pub fn warning(&self, diagnosis: &Diagnosis) {
        self.explain((Tone::Warning, "warning: "), diagnosis);
    }

    fn explain(&self, (tone, label): (Tone, &str), diagnosis: &Diagnosis) {
        let mut lines = diagnosis.styled(Tone::Plain);
        for (at, line) in lines.iter_mut().enumerate() {
            if at == 0 { line.spans.insert(0, (tone, label.into())) } else { line.margin.insert_str(0, "  ") }
        }
        self.remark(&lines);
    }

    fn render(&self, lines: &[Styled], on_terminal: bool) -> String {
        let coloured = on_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut out = String::new();
        for line in lines {
            let margin = (Tone::Muted, line.margin.clone());
            for (tone, text) in [&margin].into_iter().chain(&line.spans).filter(|(_, text)| !text.is_empty()) {
                let text = self.masked(text);
                match ansi(*tone).filter(|_| coloured) {
                    Some(code) => out.push_str(&format!("\x1b[{code}m{}\x1b[0m", text::visible(&text))),
                    None => out.push_str(&text::visible(&text)),
                }
            }
            out.push('\n');
        }
        out
    }
}

fn ansi(tone: Tone) -> Option<&'static str> {
    Some(match tone {
        Tone::Plain => return None,
        Tone::Strong | Tone::Match => "1",
        Tone::Muted => "2",
        Tone::Accent => "1;36",
        Tone::Success | Tone::String => "32",
        Tone::Warning | Tone::Number => "33",
        Tone::Error => "1;31",
        Tone::Key => "36",
        Tone::Keyword => "35",
    })
}

fn print(parts: &[&[u8]]) -> Result<(), Fault> {
    let mut stdout = io::stdout().lock();
    match parts.iter().try_for_each(|part| stdout.write_all(part)).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Fault::new(Exit::Refused, Diagnosis::new(format!("Cannot write the output: {error}"), "", "")))
        }
        _ => Ok(()),
    }
}

/// Reports a fault that arose outside a session, and so quotes no server.
pub fn report(fault: &Fault) -> ExitCode {
    fault.diagnosis.iter().for_each(|diagnosis| Output::default().error(diagnosis));
    ExitCode::from(fault.exit)
}
