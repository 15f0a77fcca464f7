//! An image as rows of cells: in the terminal's own graphics where it has them, and otherwise in coloured half blocks.

use std::io::Cursor;
use std::sync::atomic::{AtomicU32, Ordering};

use image::{DynamicImage, ImageReader, Limits, Rgba, RgbaImage, imageops};
use ratatui::layout::Size;
use ratatui_image::protocol::Protocol;
use ratatui_image::protocol::halfblocks::Halfblocks;
use ratatui_image::protocol::iterm2::Iterm2;
use ratatui_image::protocol::kitty::Kitty;
use ratatui_image::protocol::sixel::Sixel;

use crate::limits;
use crate::mcp::Binary;

/// A half block is one cell wide and half of one high.
const BLOCK_CELL: (u32, u32) = (1, 2);
/// What transparent parts are laid on where the terminal cannot do that. Both dark and light drawings show on it.
const BACKDROP: Rgba<u8> = Rgba([128, 128, 128, 255]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Way {
    Blocks,
    Kitty,
    Iterm2,
    Sixel,
}

/// How and how large to draw.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Easel {
    way: Way,
    /// In pixels.
    cell: (u32, u32),
    room: (u16, u16),
}

/// By the environment, because asking the terminal would swallow keys and wait for one that never answers.
fn way() -> Option<Way> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let (term, program) = (variable("TERM"), variable("TERM_PROGRAM"));
    let is_multiplexed = term.starts_with("screen") || ["TMUX", "ZELLIJ"].iter().any(|name| !variable(name).is_empty());
    Some(match &*variable("MCP_LOUPE_IMAGES") {
        "off" => return None,
        "blocks" => Way::Blocks,
        "kitty" => Way::Kitty,
        "iterm2" => Way::Iterm2,
        "sixel" => Way::Sixel,
        _ if is_multiplexed || term.starts_with("tmux") => Way::Blocks,
        _ if ["xterm-kitty", "xterm-ghostty"].contains(&&*term) => Way::Kitty,
        _ if ["iTerm.app", "WezTerm"].contains(&&*program) || variable("LC_TERMINAL") == "iTerm2" => Way::Iterm2,
        _ if term.starts_with("foot") => Way::Sixel,
        // Neither has 24-bit colour.
        _ if program == "Apple_Terminal" && variable("COLORTERM").is_empty() || term == "linux" => return None,
        _ => Way::Blocks,
    })
}

impl Easel {
    pub fn within(room: Size) -> Option<Easel> {
        let window = crossterm::terminal::window_size().ok();
        let cell = window.and_then(|size| size.width.checked_div(size.columns).zip(size.height.checked_div(size.rows)));
        let (way, cell) = match (way()?, cell.filter(|(width, height)| *width > 0 && *height > 0)) {
            (Way::Blocks, _) | (_, None) => (Way::Blocks, BLOCK_CELL),
            (way, Some((width, height))) => (way, (width.into(), height.into())),
        };
        Some(Easel { way, cell, room: (room.width.max(1), room.height.max(1)) })
    }

    /// The image's size in words, and one piece for each row, so that it scrolls like text.
    pub fn rows(self, binary: &Binary) -> Result<(String, Vec<Protocol>), Box<dyn std::error::Error>> {
        static LAST_ID: AtomicU32 = AtomicU32::new(0);
        let mut reader = ImageReader::new(Cursor::new(binary.decode()?)).with_guessed_format()?;
        let mut most = Limits::default();
        (most.max_image_width, most.max_image_height) = (Some(limits::IMAGE_PIXELS), Some(limits::IMAGE_PIXELS));
        reader.limits(most);
        let image = reader.decode()?;
        let (size, (cell_width, cell_height)) = ((image.width(), image.height()), self.cell);
        let (width, height) = (u32::from(self.room.0) * cell_width, u32::from(self.room.1) * cell_height);
        let image = if size.0 > width || size.1 > height { image.thumbnail(width, height) } else { image }.into_rgba8();

        let columns = image.width().div_ceil(cell_width);
        let backdrop = if matches!(self.way, Way::Kitty | Way::Iterm2) { Rgba([0; 4]) } else { BACKDROP };
        let row = |row: u32| {
            let mut strip = RgbaImage::from_pixel(columns * cell_width, cell_height, backdrop);
            imageops::overlay(&mut strip, &image, 0, -i64::from(row * cell_height));
            let (strip, cells) = (DynamicImage::from(strip), Size::new(columns as u16, 1));
            match self.way {
                Way::Blocks => Halfblocks::new(strip, cells).map(Protocol::Halfblocks),
                Way::Iterm2 => Iterm2::new(strip, cells, false).map(Protocol::ITerm2),
                Way::Sixel => Sixel::new(strip, cells, false).map(Protocol::Sixel),
                Way::Kitty => {
                    let id = (std::process::id() << 16) | (LAST_ID.fetch_add(1, Ordering::Relaxed) % 0xffff + 1);
                    Kitty::new(strip, cells, id, false, false, false).map(Protocol::Kitty)
                }
            }
        };
        Ok((
            format!("{}×{}", size.0, size.1),
            (0..image.height().div_ceil(cell_height)).map(row).collect::<Result<_, _>>()?,
        ))
    }
}
