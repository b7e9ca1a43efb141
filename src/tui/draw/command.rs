//! The command pane: the transcript, and under it the line being typed.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::pane;
use super::parts::{fitted, wrapped};
use crate::tui::app::{App, Focus};
use crate::tui::theme::spans;

pub fn draw(app: &App, frame: &mut Frame, area: Rect) {
    let (theme, prompt, transcript) = (&app.theme, &app.prompt, &app.transcript);
    let note = match app.remote.progress.fraction() {
        Some(done) if app.is_running => format!("{:.0}% · Ctrl-C stops", 100.0 * done),
        None if app.is_running => "running · Ctrl-C stops".into(),
        _ if transcript.scrolled > 0 => format!("{} lines below", transcript.scrolled),
        _ => String::new(),
    };
    let inside = pane(app, frame, area, &[Focus::Command], "Command".into(), note);
    if inside.is_empty() {
        return;
    }
    let (width, height) = (usize::from(inside.width), usize::from(inside.height));
    let lead = Span::styled(
        prompt
            .search
            .as_ref()
            .map_or(app.status.prompt.clone(), |term| format!("(search '{term}') ")),
        theme.accent.bold(),
    );
    // The cell under the cursor is counted too, so that the cursor wraps with it.
    let to_cursor = wrapped(
        &Line::from(vec![lead.clone(), prompt.text()[..prompt.cursor()].into(), " ".into()]),
        width,
    );
    let (cursor_row, cursor_column) =
        (to_cursor.len() - 1, to_cursor[to_cursor.len() - 1].width() - 1);
    let mut input =
        wrapped(&[vec![lead], spans(theme.palette.command(prompt.text()))].concat().into(), width);
    input.resize(input.len().max(cursor_row + 1), Line::default());
    if let Some((hint, last)) = prompt.hint().zip(input.last_mut()) {
        last.push_span(Span::styled(fitted(&hint, width.saturating_sub(last.width())), theme.dim));
    }
    let hidden = (cursor_row + 1).saturating_sub(height);
    let earlier = transcript
        .lines
        .iter()
        .rev()
        .skip(transcript.scrolled)
        .flat_map(|line| wrapped(line, width).into_iter().rev());
    let mut rows: Vec<_> = earlier.take(height.saturating_sub(input.len())).collect();
    rows.reverse();
    if app.focus == Focus::Command && !app.shows_help {
        frame.set_cursor_position((
            inside.x + cursor_column as u16,
            inside.y + (rows.len() + cursor_row - hidden) as u16,
        ));
    }
    rows.extend(input.into_iter().skip(hidden));
    frame.render_widget(Paragraph::new(rows), inside);
}
