//! The key browser.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::pane;
use super::parts::{bar, fitted};
use crate::insight::{flags, units};
use crate::resp::{displayable, word};
use crate::tui::app::{App, Focus};
use crate::value::Kind;

/// The widths of the columns. One that has no room is 0.
struct Columns {
    bar: usize,
    key: usize,
    encoding: usize,
    items: usize,
}

impl Columns {
    /// The marker and the size on the left, and the flags after the key.
    const FIXED: usize = 10 + 4;

    fn new(width: usize) -> Self {
        let (bar, encoding, items) = (
            if width >= 52 { 5 + (width - 52) / 6 } else { 0 },
            if width >= 44 { 10 } else { 0 },
            if width >= 52 { 7 } else { 0 },
        );
        Self {
            bar,
            key: width.saturating_sub(Self::FIXED + bar + encoding + items),
            encoding,
            items,
        }
    }
}

fn short_count(count: u64) -> String {
    match count {
        0..100_000 => units::grouped(count),
        100_000..10_000_000 => format!("{}k", count / 1000),
        _ => format!("{}M", count / 1_000_000),
    }
}

pub fn draw(app: &App, frame: &mut Frame, area: Rect) {
    let (theme, browser, window) = (&app.theme, &app.browser, &app.browser.window);
    let title = match (browser.filter.is_empty(), app.focus == Focus::Filter) {
        (true, false) => "Keys by MEMORY USAGE".into(),
        (_, is_typing) => format!(
            "Keys /{}{}",
            displayable(browser.filter.as_bytes()),
            if is_typing { "▏" } else { "" }
        ),
    };
    let note = match window.total() as u64 {
        _ if window.query != browser.query => "ranking…".into(),
        total if browser.shows_selection() => format!(
            "{} of {}",
            units::grouped((window.above + browser.index + 1) as u64),
            units::grouped(total)
        ),
        total => units::counted(total, "key"),
    };
    let inside = pane(app, frame, area, &[Focus::Keys, Focus::Filter], title, note);
    let Some(snapshot) = app.snapshot.as_ref().filter(|_| !inside.is_empty()) else { return };
    let (columns, height) = (Columns::new(inside.width.into()), usize::from(inside.height - 1));
    let right = |encoding: &str, items: &str| {
        fitted(&format!(" {encoding}"), columns.encoding)
            + &fitted(&format!("{items:>7}"), columns.items)
    };
    let mut lines = vec![Line::styled(
        format!(
            "   MEMORY {}{}{}",
            fitted("", columns.bar),
            fitted("KEY", columns.key + 4),
            right("ENCODING", "ITEMS")
        ),
        theme.dim,
    )];
    let first =
        browser.index.saturating_sub(height / 2).min(window.rows.len().saturating_sub(height));
    for (index, row) in window.rows.iter().enumerate().skip(first).take(height) {
        let (brief, is_selected) = (row.brief, index == browser.index && browser.shows_selection());
        let flags: Vec<_> = flags(
            brief.kind,
            brief.elements,
            brief.usage,
            row.expires_at,
            snapshot.now,
            &snapshot.big_keys,
        )
        .collect();
        let (flag_text, is_big) = (
            flags.iter().map(|flag| format!(" {flag}")).collect::<String>(),
            flags.contains(&"BIG"),
        );
        let name = if row.db == 0 {
            word(&row.key).into_owned()
        } else {
            format!("[{}] {}", row.db, word(&row.key))
        };
        let is_known = brief.kind != Kind::Module;
        let line = Line::from(vec![
            Span::styled(if is_selected { ">" } else { " " }, theme.accent),
            format!("{:>8} ", if is_known { units::bytes(brief.usage) } else { "unknown".into() })
                .into(),
            Span::styled(
                fitted(
                    &bar(
                        brief.usage as f64 / window.largest.max(1) as f64,
                        columns.bar.saturating_sub(1),
                    ),
                    columns.bar,
                ),
                if is_big { theme.warning } else { theme.accent },
            ),
            fitted(&name, (columns.key + 4).saturating_sub(flag_text.len())).into(),
            Span::styled(flag_text, if is_big { theme.alarm.bold() } else { theme.good }),
            Span::styled(
                right(
                    if is_known { brief.encoding.name() } else { "module" },
                    &if is_known && brief.kind != Kind::String {
                        short_count(brief.elements)
                    } else {
                        String::new()
                    },
                ),
                theme.dim,
            ),
        ]);
        lines.push(if is_selected { line.style(theme.selected) } else { line });
    }
    if window.rows.is_empty() && window.query == browser.query {
        lines.push(Line::styled(
            if browser.filter.is_empty() { " No keys yet." } else { " No key matches." },
            theme.dim,
        ));
    }
    // A paragraph would leave the gaps of the selected row unshaded.
    lines.into_iter().zip(inside.rows()).for_each(|(line, row)| {
        frame.render_widget(Paragraph::new(line.clone()).style(line.style), row)
    });
}
