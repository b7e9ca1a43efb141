//! What has been typed and answered.

use std::collections::VecDeque;

use ratatui::text::{Line, Span};

use super::theme::{Theme, spans};
use crate::resp::displayable;

const MAX_LINES: usize = 10_000;
/// Wrapping costs time on every frame, so a longer line is cut.
const MAX_LINE_BYTES: usize = 8 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Notice,
    Event,
    Error,
}

#[derive(Default)]
pub struct Transcript {
    pub lines: VecDeque<Line<'static>>,
    /// How many of the latest lines are scrolled out of view.
    pub scrolled: usize,
}

fn clipped(line: &str) -> String {
    let kept = line.floor_char_boundary(MAX_LINE_BYTES);
    displayable(&line.as_bytes()[..kept]) + if kept < line.len() { "…" } else { "" }
}

impl Transcript {
    pub fn typed(&mut self, prompt: &str, line: &str, theme: &Theme) {
        self.push(
            [
                vec![Span::styled(prompt.to_owned(), theme.dim)],
                spans(theme.palette.command(&clipped(line))),
            ]
            .concat()
            .into(),
        );
    }

    pub fn said(&mut self, tone: Tone, text: &str, theme: &Theme) {
        let style = match tone {
            Tone::Plain => ratatui::style::Style::new(),
            Tone::Notice => theme.dim,
            Tone::Event => theme.warning,
            Tone::Error => theme.alarm,
        };
        text.lines().for_each(|line| self.push(Span::styled(clipped(line), style).into()));
    }

    pub fn scroll(&mut self, lines_back: isize) {
        self.scrolled =
            self.scrolled.saturating_add_signed(lines_back).min(self.lines.len().saturating_sub(1));
    }

    fn push(&mut self, line: Line<'static>) {
        self.lines.push_back(line);
        self.scrolled = 0;
        if self.lines.len() > MAX_LINES {
            self.lines.pop_front();
        }
    }
}
