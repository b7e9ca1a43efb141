//! The one table of keys, which also fills the bottom line and the help.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::Focus;
use super::prompt::Edit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Type(char),
    Edit(Edit),
    Submit,
    /// Completes a word, or with nothing typed moves to the next pane.
    Complete,
    Interrupt,
    EndOfInput,
    ClearTranscript,
    Scroll(isize),
    Focus(Focus),
    Step(isize),
    /// A row of boxes in a chain; a line anywhere else.
    Line(isize),
    First,
    Last,
    Enter,
    Leave,
    Zoom,
    Help,
    Quit,
}

pub struct Binding {
    keys: &'static [(KeyCode, KeyModifiers)],
    action: Action,
    /// The keys' name and what they do, if they are listed.
    pub label: Option<(&'static str, &'static str)>,
}

const fn key(code: KeyCode) -> (KeyCode, KeyModifiers) {
    (code, KeyModifiers::NONE)
}

const fn letter(letter: char) -> (KeyCode, KeyModifiers) {
    key(KeyCode::Char(letter))
}

const fn ctrl(letter: char) -> (KeyCode, KeyModifiers) {
    (KeyCode::Char(letter), KeyModifiers::CONTROL)
}

const fn bind(keys: &'static [(KeyCode, KeyModifiers)], action: Action) -> Binding {
    Binding { keys, action, label: None }
}

const fn listed(
    keys: &'static [(KeyCode, KeyModifiers)],
    action: Action,
    name: &'static str,
    does: &'static str,
) -> Binding {
    Binding { keys, action, label: Some((name, does)) }
}

#[rustfmt::skip]
const COMMAND: &[Binding] = &[
    listed(&[key(KeyCode::Enter), ctrl('j')], Action::Submit, "Enter", "run"),
    listed(&[key(KeyCode::Tab)], Action::Complete, "Tab", "complete, next pane"),
    listed(&[key(KeyCode::Esc)], Action::Focus(Focus::Keys), "Esc", "keys"),
    listed(&[ctrl('r')], Action::Edit(Edit::Search), "Ctrl-R", "history"),
    listed(&[ctrl('d')], Action::EndOfInput, "Ctrl-D", "quit"),
    listed(&[ctrl('c')], Action::Interrupt, "Ctrl-C", "stop"),
    listed(&[key(KeyCode::PageUp)], Action::Scroll(8), "PgUp", "scroll"),
    bind(&[key(KeyCode::PageDown)], Action::Scroll(-8)),
    bind(&[key(KeyCode::BackTab)], Action::Focus(Focus::Structure)),
    bind(&[ctrl('l')], Action::ClearTranscript),
    bind(&[key(KeyCode::Left), ctrl('b')], Action::Edit(Edit::Left)),
    bind(&[key(KeyCode::Right), ctrl('f')], Action::Edit(Edit::Right)),
    bind(&[(KeyCode::Left, KeyModifiers::CONTROL), (KeyCode::Char('b'), KeyModifiers::ALT)], Action::Edit(Edit::WordLeft)),
    bind(&[(KeyCode::Right, KeyModifiers::CONTROL), (KeyCode::Char('f'), KeyModifiers::ALT)], Action::Edit(Edit::WordRight)),
    bind(&[key(KeyCode::Home), ctrl('a')], Action::Edit(Edit::Home)),
    bind(&[key(KeyCode::End), ctrl('e')], Action::Edit(Edit::End)),
    bind(&[key(KeyCode::Backspace), ctrl('h')], Action::Edit(Edit::Backspace)),
    bind(&[key(KeyCode::Delete)], Action::Edit(Edit::Delete)),
    bind(&[ctrl('w'), (KeyCode::Backspace, KeyModifiers::ALT)], Action::Edit(Edit::KillWordLeft)),
    bind(&[ctrl('u')], Action::Edit(Edit::KillToStart)),
    bind(&[ctrl('k')], Action::Edit(Edit::KillToEnd)),
    bind(&[ctrl('y')], Action::Edit(Edit::Yank)),
    bind(&[key(KeyCode::Up), ctrl('p')], Action::Edit(Edit::Older)),
    bind(&[key(KeyCode::Down), ctrl('n')], Action::Edit(Edit::Newer)),
];

