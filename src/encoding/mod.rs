//! Redis's data structures, in Redis's bytes and shapes. They know no types, commands or
//! targets: limits are handed in, and sizes are handed out through a [`Meter`].

pub mod bloom;
pub mod dict;
pub mod element;
pub mod hyperloglog;
pub mod intset;
pub mod listpack;
pub mod lzf;
pub mod number;
pub mod pack;
pub mod quicklist;
pub mod rax;
pub mod sds;
pub mod skiplist;
pub mod ziplist;

/// Told of each part that a structure gains or loses, so that its owner can keep a price
/// current in O(1) per change.
pub trait Meter<Part> {
    fn add(&mut self, part: Part);
    fn remove(&mut self, part: Part);
}

/// Foreign bytes that break a structure's rules. The text says which rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

#[cfg(test)]
pub(crate) mod samples {
    use fastrand::Rng;

    /// Integers of every width, and strings on both sides of every length boundary.
    pub fn element(rng: &mut Rng) -> Vec<u8> {
        let len = match rng.u8(..20) {
            0..=6 => return (rng.i64(..) >> rng.u32(..64)).to_string().into_bytes(),
            7..=14 => rng.usize(..70),
            15..=18 => rng.usize(120..260),
            _ => [4090, 16_375][rng.usize(..2)] + rng.usize(..12),
        };
        (0..len).map(|_| rng.u8(b'a'..b'd')).collect()
    }
}
