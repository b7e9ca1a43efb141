//! The listpack byte format: `[total bytes: u32][count: u16][entry]...[0xff]`.
//!
//! An entry is `[encoding][data][back-length]`. The back-length repeats the size of the first
//! two parts, seven bits to a byte, so the pack can be walked from the tail and no entry
//! depends on its neighbour.
//!
//! | First byte | Holds |
//! | --- | --- |
//! | `0xxxxxxx` | an integer, 0 to 127 |
//! | `10xxxxxx` | a string of up to 63 bytes |
//! | `110xxxxx` | a 13-bit integer |
//! | `1110xxxx` | a string of up to 4,095 bytes |
//! | `f0` | a string with a 32-bit length |
//! | `f1` to `f4` | an integer of 16, 24, 32 or 64 bits |

use super::element::Element;
use super::pack::{Encoded, EntryLayout, read_int};

pub const HEADER_BYTES: usize = 6;
pub(super) const COUNT_AT: usize = 4;

#[inline]
fn back_length_bytes(body: usize) -> usize {
    match body {
        0..128 => 1,
        128..16_383 => 2,
        16_383..2_097_151 => 3,
        2_097_151..268_435_455 => 4,
        _ => 5,
    }
}

#[inline]
pub(super) fn encode(element: Element) -> Encoded {
    let mut entry = Encoded::default();
    match element {
        Element::Int(int @ 0..=127) => entry.head(&[int as u8]),
        Element::Int(int @ -4096..=4095) => {
            entry.head(&(0xc000 | (int as u16 & 0x1fff)).to_be_bytes())
        }
        Element::Int(int @ -32_768..=32_767) => entry.int(0xf1, int, 2),
        Element::Int(int @ -8_388_608..=8_388_607) => entry.int(0xf2, int, 3),
        Element::Int(int) if i32::try_from(int).is_ok() => entry.int(0xf3, int, 4),
        Element::Int(int) => entry.int(0xf4, int, 8),
        Element::Bytes(bytes) => {
            match bytes.len() {
                len @ 0..64 => entry.head(&[0x80 | len as u8]),
                len @ 64..4096 => entry.head(&(0xe000 | len as u16).to_be_bytes()),
                len => entry.int(0xf0, len as i64, 4),
            }
            entry.data = bytes;
        }
    }
    let body = entry.len();
    let groups = back_length_bytes(body);
    for group in (0..groups).rev() {
        // The high bit tells a reader coming from the right that more bytes follow.
        let more = if group + 1 < groups { 0x80 } else { 0 };
        entry.tail(more | (body >> (7 * group)) as u8 & 0x7f);
    }
    entry
}

/// Reads the entry that `bytes` starts with. `None` if it is cut short or of no known kind.
#[inline(always)]
pub(super) fn decode(bytes: &[u8]) -> Option<(Element<'_>, EntryLayout)> {
    let first = *bytes.first()?;
    let string = |encoding: usize, len: usize| {
        Some((Element::Bytes(bytes.get(encoding..encoding + len)?), encoding, len))
    };
    let int = |width: usize| Some((Element::Int(read_int(bytes.get(1..1 + width)?)), 1, width));
    let pair = || Some(u16::from_be_bytes([first, *bytes.get(1)?]));
    let (element, encoding, data) = match first {
        0x00..=0x7f => (Element::Int(first.into()), 1, 0),
        0x80..=0xbf => string(1, usize::from(first & 0x3f))?,
        0xc0..=0xdf => (Element::Int(((pair()? << 3) as i16 >> 3).into()), 1, 1),
        0xe0..=0xef => string(2, usize::from(pair()? & 0x0fff))?,
        0xf0 => string(5, read_int(bytes.get(1..5)?) as u32 as usize)?,
        0xf1 => int(2)?,
        0xf2 => int(3)?,
        0xf3 => int(4)?,
        0xf4 => int(8)?,
        _ => return None,
    };
    Some((element, EntryLayout { link: back_length_bytes(encoding + data), encoding, data }))
}

/// The size of the entry that `bytes` ends with, by its back-length.
#[inline]
pub(super) fn last_entry_bytes(bytes: &[u8]) -> usize {
    let mut body = 0;
    for (group, byte) in bytes.iter().rev().take(5).enumerate() {
        body |= usize::from(byte & 0x7f) << (7 * group);
        if byte & 0x80 == 0 {
            break;
        }
    }
    body + back_length_bytes(body)
}
