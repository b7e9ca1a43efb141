//! The screen's state, and how messages change it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use crossterm::event::{Event, KeyEventKind};
use ratatui::layout::Size;

use super::bindings::{self, Action};
use super::browser::Browser;
use super::feed::{Feed, Snapshot, Wishes};
use super::prompt::{Edit, Prompt};
use super::theme::Theme;
use super::transcript::{Tone, Transcript};
use crate::engine::keyspace::DbKey;
use crate::front::editor::{Assistant, HistoryFile};
use crate::front::highlight::Palette;
use crate::front::host::Remote;
use crate::insight::ranking::Anchor;
use crate::insight::structure::{Body, Look, Structure};
use crate::session::{Outcome, Session, assist};

/// How many items on each side of the cursor the structure pane asks for: more than a screen.
pub(super) const LOOK_REACH: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    Command,
    Keys,
    Filter,
    Structure,
}

/// What the top line and the prompt say.
#[derive(Clone, Debug, Default)]
pub struct Status {
    pub(super) source: Option<String>,
    pub(super) overview: String,
    pub(super) prompt: String,
    /// Whether a dump was opened and has been changed since.
    has_unsaved_changes: bool,
}

impl Status {
    fn of(session: &Session) -> Self {
        let (source, clock) =
            (session.opened.as_ref().map(|opened| opened.name.clone()), session.core.clock);
        let overview = session.overview()
            + &if clock.is_running() { String::new() } else { format!(" · {clock}") };
        let has_unsaved_changes = source.is_some()
            && !session.core.is_logging()
            && session.core.engine.unsaved_changes() > 0;
        Self { source, overview, prompt: session.prompt(""), has_unsaved_changes }
    }
}

pub enum Message {
    Input(Event),
    Said(Tone, String),
    /// The answer to a refresh.
    Refreshed(Box<Snapshot>, Status),
    /// A snapshot from the middle of a long line.
    Pulse(Box<Snapshot>),
    Finished {
        outcome: Outcome,
        key: Option<DbKey>,
        status: Status,
    },
}

/// Where the structure pane is within the selected value.
#[derive(Clone, Debug, Default)]
pub(super) struct Position {
    key: Option<DbKey>,
    pub cursor: usize,
    node: Option<usize>,
    loads_any_size: bool,
}

pub struct App {
    pub(super) theme: Theme,
    pub(super) focus: Focus,
    pub(super) is_zoomed: bool,
    pub(super) shows_help: bool,
    pub(super) prompt: Prompt,
    pub(super) transcript: Transcript,
    pub(super) browser: Browser,
    pub(super) position: Position,
    pub(super) snapshot: Option<Box<Snapshot>>,
    pub(super) status: Status,
    pub(super) remote: Remote,
    pub(super) is_running: bool,
    pub size: Size,
    pub has_quit: bool,
    feed: Feed,
    /// Lines that wait for the running one.
    queued: VecDeque<String>,
    is_refreshing: bool,
    /// Whether a line has finished since the pending refresh was asked for.
    is_stale: bool,
    was_warned: bool,
}

impl App {
    pub fn new(
        remote: Remote,
        palette: Arc<Palette>,
        history: HistoryFile,
        inbox: Sender<Message>,
        notices: &[String],
    ) -> Self {
        let mut app = Self {
            theme: Theme::new(Arc::clone(&palette)),
            focus: Focus::Command,
            is_zoomed: false,
            shows_help: false,
            prompt: Prompt::new(Assistant { remote: remote.clone(), palette }, history),
            transcript: Transcript::default(),
            browser: Browser::default(),
            position: Position::default(),
            snapshot: None,
            status: Status::default(),
            remote,
            is_running: false,
            size: Size::default(),
            has_quit: false,
            feed: Feed::new(inbox),
            queued: VecDeque::new(),
            is_refreshing: false,
            is_stale: false,
            was_warned: false,
        };
        app.say(
            Tone::Notice,
            "Type a Redis command, or .help. Try:\n.repeat 600 HSET demo field:{i} {i}",
        );
        notices.iter().for_each(|notice| app.say(Tone::Event, notice));
        app.refresh();
        app
    }

