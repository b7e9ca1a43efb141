//! Used memory against RSS, measured, and beside them the target's modelled figure.

use ratatui::text::{Line, Span};

use super::parts::{flowed, meter, prose};
use crate::insight::units::{bytes, percent};
use crate::tui::feed::Snapshot;
use crate::tui::theme::Theme;

/// The tall form adds the steps between the two, the cause of the gap and what would close it.
pub fn lines(
    snapshot: &Snapshot,
    theme: &Theme,
    width: usize,
    is_tall: bool,
) -> Vec<Line<'static>> {
    let (gauges, heap) = (&snapshot.gauges, &snapshot.gauges.heap);
    let scale = heap.rss.max(heap.allocated).max(1) as f64;
    let gauge = |name: &str, figure: u64, style| {
        let bar = meter(figure as f64 / scale, width.saturating_sub(16), style, theme.border);
        Line::from(
            [&[format!("{name:<7}").into()], &bar[..], &[format!("{:>9}", bytes(figure)).into()]]
                .concat(),
        )
    };
    let heading = format!("─ this process · RSS/used {:.2} ", heap.fragmentation_ratio());
    let rule = "─".repeat(width.saturating_sub(heading.chars().count()));
    let mut lines = vec![
        Line::from(vec![Span::styled(heading, theme.dim), Span::styled(rule, theme.border)]),
        gauge("used", heap.allocated, theme.good),
    ];
    lines.extend(is_tall.then(|| gauge("active", heap.active, theme.raw)));
    lines.push(gauge("RSS", heap.rss, theme.accent));
    if is_tall {
        let causes = [
            (heap.part_filled(), "part-filled"),
            (heap.purgeable(), "purgeable"),
            (heap.outside_heap(), "program"),
        ];
        let pieces = causes.map(|(figure, cause)| {
            vec![bytes(figure).into(), Span::styled(format!(" {cause} "), theme.dim)]
        });
        lines.extend(flowed(pieces, width));
        lines.extend(prose(heap.verdict(), theme.dim, width));
    }
    let limit = gauges.max_memory.map_or("maxmemory off".into(), |limit| {
        format!("{} of maxmemory", percent(gauges.modelled, limit))
    });
    let modelled = vec![
        format!("{} would use ", snapshot.target).into(),
        Span::styled(bytes(gauges.modelled), theme.number.bold()),
    ];
    let limit = (is_tall || gauges.max_memory.is_some())
        .then(|| vec![Span::styled(format!("· {limit}"), theme.dim)]);
    lines.extend(flowed([modelled].into_iter().chain(limit), width));
    lines
}
