//! TTLs on keys.

use super::prelude::*;
use crate::value::Value;

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    command("expire", -3, FAST_WRITE, |call| expire(call, TimeForm::SECONDS), "key seconds [NX|XX|GT|LT]", "Give a key a TTL in seconds"),
    command("pexpire", -3, FAST_WRITE, |call| expire(call, TimeForm::MILLISECONDS), "key milliseconds [NX|XX|GT|LT]", "Give a key a TTL in milliseconds"),
    command("expireat", -3, FAST_WRITE, |call| expire(call, TimeForm::UNIX_SECONDS), "key unix-seconds [NX|XX|GT|LT]", "Make a key expire at a time in seconds"),
    command("pexpireat", -3, FAST_WRITE, |call| expire(call, TimeForm::UNIX_MILLISECONDS), "key unix-milliseconds [NX|XX|GT|LT]", "Make a key expire at a time in milliseconds"),
    command("ttl", 2, FAST_READ, |call| report(call, TimeForm::SECONDS), "key", "Give the seconds that a key has left"),
    command("pttl", 2, FAST_READ, |call| report(call, TimeForm::MILLISECONDS), "key", "Give the milliseconds that a key has left"),
    command("expiretime", 2, FAST_READ, |call| report(call, TimeForm::UNIX_SECONDS), "key", "Give when a key expires, in seconds"),
    command("pexpiretime", 2, FAST_READ, |call| report(call, TimeForm::UNIX_MILLISECONDS), "key", "Give when a key expires, in milliseconds"),
    command("persist", 2, FAST_WRITE, persist, "key", "Take the TTL off a key"),
];

/// The ways in which a command can state a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TimeForm {
    /// In milliseconds.
    pub unit: i64,
    is_relative: bool,
}

impl TimeForm {
    pub const SECONDS: Self = Self { unit: 1000, is_relative: true };
    pub const MILLISECONDS: Self = Self { unit: 1, is_relative: true };
    pub const UNIX_SECONDS: Self = Self { unit: 1000, is_relative: false };
    pub const UNIX_MILLISECONDS: Self = Self { unit: 1, is_relative: false };

    pub fn named(keyword: &[u8]) -> Option<Self> {
        match keyword {
            b"EX" => Some(Self::SECONDS),
            b"PX" => Some(Self::MILLISECONDS),
            b"EXAT" => Some(Self::UNIX_SECONDS),
            b"PXAT" => Some(Self::UNIX_MILLISECONDS),
            _ => None,
        }
    }

    pub fn origin(self, now: i64) -> i64 {
        if self.is_relative { now } else { 0 }
    }

    pub fn deadline(self, amount: i64, now: i64) -> Option<i64> {
        amount.checked_mul(self.unit)?.checked_add(self.origin(now))
    }

    pub fn invalid(call: &Call) -> Error {
        format!("ERR invalid expire time in '{}' command", call.command.name).into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    HasNone,
    HasOne,
    Later,
    Sooner,
}

impl Condition {
    pub fn named(word: &[u8]) -> Option<Self> {
        match &*upper(word) {
            b"NX" => Some(Self::HasNone),
            b"XX" => Some(Self::HasOne),
            b"GT" => Some(Self::Later),
            b"LT" => Some(Self::Sooner),
            _ => None,
        }
    }

    /// Having no TTL counts as expiring never.
    pub fn allows(self, old: Option<i64>, new: i64) -> bool {
        match self {
            Self::HasNone => old.is_none(),
            Self::HasOne => old.is_some(),
            Self::Later => old.is_some_and(|old| new > old),
            Self::Sooner => old.is_none_or(|old| new < old),
        }
    }
}

/// Gives an opened key a deadline, or deletes it if that has passed.
pub fn expire_key(keys: &mut Keyspace, key: &[u8], deadline: i64) {
    if keys.is_over(deadline) {
        keys.delete(key, Freeing::Now);
        keys.log_as(&[b"DEL", key]);
    } else {
        keys.set_expiry(key, Some(deadline));
        keys.log_as(&[b"PEXPIREAT", key, &Element::Int(deadline).text()]);
    }
}

fn expire(call: &mut Call, form: TimeForm) -> Result {
    let read = |word: &&[u8]| {
        Condition::named(word).ok_or_else(|| Error::quoting(&[b"ERR Unsupported option ", word]))
    };
    let (key, conditions) =
        (call.args[1], call.args[3..].iter().map(read).collect::<Result<Vec<_>>>()?);
    if conditions.contains(&Condition::HasNone)
        && conditions.iter().any(|other| *other != Condition::HasNone)
    {
        return Err("ERR NX and XX, GT or LT options at the same time are not compatible".into());
    } else if conditions.contains(&Condition::Later) && conditions.contains(&Condition::Sooner) {
        return Err("ERR GT and LT options at the same time are not compatible".into());
    }
    let deadline =
        form.deadline(int(call.args[2])?, call.keys.now).ok_or_else(|| TimeForm::invalid(call))?;
    let applies = call.keys.open::<Value>(key)?
        && conditions.iter().all(|condition| condition.allows(call.keys.expiry(key), deadline));
    if applies {
        expire_key(call.keys, key, deadline);
    }
    call.flag(applies)
}

fn report(call: &mut Call, form: TimeForm) -> Result {
    let left = |deadline: i64| {
        (deadline.saturating_sub(form.origin(call.keys.now)).max(0) as u64 + form.unit as u64 / 2)
            / form.unit as u64
    };
    let left = call.keys.expiry(call.args[1]).map_or(-1, |deadline| left(deadline) as i64);
    let exists = call.keys.look(call.args[1]).is_some();
    call.int(if exists { left } else { -2 })
}

fn persist(call: &mut Call) -> Result {
    let had_ttl =
        call.keys.open::<Value>(call.args[1])? && call.keys.expiry(call.args[1]).is_some();
    if had_ttl {
        call.keys.set_expiry(call.args[1], None);
    }
    call.flag(had_ttl)
}