    /// Whether nothing more is on its way from the engine.
    pub fn is_settled(&self) -> bool {
        !self.is_running && !self.is_refreshing
    }

    /// Asks the engine for a new snapshot, unless one is on its way.
    pub fn refresh(&mut self) {
        self.feed.wish(self.wishes());
        if !std::mem::replace(&mut self.is_refreshing, true) {
            self.is_stale = false;
            let feed = self.feed.clone();
            self.remote.send(move |session| {
                feed.send(Message::Refreshed(
                    feed.snapshot(&mut session.core),
                    Status::of(session),
                ));
                Ok(())
            });
        }
    }

    pub fn handle(&mut self, message: Message) {
        match message {
            Message::Input(Event::Key(key)) if key.kind != KeyEventKind::Release => {
                if !std::mem::take(&mut self.shows_help) {
                    bindings::action_for(self.focus, key)
                        .into_iter()
                        .for_each(|action| self.act(action));
                }
            }
            Message::Input(Event::Paste(text)) => self.paste(&text),
            Message::Input(_) => {}
            Message::Said(tone, text) => self.say(tone, &text),
            Message::Pulse(snapshot) => self.take_snapshot(snapshot),
            Message::Refreshed(snapshot, status) => {
                (self.status, self.is_refreshing) = (status, false);
                self.take_snapshot(snapshot);
            }
            Message::Finished { outcome, key, status } => {
                (self.status, self.is_running, self.is_stale) = (status, false, true);
                self.browser.selected = key.or(self.browser.selected.take());
                if outcome == Outcome::Quit {
                    self.quit();
                }
                self.run_next();
            }
        }
        if self.position.key != self.browser.selected {
            self.position = Position { key: self.browser.selected.clone(), ..Position::default() };
        }
        if self.is_stale
            || self
                .snapshot
                .as_ref()
                .is_none_or(|snapshot| snapshot.is_ranking || snapshot.wishes != self.wishes())
        {
            self.refresh();
        }
    }

    pub(super) fn structure(&self) -> Option<&Structure> {
        self.snapshot.as_ref()?.structure.as_ref().ok()?.as_ref()
    }

    fn wishes(&self) -> Wishes {
        let Position { key, cursor, node, loads_any_size } = self.position.clone();
        let items = cursor.saturating_sub(LOOK_REACH)..cursor + LOOK_REACH;
        Wishes {
            query: self.browser.query.clone(),
            look: key.map(|key| Look { key, node, items, loads_any_size }),
        }
    }

    fn take_snapshot(&mut self, snapshot: Box<Snapshot>) {
        let is_of_selection =
            snapshot.wishes.look.as_ref().map(|look| &look.key) == self.browser.selected.as_ref();
        self.browser.update(
            Arc::clone(&snapshot.window),
            (is_of_selection && !self.is_stale).then_some(snapshot.row.as_ref()),
        );
        self.snapshot = Some(snapshot);
        self.move_cursor(0);
    }

    fn say(&mut self, tone: Tone, text: &str) {
        self.transcript.said(tone, text, &self.theme);
    }

    /// Each finished line of a paste runs as if it had been typed.
    fn paste(&mut self, text: &str) {
        self.focus = Focus::Command;
        for piece in text.split_inclusive(['\n', '\r']) {
            self.prompt.insert(piece);
            if piece.ends_with(['\n', '\r']) {
                self.submit();
            }
        }
    }

    fn submit(&mut self) {
        let line = self.prompt.take();
        if !line.trim().is_empty() {
            self.prompt.remember(&line);
            self.queued.push_back(line);
            self.run_next();
        }
    }

    fn run_next(&mut self) {
        let Some(line) = self.queued.pop_front_if(|_| !self.is_running) else { return };
        self.transcript.typed(
            &self.status.prompt,
            if assist::is_secret(&line) { "# a line with a password" } else { &line },
            &self.theme,
        );
        self.is_running = true;
        self.remote.progress.reset();
        let mut feed = self.feed.clone();
        self.remote.send(move |session| {
            let outcome = session.run_line(line.as_bytes(), &mut feed)?;
            feed.send(Message::Finished {
                outcome,
                key: session.last_key.take(),
                status: Status::of(session),
            });
            Ok(())
        });
    }

