//! The state of each connection.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::blocking::Blocked;
use super::keyspace::{DbKey, Keyspace};
use super::table::Command;
use crate::resp::Reply;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClientHandle(pub usize);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The person or script that runs this process.
    Console,
    /// A log that is being replayed.
    Replay,
    /// A socket that only its owner may open.
    Unix {
        path: String,
    },
    Tcp {
        address: String,
        local_address: String,
    },
}

impl Origin {
    pub(super) fn needs_password(&self) -> bool {
        matches!(self, Self::Tcp { .. })
    }

    pub(super) fn addresses(&self) -> (String, String) {
        match self {
            Self::Console | Self::Replay => ("console:0".into(), "console:0".into()),
            Self::Unix { path } => (format!("{path}:0"), format!("{path}:0")),
            Self::Tcp { address, local_address } => (address.clone(), local_address.clone()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReplyMode {
    On,
    Off,
    SkipNext,
}

/// The commands queued since `MULTI`.
#[derive(Default)]
pub(super) struct Transaction {
    pub commands: Vec<(&'static Command, Vec<Vec<u8>>)>,
    /// A command was refused, so `EXEC` must be too.
    pub is_spoilt: bool,
}

pub struct Client {
    pub reply: Reply,
    pub db: usize,
    /// The front end closes the connection once the replies so far are sent.
    pub is_closing: bool,
    pub is_authenticated: bool,
    pub(super) handle: ClientHandle,
    pub(super) id: u64,
    pub(super) origin: Origin,
    pub(super) name: Vec<u8>,
    pub(super) library_name: Vec<u8>,
    pub(super) library_version: Vec<u8>,
    pub(super) connected_at: i64,
    pub(super) active_at: i64,
    pub(super) last_command: Option<&'static Command>,
    pub(super) reply_mode: ReplyMode,
    pub(super) touches: bool,
    pub(super) is_never_evicted: bool,
    pub(super) transaction: Option<Transaction>,
    /// Each watched key, with its version when the watch began.
    pub(super) watches: Vec<(DbKey, u64)>,
    pub(super) blocked: Option<Blocked>,
}

impl Client {
    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.blocked.is_some()
    }

    /// Whether the client is blocked with no timeout.
    pub fn waits_for_ever(&self) -> bool {
        self.blocked.as_ref().is_some_and(|blocked| blocked.deadline.is_none())
    }

    pub fn in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    pub fn last_command(&self) -> Option<&'static Command> {
        self.last_command
    }

    pub(super) fn unwatch(&mut self, keyspace: &mut Keyspace) {
        for (key, _) in self.watches.drain(..) {
            let watch = keyspace.observers.watched.get_mut(&key).expect("a watched key is listed");
            watch.watchers -= 1;
            if watch.watchers == 0 {
                keyspace.observers.watched.remove(&key);
            }
        }
    }
}

/// A client is taken out of its slot while its command runs, so that the command can reach the others.
#[derive(Default)]
pub(super) struct Clients {
    slots: Vec<Option<Box<Client>>>,
    free: Vec<usize>,
    last_id: u64,
    pub woken: VecDeque<ClientHandle>,
    /// When blocked clients time out, by the stopwatch.
    pub timeouts: BTreeSet<(Duration, ClientHandle)>,
}

impl Clients {
    pub fn add(&mut self, origin: Origin, is_authenticated: bool, now: i64) -> ClientHandle {
        let handle = ClientHandle(self.free.pop().unwrap_or(self.slots.len()));
        self.slots.resize_with(self.slots.len().max(handle.0 + 1), || None);
        self.last_id += 1;
        self.put_back(Box::new(Client {
            reply: Reply { marks_text: origin == Origin::Console, ..Reply::default() },
            db: 0,
            is_closing: false,
            is_authenticated,
            handle,
            id: self.last_id,
            origin,
            name: Vec::new(),
            library_name: Vec::new(),
            library_version: Vec::new(),
            connected_at: now,
            active_at: now,
            last_command: None,
            reply_mode: ReplyMode::On,
            touches: true,
            is_never_evicted: false,
            transaction: None,
            watches: Vec::new(),
            blocked: None,
        }));
        handle
    }

    pub fn free(&mut self, handle: ClientHandle) {
        self.woken.retain(|other| *other != handle);
        self.free.push(handle.0);
    }

    #[inline]
    pub fn get(&self, handle: ClientHandle) -> &Client {
        self.slots[handle.0].as_ref().expect("the client is connected")
    }

    #[inline]
    pub fn get_mut(&mut self, handle: ClientHandle) -> &mut Client {
        self.slots[handle.0].as_mut().expect("the client is connected")
    }

    #[inline]
    pub fn take(&mut self, handle: ClientHandle) -> Box<Client> {
        self.slots[handle.0].take().expect("the client is connected")
    }

    #[inline]
    pub fn put_back(&mut self, client: Box<Client>) {
        let slot = client.handle.0;
        self.slots[slot] = Some(client);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Client> {
        self.slots.iter().flatten().map(|client| &**client)
    }
}