#[rustfmt::skip]
const FILTER: &[Binding] = &[
    listed(&[key(KeyCode::Enter), key(KeyCode::Down)], Action::Focus(Focus::Keys), "Enter", "keep the filter"),
    listed(&[key(KeyCode::Esc), ctrl('c')], Action::Leave, "Esc", "drop it"),
    bind(&[key(KeyCode::Backspace), ctrl('h')], Action::Edit(Edit::Backspace)),
];

#[rustfmt::skip]
const KEYS: &[Binding] = &[
    listed(&[key(KeyCode::Enter), key(KeyCode::Right), letter('l')], Action::Enter, "Enter", "go in"),
    listed(&[letter('/')], Action::Focus(Focus::Filter), "/", "filter"),
    listed(&[key(KeyCode::Tab)], Action::Focus(Focus::Structure), "Tab", "next pane"),
    bind(&[key(KeyCode::BackTab)], Action::Focus(Focus::Command)),
    bind(&[key(KeyCode::Esc)], Action::Leave),
];

#[rustfmt::skip]
const STRUCTURE: &[Binding] = &[
    listed(&[key(KeyCode::Enter)], Action::Enter, "Enter", "go in"),
    listed(&[key(KeyCode::Esc), key(KeyCode::Backspace)], Action::Leave, "Esc", "come out"),
    listed(&[key(KeyCode::Tab)], Action::Focus(Focus::Command), "Tab", "next pane"),
    bind(&[key(KeyCode::BackTab)], Action::Focus(Focus::Keys)),
    bind(&[key(KeyCode::Left), letter('h')], Action::Step(-1)),
    bind(&[key(KeyCode::Right), letter('l')], Action::Step(1)),
];

#[rustfmt::skip]
const LISTS: &[Binding] = &[
    listed(&[letter(':')], Action::Focus(Focus::Command), ":", "command"),
    listed(&[letter('?')], Action::Help, "?", "help"),
    listed(&[letter('q'), ctrl('d')], Action::Quit, "q", "quit"),
    listed(&[letter('z')], Action::Zoom, "z", "zoom"),
    listed(&[key(KeyCode::Down), letter('j')], Action::Line(1), "hjkl", "move"),
    listed(&[key(KeyCode::Home), letter('g')], Action::First, "g G", "first, last"),
    bind(&[key(KeyCode::End), letter('G')], Action::Last),
    bind(&[key(KeyCode::Up), letter('k')], Action::Line(-1)),
    bind(&[key(KeyCode::PageDown), letter(' ')], Action::Step(15)),
    bind(&[key(KeyCode::PageUp)], Action::Step(-15)),
    bind(&[ctrl('c')], Action::Interrupt),
];

pub fn of(focus: Focus) -> impl Iterator<Item = &'static Binding> {
    let (own, shared): (&[Binding], &[Binding]) = match focus {
        Focus::Command => (COMMAND, &[]),
        Focus::Filter => (FILTER, &[]),
        Focus::Keys => (KEYS, LISTS),
        Focus::Structure => (STRUCTURE, LISTS),
    };
    own.iter().chain(shared)
}

pub fn action_for(focus: Focus, event: KeyEvent) -> Option<Action> {
    let pressed = (event.code, event.modifiers - KeyModifiers::SHIFT);
    let typed = match (focus, pressed) {
        (Focus::Command | Focus::Filter, (KeyCode::Char(letter), KeyModifiers::NONE)) => {
            Some(Action::Type(letter))
        }
        _ => None,
    };
    of(focus)
        .find(|binding| binding.keys.contains(&pressed))
        .map(|binding| binding.action)
        .or(typed)
}
