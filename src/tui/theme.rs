//! The roles of the screen, resolved once from the palette.

use std::sync::Arc;

use ratatui::backend::FromCrossterm;
use ratatui::style::{Color, Style};
use ratatui::text::Span;

use crate::front::highlight::{Ink, Palette};

pub struct Theme {
    pub palette: Arc<Palette>,
    pub base: Style,
    pub dim: Style,
    pub border: Style,
    pub accent: Style,
    pub selected: Style,
    pub text: Style,
    pub number: Style,
    pub raw: Style,
    pub compressed: Style,
    pub good: Style,
    pub warning: Style,
    pub alarm: Style,
}

fn style(ink: Ink) -> Style {
    let style = Style { fg: ink.colour.map(Color::from_crossterm), ..Style::new() };
    if ink.is_bold { style.bold() } else { style }
}

pub fn spans(inked: Vec<(Ink, &str)>) -> Vec<Span<'static>> {
    inked.into_iter().map(|(ink, text)| Span::styled(text.to_owned(), style(ink))).collect()
}

impl Theme {
    pub fn new(palette: Arc<Palette>) -> Self {
        let role = |scopes| style(palette.role(scopes));
        Self {
            base: Style { bg: palette.background().map(Color::from_crossterm), ..role("source") },
            dim: role("comment"),
            border: role("comment ui.border"),
            accent: role("keyword ui.accent").not_bold(),
            selected: Style {
                bg: palette.selection().map(Color::from_crossterm),
                ..Style::new().bold()
            },
            text: role("string"),
            number: role("constant"),
            raw: role("entity ui.raw"),
            compressed: role("variable ui.compressed"),
            good: role("string ui.good"),
            warning: role("constant ui.warning"),
            alarm: role("invalid ui.alarm"),
            palette,
        }
    }
}
