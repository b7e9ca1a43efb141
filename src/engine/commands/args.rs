//! Reading arguments, with the errors that Redis gives for each kind.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use crate::encoding::element::Text;
use crate::encoding::number::{LongDouble, parse_double, parse_int};
use crate::engine::{Error, Keyspace, Result};

#[inline]
pub fn is(arg: &[u8], keyword: &str) -> bool {
    arg.eq_ignore_ascii_case(keyword.as_bytes())
}

/// An argument in capitals, to match against keywords. One too long to be a keyword is empty.
#[inline]
pub fn upper(arg: &[u8]) -> Text<'static> {
    let mut text = Text::short(if arg.len() <= Text::SHORT_CAPACITY { arg } else { b"" });
    if let Text::Short { bytes, .. } = &mut text {
        bytes.make_ascii_uppercase();
    }
    text
}

#[inline]
pub fn int(arg: &[u8]) -> Result<i64> {
    parse_int(arg).ok_or(Error::NOT_AN_INTEGER)
}

pub fn int_or(arg: &[u8], error: &'static str) -> Result<i64> {
    parse_int(arg).ok_or(error.into())
}

/// An integer of at least `min`, with one error for both ways to fail.
pub fn at_least(arg: &[u8], min: i64, error: &'static str) -> Result<usize> {
    parse_int(arg).filter(|int| *int >= min).map(|int| int as usize).ok_or(error.into())
}

pub fn non_negative(arg: &[u8]) -> Result<usize> {
    at_least(arg, 0, "ERR value is out of range, must be positive")
}

/// The count that may be the last argument.
pub fn optional_count(args: &[&[u8]]) -> Result<Option<usize>> {
    match args {
        [] => Ok(None),
        [count] => non_negative(count).map(Some),
        _ => Err(Error::SYNTAX),
    }
}

pub fn within(arg: &[u8], range: RangeInclusive<i64>) -> Result<i64> {
    let outside = || {
        format!(
            "ERR value is out of range, value must between {} and {}",
            range.start(),
            range.end()
        )
        .into()
    };
    Some(int(arg)?).filter(|int| range.contains(int)).ok_or_else(outside)
}

#[inline]
pub fn double(arg: &[u8]) -> Result<f64> {
    parse_double(arg).ok_or(Error::NOT_A_FLOAT)
}

pub fn long_double(arg: &[u8]) -> Result<LongDouble> {
    LongDouble::parse(arg).ok_or(Error::NOT_A_FLOAT)
}

/// Reads an unsigned number as C's `strtoul` does, which also takes a sign and leading zeros.
pub fn loose_unsigned(arg: &[u8]) -> Option<u64> {
    let text = std::str::from_utf8(arg).ok()?;
    match text.strip_prefix('-') {
        Some(digits) if !digits.starts_with('+') => digits.parse().ok().map(u64::wrapping_neg),
        _ => text.parse().ok(),
    }
}

pub fn database(index: i64, keys: &Keyspace) -> Result<usize> {
    usize::try_from(index)
        .ok()
        .filter(|index| *index < keys.dbs().len())
        .ok_or("ERR DB index is out of range".into())
}

pub fn database_index(arg: &[u8], keys: &Keyspace) -> Result<usize> {
    database(within(arg, i32::MIN.into()..=i32::MAX.into())?, keys)
}

/// Inclusive indexes, counted from the end if negative, as a range within `len`.
pub fn index_range(start: i64, stop: i64, len: usize) -> Range<usize> {
    let from_start = |index: i64| if index < 0 { index + len as i64 } else { index };
    let (start, end) = (from_start(start).max(0), from_start(stop).min(len as i64 - 1) + 1);
    if start < end { start as usize..end as usize } else { 0..0 }
}

/// As [`index_range`], but as for strings: a stop before the start of the value means its first byte.
pub fn string_range(start: i64, stop: i64, len: usize) -> Range<usize> {
    index_range(start, stop.max(-(len as i64)), len)
}

/// A timeout in seconds. `None` waits for ever.
pub fn timeout_seconds(arg: &[u8], now: i64) -> Result<Option<Duration>> {
    let seconds =
        LongDouble::parse(arg).ok_or("ERR timeout is not a float or out of range")?.to_f64();
    timeout((seconds * 1000.0).ceil() as i64, now)
}

pub fn timeout(millis: i64, now: i64) -> Result<Option<Duration>> {
    match millis {
        ..0 => Err("ERR timeout is negative".into()),
        _ if millis.checked_add(now.max(1)).is_none() => Err("ERR timeout is out of range".into()),
        _ => Ok((millis > 0).then(|| Duration::from_millis(millis as u64))),
    }
}

/// The keys and options of `LMPOP` and `ZMPOP`, from their count on.
pub struct MultiPop<'a, T> {
    pub keys: &'a [&'a [u8]],
    pub side: T,
    pub count: usize,
}

pub fn multi_pop<'a, T>(
    args: &'a [&'a [u8]],
    side: fn(&[u8]) -> Result<T>,
) -> Result<MultiPop<'a, T>> {
    let key_count = at_least(args[0], 1, "ERR numkeys should be greater than 0")?;
    let (keys, rest) = args[1..].split_at_checked(key_count).ok_or(Error::SYNTAX)?;
    let mut words = Words(rest);
    let side = side(words.value()?)?;
    let count = if words.take_if("COUNT") {
        at_least(words.value()?, 1, "ERR count should be greater than 0")?
    } else {
        1
    };
    if words.has(1) { Err(Error::SYNTAX) } else { Ok(MultiPop { keys, side, count }) }
}

/// The arguments that are still to be read.
pub struct Words<'a>(pub &'a [&'a [u8]]);

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.0.split_off_first().copied()
    }
}

impl<'a> Words<'a> {
    #[inline]
    pub fn keyword(&mut self) -> Option<Text<'static>> {
        self.next().map(upper)
    }

    /// The value that an option needs.
    #[inline]
    pub fn value(&mut self) -> Result<&'a [u8]> {
        self.next().ok_or(Error::SYNTAX)
    }

    pub fn values<const N: usize>(&mut self) -> Result<[&'a [u8]; N]> {
        self.0.split_off(..N).and_then(|values| values.try_into().ok()).ok_or(Error::SYNTAX)
    }

    /// Takes the next word if it is `keyword`.
    pub fn take_if(&mut self, keyword: &str) -> bool {
        self.0.first().is_some_and(|word| is(word, keyword)) && self.next().is_some()
    }

    pub fn has(&self, count: usize) -> bool {
        self.0.len() >= count
    }
}
