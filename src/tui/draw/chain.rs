//! A quicklist as a chain of boxes: single lines for raw nodes, double for compressed ones.

use ratatui::text::{Line, Span};

use super::parts::meter;
use super::structure::View;
use crate::encoding::quicklist::NodeSize;
use crate::insight::units;

const INSIDE: usize = 8;
const BOX_WIDTH: usize = INSIDE + 2;
const LINK_WIDTH: usize = 3;
const BOX_HEIGHT: usize = 6;

pub fn columns(width: u16) -> usize {
    ((usize::from(width) + LINK_WIDTH) / (BOX_WIDTH + LINK_WIDTH)).max(1)
}

type Rows = [Vec<Span<'static>>; BOX_HEIGHT];

/// Its entries, its raw bytes, its stored bytes, and those as a share of a full node.
fn node_box(index: usize, node: &NodeSize, max_bytes: usize, view: View) -> Rows {
    let (theme, is_selected) = (view.theme, view.has_focus && index == view.cursor);
    let (colour, [top_left, top_right, bottom_left, bottom_right, across, down]) =
        match node.lzf_bytes {
            Some(_) => (theme.compressed, ["╔", "╗", "╚", "╝", "═", "║"]),
            None => (theme.raw, ["┌", "┐", "└", "┘", "─", "│"]),
        };
    let name = match index {
        0 => "head".into(),
        _ if index + 1 == view.structure.total => "tail".into(),
        _ => format!("#{index}"),
    };
    let (frame, name) = (
        if is_selected { theme.warning.bold() } else { colour },
        if is_selected { format!(">{name}") } else { name },
    );
    let edge = |left: &str, label: &str, right: &str| {
        let label = format!(" {label:.6} ");
        vec![Span::styled(
            format!("{left}{label}{}{right}", across.repeat(INSIDE - label.len())),
            frame,
        )]
    };
    let inside = |spans: &[Span<'static>]| {
        [&[Span::styled(down, frame)], spans, &[Span::styled(down, frame)]].concat()
    };
    let figure = |text: String, style| {
        inside(&[Span::styled(format!("{:INSIDE$.INSIDE$}", format!("{text:>7}")), style)])
    };
    let stored = node.lzf_bytes.unwrap_or(node.raw_bytes);
    [
        edge(top_left, &name, top_right),
        figure(format!("{} el", node.entries), theme.base),
        figure(units::bytes(node.raw_bytes as u64), theme.dim),
        figure(format!("→{}", units::bytes(stored as u64)), colour.bold()),
        inside(&meter(stored as f64 / max_bytes as f64, INSIDE, colour, theme.border)),
        edge(
            bottom_left,
            if node.lzf_bytes.is_some() {
                "LZF"
            } else if node.is_plain {
                "plain"
            } else {
                "raw"
            },
            bottom_right,
        ),
    ]
}

pub fn lines(
    nodes: &[NodeSize],
    tail: &NodeSize,
    max_bytes: usize,
    minimap: &[f64],
    view: View,
) -> Vec<Line<'static>> {
    let (theme, total, columns) = (view.theme, view.structure.total, columns(view.width as u16));
    let cells = columns * (view.height.saturating_sub(1) / BOX_HEIGHT).max(1);
    // The last place is kept for the tail, so that both raw ends are in view from the start.
    let per_page = if total > cells && cells > 1 { cells - 1 } else { cells };
    let mut shown: Vec<_> = view.page(nodes, per_page).collect();
    if per_page < cells && shown.last().is_some_and(|(index, _)| index + 1 < total) {
        shown.push((total - 1, tail));
    }
    let mut lines = Vec::new();
    for (row, boxes) in shown.chunks(columns).enumerate() {
        let mut rows = Rows::default();
        for (column, (index, node)) in boxes.iter().enumerate() {
            let link = shown
                .get(row * columns + column + 1)
                .map(|(next, _)| if *next == index + 1 { " ⇄ " } else { " … " });
            for (line, (spans, part)) in
                rows.iter_mut().zip(node_box(*index, node, max_bytes, view)).enumerate()
            {
                spans.extend(part);
                spans.push(Span::styled(link.filter(|_| line == 2).unwrap_or("   "), theme.dim));
            }
        }
        lines.extend(rows.map(Line::from));
    }
    let cells = minimap.len().min(view.width);
    let cell = |cell: usize| {
        let run = &minimap[cell * minimap.len() / cells..(cell + 1) * minimap.len() / cells];
        let share = run.iter().copied().fold(0.0, f64::max);
        let is_here = view.has_focus && view.cursor * cells / total == cell;
        let style = if is_here {
            theme.warning
        } else if share < 1.0 {
            theme.compressed
        } else {
            theme.raw
        };
        Span::styled(["▁", "▂", "▃", "▄", "▅", "▆", "▇"][(share * 6.0).round() as usize], style)
    };
    lines.push((0..cells).map(cell).collect());
    lines
}
