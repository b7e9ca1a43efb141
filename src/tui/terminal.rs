//! Takes over the terminal, runs the screen, and always gives the terminal back.

use std::io::{self, BufWriter};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use super::{App, Message, draw};
use crate::front::editor::HistoryFile;
use crate::front::highlight::Palette;
use crate::front::host::Host;

/// How often the panes follow changes that no key press caused.
const REFRESH: Duration = Duration::from_millis(200);

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal in raw mode on its alternate screen, until this is dropped or any thread panics.
pub struct Screen(());

impl Screen {
    pub fn take() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                give_back();
                report(panic);
            }));
        });
        enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        let screen = Self(());
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste).map(|()| screen)
    }
}

fn give_back() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        // If the terminal is gone there is nothing to restore.
        let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = disable_raw_mode();
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

/// Runs until the user quits, the engine ends, or `must_stop` is set.
pub fn run(
    host: &Host,
    palette: Arc<Palette>,
    history: HistoryFile,
    notices: &[String],
    must_stop: &dyn Fn() -> bool,
) -> Result<()> {
    let (sender, inbox) = mpsc::channel();
    let mut app = App::new(host.remote.clone(), palette, history, sender.clone(), notices);
    let _screen = Screen::take()?;
    // Dropping a terminal prints to standard error if the real one is gone, and that would panic.
    let mut terminal = std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(
        BufWriter::with_capacity(1 << 16, io::stdout()),
    ))?);
    std::thread::spawn(move || {
        while crossterm::event::read().is_ok_and(|event| sender.send(Message::Input(event)).is_ok())
        {
        }
    });
    let mut refreshed = Instant::now();
    while !app.has_quit && !must_stop() && !host.has_ended() && IS_TAKEN.load(Ordering::SeqCst) {
        app.size = terminal.size()?;
        terminal.draw(|frame| draw(&app, frame))?;
        let first = inbox.recv_timeout(REFRESH.saturating_sub(refreshed.elapsed())).ok();
        first
            .into_iter()
            .chain(inbox.try_iter().take(1000))
            .for_each(|message| app.handle(message));
        if refreshed.elapsed() >= REFRESH {
            app.refresh();
            refreshed = Instant::now();
        }
    }
    Ok(())
}
