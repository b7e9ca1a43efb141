//! Integers of any width at any bit offset of a string.

use super::bitmap::{bit_at, bit_offset, put_bit};
use super::prelude::*;
use super::string::edit_padded;
use crate::encoding::number::parse_int;
use crate::value::Str;

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    command("bitfield", -2, GROW, bitfield, "key [<GET type offset|SET type offset integer|INCRBY type offset increment|OVERFLOW <WRAP|SAT|FAIL>> ...]", "Read and change integers packed in a string"),
    command("bitfield_ro", -2, FAST_READ, bitfield, "key [GET type offset ...]", "Read integers packed in a string"),
];

#[derive(Clone, Copy)]
enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

#[derive(Clone, Copy)]
enum Action {
    Get,
    Set(i64),
    Add(i64),
}

#[derive(Clone, Copy)]
struct Operation {
    is_signed: bool,
    width: usize,
    offset: usize,
    action: Action,
    overflow: Overflow,
}

impl Operation {
    fn bounds(&self) -> (i128, i128) {
        let min = if self.is_signed { -(1 << (self.width - 1)) } else { 0 };
        (min, min + (1 << self.width) - 1)
    }

    fn wrap(&self, number: i128) -> i128 {
        ((number - self.bounds().0) & ((1 << self.width) - 1)) + self.bounds().0
    }

    fn get(&self, bytes: &[u8]) -> i64 {
        self.wrap(
            (0..self.width)
                .fold(0, |number, bit| number << 1 | i128::from(bit_at(bytes, self.offset + bit))),
        ) as i64
    }

    /// The reply, and whether the bits changed. A failed overflow gives `None`.
    fn apply(&self, bytes: &mut [u8]) -> Option<(i64, bool)> {
        let (old, (min, max)) = (self.get(bytes), self.bounds());
        let wanted = match self.action {
            Action::Get => return Some((old, false)),
            // A negative number set in an unsigned field counts as a huge one.
            Action::Set(number) if !self.is_signed => i128::from(number as u64),
            Action::Set(number) => number.into(),
            Action::Add(amount) => i128::from(old) + i128::from(amount),
        };
        let new = match self.overflow {
            Overflow::Wrap => self.wrap(wanted),
            Overflow::Saturate => wanted.clamp(min, max),
            Overflow::Fail => (min..=max).contains(&wanted).then_some(wanted)?,
        } as i64;
        (0..self.width).for_each(|bit| {
            put_bit(bytes, self.offset + bit, new >> (self.width - 1 - bit) & 1 == 1)
        });
        Some((if matches!(self.action, Action::Set(_)) { old } else { new }, new != old))
    }
}

fn read_type(arg: &[u8]) -> Result<(bool, usize)> {
    match (arg.first(), arg.get(1..).and_then(parse_int)) {
        (Some(b'i'), Some(width @ 1..=64)) => Ok((true, width as usize)),
        (Some(b'u'), Some(width @ 1..=63)) => Ok((false, width as usize)),
        _ => Err("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.".into()),
    }
}

fn read_operations(call: &Call) -> Result<Vec<Operation>> {
    let (mut words, mut overflow, mut operations) =
        (Words(&call.args[2..]), Overflow::Wrap, Vec::new());
    while let Some(word) = words.keyword() {
        let action: Option<fn(i64) -> Action> = match &*word {
            b"GET" => None,
            b"SET" if words.has(3) => Some(Action::Set),
            b"INCRBY" if words.has(3) => Some(Action::Add),
            b"OVERFLOW" => {
                overflow = match &*upper(words.value()?) {
                    b"WRAP" => Overflow::Wrap,
                    b"SAT" => Overflow::Saturate,
                    b"FAIL" => Overflow::Fail,
                    _ => return Err("ERR Invalid OVERFLOW type specified".into()),
                };
                continue;
            }
            _ => return Err(Error::SYNTAX),
        };
        let [kind, offset] = words.values()?;
        let (is_signed, width) = read_type(kind)?;
        let offset = offset
            .strip_prefix(b"#")
            .map_or(parse_int(offset), |index| parse_int(index)?.checked_mul(width as i64));
        let offset = bit_offset(offset, call)?;
        let action = action.map_or(Ok(Action::Get), |action| int(words.value()?).map(action))?;
        operations.push(Operation { is_signed, width, offset, action, overflow });
    }
    Ok(operations)
}

fn bitfield(call: &mut Call) -> Result {
    let operations = read_operations(call)?;
    let writes = operations.iter().filter(|operation| !matches!(operation.action, Action::Get));
    call.client.reply.array(operations.len());
    let Some(len) = writes.map(|operation| (operation.offset + operation.width).div_ceil(8)).max()
    else {
        return call.view(|string: Option<&mut Str>, reply| {
            let text = string.as_deref().map_or(Element::Bytes(b""), Str::element).text();
            operations.iter().for_each(|operation| reply.int(operation.get(&text)));
        });
    };
    if call.command.has(READ) {
        return Err("ERR BITFIELD_RO only supports the GET subcommand".into());
    }
    let edited = edit_padded(call.keys, call.args[1], len, |bytes| {
        let mut is_changed = false;
        for outcome in operations.iter().map(|operation| operation.apply(bytes)) {
            call.client.reply.int_or_null(outcome.map(|(number, _)| number));
            is_changed |= outcome.is_some_and(|(_, changed)| changed);
        }
        is_changed
    });
    edited.map(drop)
}
