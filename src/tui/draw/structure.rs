//! The structure pane: what the selected value is, its inside, its byte bill, and the gauges.

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::parts::{fitted, flowed, prose, wrapped};
use super::{chain, gauges, pane};
use crate::insight::structure::{Body, PackEntry, Structure};
use crate::insight::{text, units};
use crate::resp::{displayable, quoted, word};
use crate::target::Cost;
use crate::tui::app::{App, Focus, LOOK_REACH};
use crate::tui::theme::{Theme, spans};

/// With this many rows, the gauges explain themselves and the bill is itemised.
const TALL: u16 = 28;

/// What a body is drawn from, and into how much room.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub structure: &'a Structure,
    pub theme: &'a Theme,
    pub width: usize,
    pub height: usize,
    pub cursor: usize,
    pub has_focus: bool,
}

impl View<'_> {
    /// The items on the cursor's page, each with its index.
    pub fn page<'i, T>(
        &self,
        items: &'i [T],
        per_page: usize,
    ) -> impl Iterator<Item = (usize, &'i T)> + use<'i, T> {
        let per_page = per_page.clamp(1, LOOK_REACH);
        let first = self.cursor / per_page * per_page;
        (self.structure.look.items.start..)
            .zip(items)
            .skip_while(move |(index, _)| *index < first)
            .take(per_page)
    }

    fn row(&self, index: usize, spans: Vec<Span<'static>>) -> Line<'static> {
        let is_selected = self.has_focus && index == self.cursor;
        let line = Line::from(
            [vec![Span::styled(if is_selected { ">" } else { " " }, self.theme.accent)], spans]
                .concat(),
        );
        if is_selected { line.style(self.theme.selected) } else { line }
    }
}

pub fn draw(app: &App, frame: &mut Frame, area: Rect) {
    let (theme, structure) = (&app.theme, app.structure());
    let title = structure.map_or("Structure".into(), |structure| {
        format!("Structure: {}", word(&structure.look.key.1))
    });
    let inside = pane(app, frame, area, &[Focus::Structure], title, String::new());
    let Some(snapshot) = app.snapshot.as_ref().filter(|_| !inside.is_empty()) else { return };
    let (width, is_tall) = (usize::from(inside.width), inside.height >= TALL);
    let gauges = gauges::lines(snapshot, theme, width, is_tall);
    let (head, bill) = match (&snapshot.structure, structure) {
        (_, Some(structure)) => (
            heading(structure, snapshot.now, theme, width),
            bill(&structure.summary.price.cost, theme, width, is_tall),
        ),
        (Err(error), _) => (prose(error, theme.alarm, width), Vec::new()),
        _ => (
            prose(
                "Select a key, or run a command on one, to see how its value is laid out.",
                theme.dim,
                width,
            ),
            Vec::new(),
        ),
    };
    let fixed = |lines: &[Line]| Constraint::Length(lines.len() as u16);
    let layout =
        Layout::vertical([fixed(&head), Constraint::Fill(1), fixed(&bill), fixed(&gauges)])
            .spacing(u16::from(is_tall));
    let areas: [Rect; 4] = layout.areas(inside);
    let view = |structure| View {
        structure,
        theme,
        width,
        height: areas[1].height.into(),
        cursor: app.position.cursor,
        has_focus: app.focus == Focus::Structure,
    };
    let body = structure.map(|structure| body(view(structure))).unwrap_or_default();
    [head, body, bill, gauges]
        .into_iter()
        .zip(areas)
        .for_each(|(lines, area)| frame.render_widget(Paragraph::new(lines), area));
}

fn heading(structure: &Structure, now: i64, theme: &Theme, width: usize) -> Vec<Line<'static>> {
    let ttl = structure.expires_at.map(|time| {
        if time < now {
            " · expired".into()
        } else {
            format!(" · TTL {}", units::duration(Duration::from_millis(time.abs_diff(now))))
        }
    });
    let mut lines = prose(&text::headline(structure), theme.base.bold(), width);
    lines.extend(prose(
        &(text::price(&structure.summary.price) + &ttl.unwrap_or_default()),
        theme.number,
        width,
    ));
    lines.extend(structure.facts.iter().flat_map(|fact| prose(fact, theme.dim, width)));
    lines
}

