//! Where the panels go. At 120 columns and more all five show; on less, the focus decides.

use ratatui::layout::{Position, Rect};

use super::action::Panel;
use super::canvas::{split_bottom, split_left, split_top};

const ALL_PANELS: (u16, u16) = (120, 20);
const SEVERAL_PANELS: (u16, u16) = (50, 14);

pub struct Wishes {
    pub focus: Panel,
    pub zoomed: bool,
    pub servers: usize,
    /// The height that the form could use, if one is in view.
    pub form_height: Option<usize>,
    pub has_result: bool,
    /// The last thing that happened was a call or its answer.
    pub result_is_fresh: bool,
}

/// A panel that is not shown has an empty area.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    panels: [Rect; 5],
    pub bar: Rect,
}

impl Layout {
    pub fn new(screen: Rect, wishes: &Wishes) -> Layout {
        let (body, bar) = split_bottom(screen, 1);
        let fits = |(width, height)| screen.width >= width && screen.height >= height;
        let mut panels = [Rect::ZERO; 5];
        if wishes.zoomed || !fits(SEVERAL_PANELS) {
            panels[wishes.focus as usize] = body;
        } else if fits(ALL_PANELS) {
            panels = wide(body, wishes);
        } else {
            panels = narrow(body, wishes);
        }
        Layout { panels, bar }
    }

    pub fn of(&self, panel: Panel) -> Rect {
        self.panels[panel as usize]
    }

    pub fn shown(&self) -> impl Iterator<Item = (Panel, Rect)> + use<> {
        Panel::ALL.into_iter().zip(self.panels).filter(|(_, area)| !area.is_empty())
    }

    pub fn panel_at(&self, position: Position) -> Option<(Panel, Rect)> {
        self.shown().find(|(_, area)| area.contains(position))
    }
}

fn lists(column: Rect, wishes: &Wishes) -> (Rect, Rect) {
    let share = if wishes.focus == Panel::Servers { 2 } else { 1 };
    split_top(column, (wishes.servers.clamp(1, 100) as u16 + 2).min(column.height / 3 * share))
}

fn wide(body: Rect, wishes: &Wishes) -> [Rect; 5] {
    let (left, right) = split_left(body, (body.width / 4 - 2).clamp(30, 48));
    let (servers, tools) = lists(left, wishes);
    let (top, activity) =
        split_bottom(right, if wishes.focus == Panel::Activity { body.height / 5 * 3 } else { body.height / 3 });
    let (detail, result) = split_left(top, top.width / 20 * 11 + top.width % 20 / 2);
    [servers, tools, detail, result, activity]
}

fn narrow(body: Rect, wishes: &Wishes) -> [Rect; 5] {
    // One line of the activity panel always stays, for its count of problems.
    let (above, strip) = split_bottom(body, 1);
    match wishes.focus {
        Panel::Activity => [Rect::ZERO, Rect::ZERO, Rect::ZERO, Rect::ZERO, body],
        Panel::Servers | Panel::Tools => {
            let (left, right) = split_left(above, (body.width * 2 / 5).min(40));
            let (servers, tools) = lists(left, wishes);
            let shows_result = wishes.has_result && wishes.focus == Panel::Tools;
            let (detail, result) = split_bottom(right, if shows_result { right.height * 2 / 5 } else { 0 });
            [servers, tools, detail, result, strip]
        }
        Panel::Result => [Rect::ZERO, Rect::ZERO, Rect::ZERO, above, strip],
        Panel::Detail => match wishes.form_height.filter(|_| wishes.has_result) {
            None => [Rect::ZERO, Rect::ZERO, above, Rect::ZERO, strip],
            Some(wanted) => {
                let wanted = wanted.min(500) as u16 + 2;
                let form = wanted.min(if wishes.result_is_fresh { body.height * 2 / 5 } else { body.height - 4 });
                let (detail, rest) = split_top(body, form);
                let (result, activity) =
                    split_bottom(rest, if rest.height >= 10 { (rest.height * 2 / 5).clamp(5, 10) } else { 1 });
                [Rect::ZERO, Rect::ZERO, detail, result, activity]
            }
        },
    }
}

/// A box of at most this size in the middle of `screen`.
pub fn centred(screen: Rect, width: u16, height: u16) -> Rect {
    let (width, height) = (width.min(screen.width), height.min(screen.height.saturating_sub(1)));
    Rect::new(screen.x + (screen.width - width) / 2, screen.y + (screen.height - height) / 3, width, height)
}
