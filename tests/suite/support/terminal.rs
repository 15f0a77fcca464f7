//! The real binary in a pseudo-terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{Home, LOUPE, wait_until, words};

pub const WIDE: (u16, u16) = (160, 45);
pub const SMALL: (u16, u16) = (80, 24);

/// In the keyboard protocol's spelling, which cannot be mistaken for the start of a sequence.
pub const ESC: &str = "\x1b[27u";
pub const DOWN: &str = "\x1b[B";
pub const UP: &str = "\x1b[A";
pub const RIGHT: &str = "\x1b[C";
pub const LEFT: &str = "\x1b[D";
pub const BACK_TAB: &str = "\x1b[Z";

pub fn ctrl(letter: char) -> String {
    char::from(letter.to_ascii_uppercase() as u8 & 0x1f).into()
}

pub fn paste(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

struct Emulator {
    parser: vt100::Parser,
    raw: Vec<u8>,
    ended: bool,
}

pub struct Tui {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    emulator: Arc<Mutex<Emulator>>,
    _terminal: Box<dyn MasterPty + Send>,
}

impl Tui {
    pub fn start(home: &Home, size: (u16, u16), line: &str) -> Tui {
        Tui::with_env(home, size, line, &[])
    }

    pub fn with_env(home: &Home, size: (u16, u16), line: &str, env: &[(&str, &str)]) -> Tui {
        Tui::of_program(LOUPE, home, size, line, env)
    }

    pub fn of_program(program: &str, home: &Home, (cols, rows): (u16, u16), line: &str, env: &[(&str, &str)]) -> Tui {
        let pair = native_pty_system()
            .openpty(PtySize { rows, cols, pixel_width: cols * 8, pixel_height: rows * 16 })
            .unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(words(line));
        command.cwd(home.path());
        command.env_clear();
        command.env("HOME", home.path());
        command.env("PATH", std::env::var_os("PATH").unwrap());
        env.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let emulator = Arc::new(Mutex::new(Emulator {
            parser: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            raw: Vec::new(),
            ended: false,
        }));
        let (mut output, shared) = (pair.master.try_clone_reader().unwrap(), emulator.clone());
        std::thread::spawn(move || {
            let mut chunk = vec![0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                let mut emulator = shared.lock().unwrap();
                emulator.parser.process(&chunk[..length]);
                emulator.raw.extend_from_slice(&chunk[..length]);
            }
            shared.lock().unwrap().ended = true;
        });
        Tui { child, keyboard: pair.master.take_writer().unwrap(), emulator, _terminal: pair.master }
    }

    pub fn demo(home: &Home, size: (u16, u16)) -> Tui {
        let mut tui = Tui::start(home, size, "--demo");
        tui.sees(" 549 ╮");
        tui
    }

    /// Searches for a tool and opens its form.
    pub fn open(&mut self, tool: &str) -> &mut Tui {
        // The wire panel may show a name a moment before the list has it, and Enter would then find nothing.
        self.press(&format!("\x1b2/{tool}")).sees(&format!("3 {tool} ")).press("\r")
    }

    pub fn press(&mut self, keys: &str) -> &mut Tui {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn text(&self) -> String {
        self.screen(|screen| {
            screen.rows(0, screen.size().1.get()).map(|row| row.trim_end().to_owned()).collect::<Vec<_>>().join("\n")
        })
    }

    pub fn screen<T>(&self, read: impl FnOnce(&vt100::Screen) -> T) -> T {
        read(self.emulator.lock().unwrap().parser.screen())
    }

    /// All that was ever written to the terminal.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.emulator.lock().unwrap().raw).into_owned()
    }

    pub fn until(&mut self, what: &str, holds: impl Fn(&Tui) -> bool) -> &mut Tui {
        wait_until(|| holds(self), || format!("{what} on\n{}", self.text()));
        self
    }

    /// Waits for `text`, in which one space stands for any number.
    pub fn sees(&mut self, text: &str) -> &mut Tui {
        self.until(text, |tui| squeezed(&tui.text()).contains(text))
    }

    /// Waits for `text` and for the end of the call in view: the wire shows an answer before the call has ended.
    pub fn is_answered(&mut self, text: &str) -> &mut Tui {
        self.sees(text).loses("─ ◌")
    }

    pub fn loses(&mut self, text: &str) -> &mut Tui {
        self.until(&format!("no {text}"), |tui| !squeezed(&tui.text()).contains(text))
    }

    pub fn click(&mut self, text: &str) -> &mut Tui {
        let screen = self.sees(text).text();
        let place =
            screen.lines().enumerate().find_map(|(y, row)| Some((row[..row.find(text)?].chars().count() + 1, y + 1)));
        let (x, y) = place.unwrap();
        self.press(&format!("\x1b[<0;{x};{y}M\x1b[<0;{x};{y}m"))
    }

    pub fn process(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        let id = rustix::process::Pid::from_raw(self.process().cast_signed()).unwrap();
        rustix::process::kill_process(id, signal).unwrap();
    }

    /// Waits for the end, checks that the terminal was given back, and gives the exit code.
    pub fn exit_code(&mut self) -> u32 {
        self.until("the end", |tui| tui.emulator.lock().unwrap().ended);
        self.screen(|screen| {
            assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
            assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        });
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Tui {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn squeezed(text: &str) -> String {
    text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
