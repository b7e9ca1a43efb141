//! Lays the panes out, and draws the lines above and below them.

mod chain;
mod command;
mod gauges;
mod keys;
mod parts;
mod structure;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

use unicode_width::UnicodeWidthStr;

use super::app::{App, Focus};
use super::bindings;
use crate::insight::structure::Body;

const TITLE: &str = " keyglass  ";
/// Below this there is room only for the pane that has the focus.
const THREE_PANES: (u16, u16) = (76, 20);

/// A pane that is not shown has an empty area.
#[derive(Default)]
struct Panes {
    keys: Rect,
    command: Rect,
    structure: Rect,
}

fn split(area: Rect) -> [Rect; 3] {
    Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)])
        .areas(area)
}

fn panes(app: &App, screen: Rect) -> Panes {
    let body = split(screen)[1];
    if app.is_zoomed || screen.width < THREE_PANES.0 || screen.height < THREE_PANES.1 {
        return match app.focus {
            Focus::Command => Panes { command: body, ..Panes::default() },
            Focus::Keys | Focus::Filter => Panes { keys: body, ..Panes::default() },
            Focus::Structure => Panes { structure: body, ..Panes::default() },
        };
    }
    let [left, structure] = Layout::horizontal([Constraint::Fill(1); 2]).areas(body);
    let [keys, command] = Layout::vertical([Constraint::Fill(1); 2]).areas(left);
    Panes { keys, command, structure }
}

/// How many items a step up or down passes in the structure pane.
pub(super) fn items_per_line(app: &App) -> usize {
    match app.structure().map(|structure| &structure.body) {
        Some(Body::Chain { .. }) => chain::columns(
            panes(app, Rect::from(((0, 0).into(), app.size))).structure.width.saturating_sub(4),
        ),
        _ => 1,
    }
}

pub fn draw(app: &App, frame: &mut Frame) {
    let (theme, [top, _, bottom], panes) =
        (&app.theme, split(frame.area()), panes(app, frame.area()));
    frame.render_widget(Block::new().style(theme.base), frame.area());
    let source = app
        .status
        .source
        .as_ref()
        .map(|name| {
            format!("{} · ", name.rsplit('/').find(|part| !part.is_empty()).unwrap_or(name))
        })
        .unwrap_or_default();
    let overview = parts::fitted(
        &app.status.overview,
        usize::from(top.width).saturating_sub(TITLE.len() + source.width()),
    );
    frame.render_widget(
        Line::from(vec![
            Span::styled(TITLE, theme.accent.bold()),
            source.into(),
            Span::styled(overview, theme.dim),
        ]),
        top,
    );
    keys::draw(app, frame, panes.keys);
    structure::draw(app, frame, panes.structure);
    command::draw(app, frame, panes.command);
    let mut hints = Line::default();
    for (name, does) in bindings::of(app.focus).filter_map(|binding| binding.label) {
        if hints.width() + name.len() + does.len() + 2 <= bottom.width.into() {
            hints.extend([
                Span::styled(format!(" {name} "), theme.accent),
                Span::styled(format!("{does}  "), theme.dim),
            ]);
        }
    }
    frame.render_widget(hints, bottom);
    if app.shows_help {
        draw_help(app, frame);
    }
}

/// Draws a pane's border, and returns the room inside it.
fn pane(
    app: &App,
    frame: &mut Frame,
    area: Rect,
    focus: &[Focus],
    title: String,
    note: String,
) -> Rect {
    let (theme, has_focus) = (&app.theme, focus.contains(&app.focus));
    let block = Block::bordered()
        .border_type(if has_focus { BorderType::Thick } else { BorderType::Rounded })
        .border_style(if has_focus { theme.accent } else { theme.border })
        .title(Span::styled(
            format!(" {title} "),
            if has_focus { theme.accent.bold() } else { theme.base.bold() },
        ))
        .title_bottom(
            Line::styled(if note.is_empty() { note } else { format!(" {note} ") }, theme.dim)
                .right_aligned(),
        )
        .padding(Padding::horizontal(1));
    frame.render_widget(&block, area);
    block.inner(area)
}

fn draw_help(app: &App, frame: &mut Frame) {
    let theme = &app.theme;
    let mut lines = Vec::new();
    for (title, focus) in [("Keys and structure", Focus::Keys), ("Command", Focus::Command)] {
        lines.push(Line::styled(title, theme.base.bold()));
        let labels = bindings::of(focus).filter_map(|binding| binding.label);
        lines.extend(labels.map(|(name, does)| {
            Line::from(vec![Span::styled(format!("  {name:<8}"), theme.accent), does.into()])
        }));
    }
    let area =
        frame.area().centered(Constraint::Length(40), Constraint::Length(lines.len() as u16 + 2));
    frame.render_widget(Clear, area);
    frame.render_widget(Block::new().style(theme.base), area);
    let inside = pane(app, frame, area, &[app.focus], "Help".into(), "any key closes".into());
    frame.render_widget(Paragraph::new(lines), inside);
}