/// One bar of all the bytes that the key really takes. Each part has its own shading as well as its own colour.
fn bill(cost: &Cost, theme: &Theme, width: usize, is_itemised: bool) -> Vec<Line<'static>> {
    let looks = [
        ("█", theme.good),
        ("▓", theme.raw),
        ("▒", theme.accent),
        ("▓", theme.compressed),
        ("▒", theme.alarm),
        ("░", theme.warning),
        ("░", theme.dim),
    ];
    let parts: Vec<_> =
        cost.parts().into_iter().zip(looks).filter(|((_, bytes), _)| *bytes > 0).collect();
    let (total, mut so_far, mut drawn) = (cost.heap().max(1), 0, 0);
    let segments = parts.iter().map(|((_, bytes), (shade, style))| {
        so_far += bytes;
        let end = ((so_far * width as u64 + total / 2) / total) as usize;
        Span::styled(shade.repeat(end - std::mem::replace(&mut drawn, end)), *style)
    });
    let bar = Line::from_iter(segments);
    let legend = parts.iter().filter(|((_, bytes), _)| is_itemised || *bytes * 10 >= total).map(
        |((name, bytes), (shade, style))| {
            let figure =
                if is_itemised { units::bytes(*bytes) } else { units::percent(*bytes, total) };
            vec![
                Span::styled(*shade, *style),
                Span::styled(format!(" {name} "), theme.dim),
                format!("{figure} ").into(),
            ]
        },
    );
    [vec![bar], flowed(legend, width)].concat()
}

fn body(view: View) -> Vec<Line<'static>> {
    match &view.structure.body {
        Body::NotLoaded => prose(
            "This value is large and still in the dump. Select it and press Enter to load it.",
            view.theme.warning,
            view.width,
        ),
        Body::Bytes(bytes) => string(bytes, view),
        Body::Chain { nodes, tail, max_bytes, minimap } => {
            chain::lines(nodes, tail, *max_bytes, minimap, view)
        }
        Body::Entries { entries, stride } => pack(entries, *stride, view),
        Body::Sample(items) => {
            let name_width = items
                .iter()
                .map(|(name, _)| word(name).chars().count())
                .max()
                .unwrap_or(0)
                .min(view.width / 2);
            let row = |(index, (name, other)): (usize, &(Vec<u8>, Vec<u8>))| {
                let name =
                    fitted(&word(name), if other.is_empty() { view.width - 1 } else { name_width });
                view.row(
                    index,
                    vec![
                        Span::styled(name, view.theme.raw),
                        " ".into(),
                        fitted(&displayable(other), view.width.saturating_sub(name_width + 2))
                            .into(),
                    ],
                )
            };
            view.page(items, view.height).map(row).collect()
        }
    }
}

fn string(bytes: &[u8], View { theme, width, height, .. }: View) -> Vec<Line<'static>> {
    let text = bytes
        .utf8_chunks()
        .next()
        .filter(|chunk| chunk.valid().len() + 3 >= bytes.len())
        .map(|chunk| chunk.valid());
    if bytes.is_empty()
        || text.is_some_and(|text| {
            !text.is_empty()
                && text.chars().all(|letter| !letter.is_control() || letter.is_whitespace())
        })
    {
        let shown = displayable(&bytes[..bytes.len().min(4 * width * height)]);
        let line = if shown.starts_with(['{', '[']) {
            spans(theme.palette.json(&shown)).into()
        } else {
            Span::styled(shown, theme.text).into()
        };
        return wrapped(&line, width);
    }
    let per_row = (width.saturating_sub(6) / 16).max(1) * 4;
    let row = |(index, row): (usize, &[u8])| {
        let hex = row.iter().map(|byte| {
            Span::styled(format!("{byte:02x} "), if *byte == 0 { theme.dim } else { theme.number })
        });
        let letters: String = row
            .iter()
            .map(|byte| if byte.is_ascii_graphic() { char::from(*byte) } else { '·' })
            .collect();
        let letters = Span::styled("   ".repeat(per_row - row.len()) + &letters, theme.text);
        [Span::styled(format!("{:04x}  ", index * per_row), theme.dim)]
            .into_iter()
            .chain(hex)
            .chain([letters])
            .collect()
    };
    bytes.chunks(per_row).enumerate().take(height).map(row).collect()
}

fn pack(entries: &[PackEntry], stride: usize, view: View) -> Vec<Line<'static>> {
    let theme = view.theme;
    let row = |(index, entry): (usize, &PackEntry)| {
        let (text, layout) = (
            if entry.is_int { displayable(&entry.text) } else { quoted(&entry.text, true) },
            entry.layout,
        );
        let style = if entry.is_int {
            theme.number
        } else if stride > 1 && index % stride == 0 {
            theme.raw
        } else {
            theme.text
        };
        let sizes = format!(
            "{:>6} {:>3} {:>4} {:>4}  ",
            entry.offset, layout.encoding, layout.data, layout.link
        );
        view.row(
            index,
            vec![
                Span::styled(sizes, theme.dim),
                Span::styled(fitted(&text, view.width.saturating_sub(23)), style),
            ],
        )
    };
    let header = Line::styled(" OFFSET ENC DATA LINK  ENTRY", theme.dim);
    [header].into_iter().chain(view.page(entries, view.height.saturating_sub(1)).map(row)).collect()
}
