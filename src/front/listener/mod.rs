//! Serves RESP to other programs on this machine.
//!
//! Each turn gives every ready connection one read, commits the log, and only then sends the
//! replies. No connection can make another wait for more than its one turn.

mod connection;
mod socket;

use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use mio::{Events, Interest, Poll, Token, Waker};

pub use socket::Address;

use crate::engine::ClientHandle;
use crate::session::{Core, Guests};
use connection::{Connection, Next};
use socket::Socket;

const SOCKET: Token = Token(usize::MAX - 1);
const WAKER: Token = Token(usize::MAX - 2);
const READ_BYTES: usize = 64 * 1024;

pub struct Listener {
    pub address: Address,
    pub waker: Arc<Waker>,
    poll: Poll,
    events: Events,
    socket: Socket,
    /// Whether connections may be waiting to be accepted.
    has_callers: bool,
    /// By the number of each one's client, which is also its token.
    connections: Vec<Option<Connection>>,
    open: usize,
    ready: Vec<usize>,
    chunk: Box<[u8]>,
}

impl Listener {
    pub fn bind(address: &Address) -> Result<Self> {
        let (poll, mut socket) = (
            Poll::new()?,
            Socket::bind(address).with_context(|| format!("cannot listen on {address}"))?,
        );
        poll.registry().register(socket.source(), SOCKET, Interest::READABLE)?;
        let (waker, events) =
            (Arc::new(Waker::new(poll.registry(), WAKER)?), Events::with_capacity(1024));
        let chunk = vec![0; READ_BYTES].into();
        Ok(Self {
            address: socket.address()?,
            waker,
            poll,
            events,
            socket,
            has_callers: false,
            connections: Vec::new(),
            open: 0,
            ready: Vec::new(),
            chunk,
        })
    }

    fn accept(&mut self, core: &mut Core) {
        while self.has_callers {
            let (mut stream, origin) = match self.socket.accept() {
                Ok(accepted) => accepted,
                // Any other failure, such as running out of descriptors, is tried again next turn.
                Err(error) => return self.has_callers = error.kind() != ErrorKind::WouldBlock,
            };
            if self.open >= core.engine.server.config.max_clients {
                let _ = stream.write(b"-ERR max number of clients reached\r\n");
                continue;
            }
            let client = core.engine.connect(origin);
            let is_registered = self
                .poll
                .registry()
                .register(&mut *stream, Token(client.0), Interest::READABLE | Interest::WRITABLE)
                .is_ok();
            self.connections.resize_with(self.connections.len().max(client.0 + 1), || None);
            self.connections[client.0] = Some(Connection::new(stream, client));
            self.open += 1;
            if is_registered { self.ready.push(client.0) } else { self.close(client.0, core) }
        }
    }

    fn close(&mut self, index: usize, core: &mut Core) {
        self.connections[index] = None;
        self.open -= 1;
        core.engine.disconnect(ClientHandle(index));
    }

    fn take_woken(&mut self, core: &mut Core) {
        self.ready.extend(std::iter::from_fn(|| core.engine.next_woken()).map(|client| client.0));
    }
}

impl Guests for Listener {
    fn serve(&mut self, core: &mut Core, timeout: Duration) -> Result<()> {
        self.take_woken(core);
        match self.poll.poll(
            &mut self.events,
            Some(if self.ready.is_empty() { timeout } else { Duration::ZERO }),
        ) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            polled => polled?,
        }
        for event in &self.events {
            self.has_callers |= event.token() == SOCKET;
            if let Some(Some(connection)) = self.connections.get_mut(event.token().0) {
                connection.has_hung_up |= event.is_read_closed() || event.is_error();
                connection.is_readable |= event.is_readable() || connection.has_hung_up;
                self.ready.push(event.token().0);
            }
        }
        self.accept(core);
        let ready = std::mem::take(&mut self.ready);
        for index in ready.iter().copied() {
            if let Some(Some(connection)) = self.connections.get_mut(index)
                && connection.receive(core, &mut self.chunk).is_err()
            {
                self.close(index, core);
            }
        }
        core.commit()?;
        for index in ready {
            match self
                .connections
                .get_mut(index)
                .and_then(Option::as_mut)
                .map(|connection| connection.send(core))
            {
                Some(Next::AnotherTurn) => self.ready.push(index),
                Some(Next::Close) => self.close(index, core),
                Some(Next::Wait) | None => {}
            }
        }
        self.ready.sort_unstable();
        self.ready.dedup();
        Ok(())
    }
}
