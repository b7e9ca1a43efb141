//! The ziplist byte format: `[total bytes: u32][tail offset: u32][count: u16][entry]...[0xff]`.
//!
//! An entry is `[prevlen][encoding][data]`. `prevlen` is the size of the entry before: one byte
//! below 254, else `0xfe` and four more. So an entry that grows can widen its successor, which
//! can widen the next. That cascade is the reason listpacks replaced ziplists.

use super::element::Element;
use super::pack::{END, Encoded, EntryLayout, read_int};

pub const HEADER_BYTES: usize = 10;
pub(super) const TAIL_AT: usize = 4;
pub(super) const COUNT_AT: usize = 8;
const WIDE_MARK: u8 = 0xfe;
const WIDE_LINK: usize = 5;

/// The bytes of `prevlen` that an entry needs after one of `previous` bytes.
pub fn link_bytes(previous: usize) -> usize {
    if previous < usize::from(WIDE_MARK) { 1 } else { WIDE_LINK }
}

fn write_link(entry: &mut Encoded, previous: usize, width: usize) {
    if width == 1 {
        entry.head(&[previous as u8])
    } else {
        entry.int(WIDE_MARK, previous as i64, 4)
    }
}

/// The `prevlen` of the entry that `bytes` starts with, and the width it is written in.
pub(super) fn read_link(bytes: &[u8]) -> Option<(usize, usize)> {
    match *bytes.first()? {
        END => None,
        WIDE_MARK => Some((read_int(bytes.get(1..WIDE_LINK)?) as u32 as usize, WIDE_LINK)),
        previous => Some((previous.into(), 1)),
    }
}

pub(super) fn encode(element: Element, previous: usize) -> Encoded {
    let mut entry = Encoded::default();
    write_link(&mut entry, previous, link_bytes(previous));
    match element {
        Element::Int(int @ 0..=12) => entry.head(&[0xf1 + int as u8]),
        Element::Int(int @ -128..=127) => entry.int(0xfe, int, 1),
        Element::Int(int @ -32_768..=32_767) => entry.int(0xc0, int, 2),
        Element::Int(int @ -8_388_608..=8_388_607) => entry.int(0xf0, int, 3),
        Element::Int(int) if i32::try_from(int).is_ok() => entry.int(0xd0, int, 4),
        Element::Int(int) => entry.int(0xe0, int, 8),
        Element::Bytes(bytes) => {
            match bytes.len() {
                len @ 0..64 => entry.head(&[len as u8]),
                len @ 64..16_384 => entry.head(&(0x4000 | len as u16).to_be_bytes()),
                len => {
                    entry.head(&[0x80]);
                    entry.head(&(len as u32).to_be_bytes());
                }
            }
            entry.data = bytes;
        }
    }
    entry
}

/// Reads the entry that `bytes` starts with. `None` if it is cut short or of no known kind.
pub(super) fn decode(bytes: &[u8]) -> Option<(Element<'_>, EntryLayout)> {
    let (_, link) = read_link(bytes)?;
    let body = &bytes[link..];
    let first = *body.first()?;
    let string = |encoding: usize, len: usize| {
        Some((Element::Bytes(body.get(encoding..encoding + len)?), encoding, len))
    };
    let int = |width: usize| Some((Element::Int(read_int(body.get(1..1 + width)?)), 1, width));
    let (element, encoding, data) = match first {
        0x00..=0x3f => string(1, first.into())?,
        0x40..=0x7f => string(2, u16::from_be_bytes([first & 0x3f, *body.get(1)?]).into())?,
        0x80..=0xbf => string(5, u32::from_be_bytes(*body[1..].first_chunk()?) as usize)?,
        0xfe => int(1)?,
        0xc0 => int(2)?,
        0xf0 => int(3)?,
        0xd0 => int(4)?,
        0xe0 => int(8)?,
        0xf1..=0xfd => (Element::Int((first - 0xf1).into()), 1, 0),
        _ => return None,
    };
    Some((element, EntryLayout { link, encoding, data }))
}

/// Whether the first link after an edit may go from five bytes back to one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FirstLink {
    Fit,
    WidenOnly,
}

/// The run of entries whose links an edit changes, rewritten.
pub(super) struct Relinked {
    pub bytes: Vec<u8>,
    pub replaces: usize,
    /// The size of the pack's last entry, if the cascade reached the end.
    pub last_entry: Option<usize>,
}

/// Rewrites the links of `rest` for a predecessor of `previous` bytes, as far as sizes change.
/// Links after the first never narrow, so that one edit and its undo cannot cascade twice.
pub(super) fn relink(rest: &[u8], mut previous: usize, mut first: FirstLink) -> Relinked {
    let mut run = Relinked { bytes: Vec::new(), replaces: 0, last_entry: None };
    while let Some((_, layout)) = decode(&rest[run.replaces..]) {
        let needed = link_bytes(previous);
        let width = if first == FirstLink::Fit { needed } else { needed.max(layout.link) };
        let mut link = Encoded::default();
        write_link(&mut link, previous, width);
        link.append_to(&mut run.bytes);
        if width == layout.link {
            run.replaces += layout.link;
            return run;
        }
        run.bytes
            .extend_from_slice(&rest[run.replaces + layout.link..run.replaces + layout.total()]);
        run.replaces += layout.total();
        previous = width + layout.encoding + layout.data;
        first = FirstLink::WidenOnly;
    }
    run.last_entry = Some(previous);
    run
}
