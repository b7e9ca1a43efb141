//! Shows why Redis data takes the memory it does, on a Redis-compatible engine with Redis's real
//! encodings.
//!
//! Each module imports only from those after it in this order: `cli`, `tui`, `front`, `session`,
//! `insight`, `source`, `engine`, `rdb`, `value`, `target`, `encoding`, and then `resp` and `heap`.

pub mod cli;
pub mod encoding;
pub mod engine;
pub mod front;
pub mod heap;
pub mod insight;
pub mod rdb;
pub mod resp;
pub mod session;
pub mod source;
pub mod target;
pub mod tui;
pub mod value;
