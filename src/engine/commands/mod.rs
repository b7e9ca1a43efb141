//! The commands, a file to a family. Replies, errors and the order of checks are Redis 7.2's.

mod args;
mod bitfield;
mod bitmap;
mod bloom;
mod client;
mod config;
mod connection;
mod debug;
mod digest;
mod expiry;
mod field_expiry;
mod hash;
mod hyperloglog;
mod info;
mod introspection;
mod keys;
mod lcs;
mod list;
mod memory;
pub(super) mod out_of_scope;
mod random;
mod scan;
mod server;
mod set;
mod sort;
mod sorted_set;
mod sorted_set_algebra;
mod sorted_set_range;
mod stream;
mod stream_claim;
mod stream_group;
mod stream_info;
mod stream_read;
mod string;
mod transaction;
mod transfer;

use super::table::Command;

pub(super) const FAMILIES: &[(&str, &[Command])] = &[
    ("string", string::COMMANDS),
    ("string", lcs::COMMANDS),
    ("bitmap", bitmap::COMMANDS),
    ("bitmap", bitfield::COMMANDS),
    ("list", list::COMMANDS),
    ("hash", hash::COMMANDS),
    ("hash", field_expiry::COMMANDS),
    ("set", set::COMMANDS),
    ("sorted-set", sorted_set::COMMANDS),
    ("sorted-set", sorted_set_range::COMMANDS),
    ("sorted-set", sorted_set_algebra::COMMANDS),
    ("hyperloglog", hyperloglog::COMMANDS),
    ("stream", stream::COMMANDS),
    ("stream", stream_read::COMMANDS),
    ("stream", stream_claim::COMMANDS),
    ("stream", stream_group::COMMANDS),
    ("stream", stream_info::COMMANDS),
    ("bloom", bloom::COMMANDS),
    ("generic", keys::COMMANDS),
    ("generic", expiry::COMMANDS),
    ("generic", scan::COMMANDS),
    ("generic", sort::COMMANDS),
    ("generic", transfer::COMMANDS),
    ("transactions", transaction::COMMANDS),
    ("connection", connection::COMMANDS),
    ("connection", client::COMMANDS),
    ("server", server::COMMANDS),
    ("server", config::COMMANDS),
    ("server", info::COMMANDS),
    ("server", memory::COMMANDS),
    ("server", introspection::COMMANDS),
    ("server", debug::COMMANDS),
];

/// What every family's file uses.
mod prelude {
    pub(super) use super::args::{self, Words, double, int, is, upper};
    pub(super) use super::introspection::{bad_options, container, help};
    pub(super) use crate::encoding::element::Element;
    pub(super) use crate::engine::call::Call;
    pub(super) use crate::engine::keyspace::{Expiry, Freeing};
    pub(super) use crate::engine::table::{Command, Flags, command};
    pub(super) use crate::engine::{Error, Keyspace, Result};
    pub(super) use crate::resp::Reply;

    pub(super) const OTHER: Flags = Flags::NONE;
    pub(super) const READ: Flags = Flags::READONLY;
    pub(super) const FAST_READ: Flags = READ.and(Flags::FAST);
    pub(super) const WRITE: Flags = Flags::WRITE;
    pub(super) const FAST_WRITE: Flags = WRITE.and(Flags::FAST);
    pub(super) const WAIT: Flags = WRITE.and(Flags::BLOCKING);
    /// A write that can take more memory.
    pub(super) const GROW: Flags = WRITE.and(Flags::DENY_OOM);
    pub(super) const FAST_GROW: Flags = GROW.and(Flags::FAST);
}
