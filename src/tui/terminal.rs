//! Taking the terminal, lending it out, and always giving it back.

use std::io::{self, BufWriter, Stdout, Write};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::Print;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;

/// Buttons and the wheel only. Crossterm's own command also reports every movement, which would keep us awake.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";

static TAKEN: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    /// Never dropped: on a terminal that has hung up, ratatui panics while reporting that it cannot show the cursor.
    inner: ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    mouse: bool,
}

impl Terminal {
    pub fn take(mouse: bool) -> io::Result<Terminal> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
        }));
        let inner = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout())))?;
        let terminal = Terminal { inner: ManuallyDrop::new(inner), mouse };
        terminal.enter()?;
        Ok(terminal)
    }

    fn enter(&self) -> io::Result<()> {
        TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        let clear = terminal::Clear(terminal::ClearType::All);
        execute!(
            io::stdout(),
            EnterAlternateScreen,
            clear,
            EnableBracketedPaste,
            Print(if self.mouse { MOUSE_ON } else { "" })
        )
    }

    /// Lets `borrower` have the terminal as the shell left it.
    pub async fn lend<T>(&mut self, borrower: impl Future<Output = T>) -> io::Result<T> {
        give_back();
        let outcome = borrower.await;
        self.enter()?;
        self.forget_screen()?;
        Ok(outcome)
    }

    /// Makes the next frame draw every cell.
    pub fn forget_screen(&mut self) -> io::Result<()> {
        let area = self.area()?;
        self.inner.resize(area)
    }

    pub fn area(&self) -> io::Result<Rect> {
        self.inner.size().map(Rect::from)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut ratatui::Frame)) -> io::Result<()> {
        self.inner.draw(draw).map(drop)
    }

    /// By OSC 52, which also works over SSH. A terminal never says whether it obeyed.
    pub fn copy(&mut self, text: &[u8]) -> io::Result<()> {
        execute!(self.inner.backend_mut(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.inner.backend_mut().flush();
        give_back();
    }
}

fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(io::stdout(), Print(MOUSE_OFF), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}
