//! Small pieces that several panes are built from.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `share` of `width` cells, to an eighth of a cell. Anything above nothing shows.
pub fn bar(share: f64, width: usize) -> String {
    let eighths = (share.clamp(0.0, 1.0) * 8.0 * width as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// Whole cells of a bar on a track.
pub fn meter(share: f64, width: usize, style: Style, track: Style) -> [Span<'static>; 2] {
    let filled = (share.clamp(0.0, 1.0) * width as f64).ceil() as usize;
    [Span::styled("█".repeat(filled), style), Span::styled("░".repeat(width - filled), track)]
}

/// Exactly `width` cells: padded, or cut with an ellipsis.
pub fn fitted(text: &str, width: usize) -> String {
    let (mut kept, room) =
        (String::new(), if text.width() > width { width.saturating_sub(1) } else { width });
    let mut used = 0;
    for letter in text.chars() {
        used += letter.width().unwrap_or(0);
        if used > room {
            kept.push_str(if width > 0 { "…" } else { "" });
            break;
        }
        kept.push(letter);
    }
    let padding = width.saturating_sub(kept.width());
    kept + &" ".repeat(padding)
}

/// Breaks a line into rows at any character, as a terminal does.
pub fn wrapped(line: &Line, width: usize) -> Vec<Line<'static>> {
    let (mut rows, mut used) = (vec![Line::default()], 0);
    for span in &line.spans {
        let mut piece = String::new();
        for letter in span.content.chars() {
            let cells = letter.width().unwrap_or(0);
            if used + cells > width.max(2) {
                rows.last_mut()
                    .expect("there is a row")
                    .push_span(Span::styled(std::mem::take(&mut piece), span.style));
                rows.push(Line::default());
                used = 0;
            }
            piece.push(letter);
            used += cells;
        }
        rows.last_mut().expect("there is a row").push_span(Span::styled(piece, span.style));
    }
    rows
}

/// Lays pieces out left to right, starting a new row where one does not fit.
pub fn flowed(
    pieces: impl IntoIterator<Item = Vec<Span<'static>>>,
    width: usize,
) -> Vec<Line<'static>> {
    let mut rows = vec![Line::default()];
    for piece in pieces {
        let (row, cells) = (
            rows.last_mut().expect("there is a row"),
            piece.iter().map(Span::width).sum::<usize>(),
        );
        match row.width() {
            0 => row.extend(piece),
            used if used + 1 + cells <= width => row.extend([" ".into()].into_iter().chain(piece)),
            _ => rows.push(piece.into()),
        }
    }
    rows
}

/// A sentence broken at its spaces.
pub fn prose(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    flowed(text.split(' ').map(|word| vec![Span::styled(word.to_owned(), style)]), width)
}
