//! Replays an append-only file.

use std::os::unix::fs::FileExt;

use anyhow::{Result, bail};

use super::Session;
use crate::engine::keyspace::DumpFile;
use crate::engine::table::{self, Command, Flags};
use crate::engine::{ClientHandle, Origin};
use crate::rdb::Carried;
use crate::resp::{Frame, Parsed, RequestLimits, RequestParser, displayable};

const READ_BYTES: u64 = 1 << 20;

fn first_error(frame: &Frame) -> Option<&[u8]> {
    if let Frame::Error(text) = frame {
        Some(text)
    } else {
        frame.items().iter().find_map(first_error)
    }
}

impl Session {
    /// Returns the offset up to which the log was whole. A command that is cut short is left
    /// out, and so is a transaction that never reached its `EXEC`.
    pub(super) fn replay(&mut self, file: &DumpFile, from: u64) -> Result<u64> {
        let client = self.core.engine.connect(Origin::Replay);
        self.core.engine.keyspace.is_replaying = true;
        let intact = self.replay_as(client, file, from);
        self.core.engine.keyspace.is_replaying = false;
        self.core.engine.keyspace.observers.events.clear();
        self.core.engine.disconnect(client);
        intact
    }

    fn replay_as(&mut self, client: ClientHandle, file: &DumpFile, from: u64) -> Result<u64> {
        let limits = RequestLimits { max_bulk: 3 << 30, is_authenticated: true };
        let (mut parser, mut buffer, mut at) = (RequestParser::default(), Vec::new(), 0);
        let (mut offset, mut intact) = (from, from);
        loop {
            let input = &buffer[at..];
            let parsed = match input.first() {
                // Servers can annotate a log with timestamps.
                Some(b'#') => memchr::memchr(b'\n', input)
                    .map_or(Parsed::Incomplete, |end| Parsed::Command(end + 1)),
                Some(b'*') | None => parser
                    .parse(input, limits)
                    .or_else(|error| bail!("{error} (at byte {offset})"))?,
                Some(_) => bail!("a record does not start like a command (at byte {offset})"),
            };
            let Parsed::Command(len) = parsed else {
                let (kept, read_to) = (input.len(), offset + input.len() as u64);
                if read_to == file.size() {
                    return Ok(intact);
                }
                self.core.engine.server.progress.report(offset, file.size())?;
                buffer.drain(..std::mem::take(&mut at));
                buffer.resize(kept + READ_BYTES.min(file.size() - read_to) as usize, 0);
                file.file().read_exact_at(&mut buffer[kept..], read_to)?;
                continue;
            };
            if input[0] == b'*' && !parser.args.is_empty() {
                parser
                    .args
                    .with(input, |args| self.replay_command(client, args))
                    .or_else(|error| bail!("{error} (at byte {offset})"))?;
            }
            (at, offset) = (at + len, offset + len as u64);
            if !self.core.engine.client(client).in_transaction() {
                intact = offset;
            }
        }
    }

    /// A log holds only commands that worked, so an error means that data would be missing.
    fn replay_command(&mut self, client: ClientHandle, args: &[&[u8]]) -> Result<(), String> {
        let engine = &mut self.core.engine;
        if let [command, action, .., code] = args
            && command.eq_ignore_ascii_case(b"function")
            && action.eq_ignore_ascii_case(b"load")
        {
            let title = |code: &[u8]| code.split(|byte| *byte == b'\n').next().map(<[u8]>::to_vec);
            engine.keyspace.carried.retain(
                |other| !matches!(other, Carried::Functions(old) if title(old) == title(code)),
            );
            engine.keyspace.carried.push(Carried::Functions(code.to_vec()));
            return Ok(());
        }
        let is_allowed =
            |command: &Command| command.family != "server" || command.has(Flags::WRITE);
        if table::find(args).is_ok_and(|command| !is_allowed(command)) {
            return Err(format!("{} has no place in a log", displayable(args[0])));
        }
        engine.execute(client, args);
        let reply = &mut engine.client_mut(client).reply;
        let frame = matches!(reply.bytes.first(), Some(b'-' | b'*'))
            .then(|| Frame::read(&mut &reply.bytes[..]))
            .flatten();
        reply.clear();
        match frame
            .as_ref()
            .and_then(first_error)
            .filter(|_| !args[0].to_ascii_lowercase().starts_with(b"bf."))
        {
            Some(error) => Err(format!(
                "{:.40} cannot be replayed: {}",
                displayable(args[0]),
                displayable(error)
            )),
            None => Ok(()),
        }
    }
}