    fn quit(&mut self) {
        self.has_quit =
            std::mem::replace(&mut self.was_warned, true) || !self.status.has_unsaved_changes;
        self.say(
            Tone::Event,
            "! The changes are not saved. Use .save FILE, or quit again to drop them.",
        );
        (self.focus, self.is_zoomed) =
            (if self.focus == Focus::Command { Focus::Command } else { Focus::Keys }, false);
    }

    fn act(&mut self, action: Action) {
        let is_in_keys = self.focus == Focus::Keys;
        match action {
            Action::Type(_) | Action::Edit(_) if self.focus == Focus::Filter => {
                match action {
                    Action::Type(letter) => self.browser.filter.push(letter),
                    _ => _ = self.browser.filter.pop(),
                }
                self.browser.apply_filter();
            }
            Action::Type(letter) => self.prompt.insert(letter.encode_utf8(&mut [0; 4])),
            Action::Edit(edit) => self.prompt.edit(edit),
            Action::Submit => self.submit(),
            Action::Complete if self.prompt.text().is_empty() => self.focus = Focus::Keys,
            Action::Complete => self.complete(),
            Action::Interrupt if self.is_running => {
                self.queued.clear();
                self.remote.progress.cancel();
            }
            Action::Interrupt if self.prompt.take().is_empty() => {
                self.say(Tone::Notice, "To leave, press Ctrl-D or type .quit")
            }
            Action::Interrupt => {}
            Action::EndOfInput if !self.prompt.text().is_empty() => self.prompt.edit(Edit::Delete),
            Action::EndOfInput | Action::Quit => self.quit(),
            Action::ClearTranscript => self.transcript = Transcript::default(),
            Action::Scroll(lines) => self.transcript.scroll(lines),
            Action::Focus(_) if self.prompt.search.take().is_some() => {}
            Action::Focus(focus) => self.focus = focus,
            Action::Step(rows) | Action::Line(rows) if is_in_keys => self.browser.step(rows),
            Action::First if is_in_keys => self.browser.jump(Anchor::Top),
            Action::Last if is_in_keys => self.browser.jump(Anchor::Bottom),
            Action::Step(items) => self.move_cursor(items),
            Action::Line(lines) => {
                self.move_cursor(lines * super::draw::items_per_line(self) as isize)
            }
            Action::First => self.move_cursor(isize::MIN),
            Action::Last => self.move_cursor(isize::MAX),
            Action::Enter => self.enter(),
            Action::Leave => self.leave(),
            Action::Zoom => self.is_zoomed = !self.is_zoomed,
            Action::Help => self.shows_help = true,
        }
    }

    fn complete(&mut self) {
        const SHOWN: usize = 24;
        let candidates = self.prompt.complete();
        if !candidates.is_empty() {
            self.say(
                Tone::Notice,
                &(candidates[..candidates.len().min(SHOWN)].join("  ")
                    + if candidates.len() > SHOWN { "  …" } else { "" }),
            );
        }
    }

    fn move_cursor(&mut self, items: isize) {
        let is_current = |structure: &&Structure| {
            Some(&structure.look.key) == self.position.key.as_ref()
                && structure.look.node == self.position.node
        };
        if let Some(total) = self.structure().filter(is_current).map(|structure| structure.total) {
            self.position.cursor =
                self.position.cursor.saturating_add_signed(items).min(total.saturating_sub(1));
        }
    }

    fn enter(&mut self) {
        match self.structure().map(|structure| &structure.body) {
            Some(Body::NotLoaded) => self.position.loads_any_size = true,
            Some(Body::Chain { .. })
                if self.focus == Focus::Structure && self.position.node.is_none() =>
            {
                self.position.node = Some(std::mem::take(&mut self.position.cursor));
            }
            _ => {}
        }
        self.focus = Focus::Structure;
    }

    fn leave(&mut self) {
        if self.focus != Focus::Structure && !self.browser.filter.is_empty() {
            self.browser.filter.clear();
            self.browser.apply_filter();
        }
        match self.position.node.take().filter(|_| self.focus == Focus::Structure) {
            Some(node) => self.position.cursor = node,
            None => self.focus = Focus::Keys,
        }
    }
}
