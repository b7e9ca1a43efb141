//! The three panes, as journeys: keys in, screen out.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use keyglass::engine::Config;
use keyglass::engine::keyspace::Loading;
use keyglass::front::editor::HistoryFile;
use keyglass::front::highlight::{Depth, Palette, THEMES};
use keyglass::front::host::Host;
use keyglass::session::{Clock, TargetChoice};
use keyglass::tui::{App, Message, draw};
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use crate::support::{NEW_YEAR_2027_MS, Said, fixed_session, in_project};

struct Ui {
    app: App,
    inbox: Receiver<Message>,
    _host: Host,
}

impl Ui {
    fn new(opens_shop: bool) -> Self {
        let (mut config, clock) = (Config::default(), Clock::stopped_at_ms(NEW_YEAR_2027_MS));
        config.set(b"list-compress-depth", b"1", None).unwrap();
        let mut session = fixed_session(
            TargetChoice { clock: Some(clock), ..TargetChoice::default() },
            config,
            clock,
        );
        if opens_shop {
            session
                .open(&in_project("demo/shop.rdb"), Loading::OnFirstTouch, &mut Said::default())
                .unwrap();
        }
        let (host, (sender, inbox)) = (Host::start(session, None), mpsc::channel());
        let palette = Arc::new(Palette::load("dark".as_ref(), Depth::True).unwrap());
        let mut ui = Self {
            app: App::new(host.remote.clone(), palette, HistoryFile(None), sender, &[]),
            inbox,
            _host: host,
        };
        ui.settle();
        ui
    }

    fn settle(&mut self) {
        while !self.app.is_settled() {
            self.app.handle(self.inbox.recv_timeout(Duration::from_secs(60)).unwrap());
        }
    }

    /// Control characters stand for their keys, and `↑` and `↓` for the arrows.
    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.send(key);
            self.settle();
        }
        self
    }

    fn send(&mut self, key: char) {
        let event = match key {
            '\n' => KeyCode::Enter.into(),
            '\t' => KeyCode::Tab.into(),
            '\x1b' => KeyCode::Esc.into(),
            '↑' => KeyCode::Up.into(),
            '↓' => KeyCode::Down.into(),
            '\x01'..='\x1a' => {
                KeyEvent::new(KeyCode::Char((key as u8 + 96).into()), KeyModifiers::CONTROL)
            }
            letter => KeyCode::Char(letter).into(),
        };
        self.app.handle(Message::Input(Event::Key(event)));
    }

    fn screen(&mut self, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        self.app.size = (width, height).into();
        terminal.draw(|frame| draw(&self.app, frame)).unwrap();
        let buffer = terminal.backend().buffer();
        (0..height)
            .map(|row| {
                (0..width)
                    .map(|column| buffer[(column, row)].symbol())
                    .collect::<String>()
                    .trim_end()
                    .to_owned()
                    + "\n"
            })
            .collect()
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        let screen = self.screen(120, 36);
        assert!(screen.contains(text), "{text:?} is not on\n{screen}");
        self
    }
}

#[test]
fn the_demo_opens_on_its_compressed_list() {
    let mut ui = Ui::new(true);
    insta::assert_snapshot!("demo_120x36", ui.screen(120, 36));
    insta::assert_snapshot!("demo_80x24", ui.screen(80, 24));
    insta::assert_snapshot!("inside_a_compressed_node", ui.press("\x1b\nl\n").screen(120, 36));
}

#[test]
fn the_structure_pane_follows_the_last_command() {
    let mut ui = Ui::new(true);
    for (name, line) in [
        ("listpack", "HLEN user:1"),
        ("hashtable", "HLEN index:sku"),
        ("skiplist", "ZCARD board:spend"),
        ("stream", "XLEN events"),
        ("json", "STRLEN cache:catalogue"),
    ] {
        insta::assert_snapshot!(name, ui.press(line).press("\n").screen(80, 24));
    }
}

#[test]
fn the_browser_follows_commands_and_flags_by_the_configured_limits() {
    let mut ui = Ui::new(false);
    ui.shows("No keys yet")
        .press("SET a 1\n.repeat 600 HSET h f{i} v\n")
        .shows("listpack → hashtable")
        .shows("1 of 2");
    ui.press("SETRANGE a 99999 x\n")
        .shows("BIG raw")
        .shows("1 of 2")
        .press("HLEN h\n")
        .shows("2 of 2");
    ui.press("CONFIG SET keyglass-big-elements 500\n")
        .shows("BIG hashtable")
        .press("DEL h\n")
        .shows("1 of 1")
        .shows("Structure: a");
}

#[test]
fn every_key_can_be_reached_far_beyond_one_window() {
    let mut ui = Ui::new(false);
    ui.press(".repeat 9000 SET k{i:4} v\n")
        .shows("9,000 of 9,000")
        .press("\x1bg")
        .shows("Structure: k0000")
        .shows("1 of 9,000");
    ui.press(&" ".repeat(200))
        .shows("Structure: k3000")
        .shows("3,001 of 9,000")
        .press("G")
        .shows("Structure: k8999");
    ui.press("/k12?4\n")
        .shows("Structure: k1204")
        .shows("1 of 10")
        .press("\x1b")
        .shows("1 of 9,000");
}

#[test]
fn the_prompt_completes_hints_and_remembers_all_but_passwords() {
    let mut ui = Ui::new(true);
    ui.press("lle\tqueue:m\t")
        .shows("> llen queue:mail")
        .press("\nLPUSH k ")
        .shows("LPUSH k element [element ...]");
    ui.press("\x15AUTH hunter2\nPING\n↑↑")
        .shows("> llen queue:mail")
        .press("\x03\x12PIN")
        .shows("(search 'PIN') PING");
    assert!(!ui.screen(120, 36).contains("hunter2"));
}

#[test]
fn ctrl_c_ends_a_wait_and_quitting_with_changes_asks_once() {
    let mut ui = Ui::new(true);
    ui.press("BLPOP nothing 0").send('\n');
    ui.press("\x03").shows("cancelled").press("SET k v\n\x04").shows("not saved");
    assert!(!ui.app.has_quit && ui.press("\x04").app.has_quit);
}

#[test]
fn random_keys_and_sizes_never_panic_or_let_control_bytes_through() {
    let (mut ui, mut rng) = (Ui::new(true), fastrand::Rng::with_seed(1));
    ui.press("SET \"\\x1b[2J用\" \"\\x07\\x9b\"\nBF.ADD bloom x\n");
    let keys: Vec<_> = "\x1b\x1b\t\t\n\njjkhlgGz/?: 用a\x01\x03\x17\x19↑↓".chars().collect();
    for _ in 0..1500 {
        ui.press(&keys[rng.usize(..keys.len())].to_string());
        let limit = [4, 30, 200][rng.usize(..3)];
        assert!(
            !ui.screen(rng.u16(1..limit), rng.u16(1..limit.min(60)))
                .contains(|letter: char| letter.is_control() && letter != '\n')
        );
    }
}

#[test]
fn every_theme_tells_a_command_from_a_typo_and_an_argument() {
    for (name, _) in THEMES {
        let palette = Palette::load(name.as_ref(), Depth::True).unwrap();
        let inks = [
            palette.command("SET k")[0].0,
            palette.command("STE k")[0].0,
            palette.command("SET 'k'")[2].0,
            palette.command("SET 5")[2].0,
        ];
        assert!((0..4).all(|a| (0..a).all(|b| inks[a] != inks[b])), "{name}");
    }
}
