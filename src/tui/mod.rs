//! The three-pane inspector. Keys become actions, actions change state, and drawing only reads.
//! It knows no engine internals: it draws reports.

mod app;
mod bindings;
mod browser;
mod draw;
mod feed;
mod prompt;
mod terminal;
mod theme;
mod transcript;

pub use app::{App, Message};
pub use draw::draw;
pub use terminal::{Screen, run};
