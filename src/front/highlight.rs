//! Colours from a TextMate theme, for highlighted text and for the roles of the screen.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result};
use crossterm::style::{Attribute, Color, ContentStyle};
use syntect::highlighting::{FontStyle, Highlighter, Theme, ThemeSet};
use syntect::parsing::{
    ParseState, Scope, ScopeStack, SyntaxDefinition, SyntaxSet, SyntaxSetBuilder,
};

use crate::session::assist;

pub const THEMES: [(&str, &str); 3] = [
    ("dark", include_str!("../../themes/dark.tmTheme")),
    ("light", include_str!("../../themes/light.tmTheme")),
    ("high-contrast", include_str!("../../themes/high-contrast.tmTheme")),
];
const SYNTAXES: [&str; 2] = [
    include_str!("../../themes/command.sublime-syntax"),
    include_str!("../../themes/json.sublime-syntax"),
];
/// Highlighting takes about 0.1 ms a kilobyte, on every key press.
const MAX_HIGHLIGHTED: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    None,
    Indexed,
    True,
}

impl Depth {
    pub fn of_terminal() -> Self {
        let variable = |name| std::env::var(name).unwrap_or_default();
        match &variable("COLORTERM")[..] {
            _ if !variable("NO_COLOR").is_empty() => Self::None,
            "truecolor" | "24bit" => Self::True,
            _ => Self::Indexed,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ink {
    pub colour: Option<Color>,
    pub is_bold: bool,
}

pub struct Palette {
    theme: Theme,
    syntaxes: SyntaxSet,
    depth: Depth,
}

impl Palette {
    /// A built-in theme by its name, or a `.tmTheme` file.
    pub fn load(name: &Path, depth: Depth) -> Result<Self> {
        let theme = match THEMES.iter().find(|(own, _)| name == Path::new(own)) {
            Some((_, text)) => ThemeSet::load_from_reader(&mut Cursor::new(text)),
            None => ThemeSet::get_theme(name),
        };
        let theme = theme.with_context(|| {
            format!(
                "cannot load the theme {}; the built-in ones are dark, light and high-contrast",
                name.display()
            )
        })?;
        let mut syntaxes = SyntaxSetBuilder::new();
        SYNTAXES.into_iter().try_for_each(|text| {
            SyntaxDefinition::load_from_str(text, false, None).map(|syntax| syntaxes.add(syntax))
        })?;
        Ok(Self { theme, syntaxes: syntaxes.build(), depth })
    }

    fn colour(
        &self,
        syntect::highlighting::Color { r, g, b, .. }: syntect::highlighting::Color,
    ) -> Option<Color> {
        match self.depth {
            Depth::None => None,
            Depth::Indexed => {
                Some(Color::AnsiValue(anstyle_lossy::rgb_to_xterm(anstyle::RgbColor(r, g, b)).0))
            }
            Depth::True => Some(Color::Rgb { r, g, b }),
        }
    }

    pub fn background(&self) -> Option<Color> {
        self.colour(self.theme.settings.background?)
    }

    pub fn selection(&self) -> Option<Color> {
        self.colour(self.theme.settings.selection?)
    }

    fn ink(&self, highlighter: &Highlighter, scopes: &[Scope]) -> Ink {
        let style = highlighter.style_for_stack(scopes);
        Ink {
            colour: self.colour(style.foreground),
            is_bold: style.font_style.contains(FontStyle::BOLD),
        }
    }

    /// The look of a stack of scopes, such as `keyword ui.accent`. The last that the theme knows
    /// decides, so a theme that knows nothing of this program still colours it.
    pub fn role(&self, scopes: &str) -> Ink {
        self.ink(
            &Highlighter::new(&self.theme),
            &scopes.split(' ').flat_map(Scope::new).collect::<Vec<_>>(),
        )
    }

    fn spans<'a>(&self, syntax: usize, line: &'a str) -> Vec<(Ink, &'a str)> {
        let (highlighter, mut stack) = (Highlighter::new(&self.theme), ScopeStack::new());
        let mut parser = ParseState::new(&self.syntaxes.syntaxes()[syntax]);
        let changes = parser
            .parse_line(&line[..line.floor_char_boundary(MAX_HIGHLIGHTED)], &self.syntaxes)
            .expect("the grammars are ours");
        let (mut spans, mut done) = (Vec::new(), 0);
        for (at, change) in
            changes.iter().map(|(at, change)| (*at, Some(change))).chain([(line.len(), None)])
        {
            if at > done {
                spans.push((self.ink(&highlighter, stack.as_slice()), &line[done..at]));
                done = at;
            }
            change
                .into_iter()
                .for_each(|change| stack.apply(change).expect("the grammars are ours"));
        }
        spans
    }

    /// The grammar knows only that the first word is a command; the command table knows if it is one.
    pub fn command<'a>(&self, line: &'a str) -> Vec<(Ink, &'a str)> {
        let mut spans = self.spans(0, line);
        let is_finished = line.trim_start().contains(' ');
        if let Some((ink, name)) = spans.iter_mut().find(|(_, text)| !text.trim().is_empty())
            && !name.starts_with('#')
            && !assist::is_known_command(name)
        {
            *ink = self.role(if is_finished { "invalid" } else { "source" });
        }
        spans
    }

    pub fn json<'a>(&self, line: &'a str) -> Vec<(Ink, &'a str)> {
        self.spans(1, line)
    }

    pub fn ansi(&self, ink: Ink, text: &str) -> String {
        let mut style = ContentStyle { foreground_color: ink.colour, ..ContentStyle::default() };
        if ink.is_bold {
            style.attributes.set(Attribute::Bold);
        }
        style.apply(text).to_string()
    }
}
