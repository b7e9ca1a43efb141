//! A sorted array of integers: `[width: u32][count: u32][member]...`, all little-endian.
//!
//! Every member has the width that the widest one ever stored needed: 2, 4 or 8 bytes.

use super::Malformed;
use super::pack::read_int;
use crate::heap::fit_capacity;

pub const HEADER_BYTES: usize = 8;

pub fn width_of(int: i64) -> usize {
    match int {
        -0x8000..=0x7fff => 2,
        -0x8000_0000..=0x7fff_ffff => 4,
        _ => 8,
    }
}

/// The member count in an intset's header, checked against the block's size.
pub fn header_count(header: &[u8], total_bytes: usize) -> Result<usize, Malformed> {
    let field = |at: usize| header.get(at..at + 4).map(|bytes| read_int(bytes) as u32 as usize);
    match field(0).zip(field(4)) {
        Some((width @ (2 | 4 | 8), count)) if HEADER_BYTES + width * count == total_bytes => {
            Ok(count)
        }
        _ => Err(Malformed("an intset's header disagrees with its size")),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Intset {
    bytes: Vec<u8>,
}

impl Default for Intset {
    fn default() -> Self {
        Self { bytes: vec![2, 0, 0, 0, 0, 0, 0, 0] }
    }
}

impl Intset {
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, Malformed> {
        header_count(&bytes, bytes.len())?;
        let set = Self { bytes };
        if set.iter().is_sorted_by(|a, b| a < b) {
            Ok(set)
        } else {
            Err(Malformed("an intset is out of order"))
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.bytes[0].into()
    }

    #[inline]
    pub fn len(&self) -> usize {
        read_int(&self.bytes[4..8]) as u32 as usize
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> i64 {
        let members = &self.bytes[HEADER_BYTES..];
        match self.width() {
            2 => read_int(&members[2 * index..][..2]),
            4 => read_int(&members[4 * index..][..4]),
            _ => read_int(&members[8 * index..][..8]),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = i64> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    /// A binary search that tells `probe` of each index it looks at. `Err` is where `int` belongs.
    #[inline]
    pub fn search(&self, int: i64, mut probe: impl FnMut(usize)) -> Result<usize, usize> {
        let (mut low, mut size) = (0, self.len());
        // Halving without a branch on the comparison avoids a misprediction per step.
        while size > 1 {
            let middle = low + size / 2;
            probe(middle);
            low = std::hint::select_unpredictable(self.get(middle) <= int, middle, low);
            size -= size / 2;
        }
        match (size > 0).then(|| self.get(low)) {
            Some(found) if found == int => Ok(low),
            Some(found) if found < int => Err(low + 1),
            _ => Err(low),
        }
    }

    pub fn contains(&self, int: i64) -> bool {
        self.search(int, |_| {}).is_ok()
    }

    pub fn insert(&mut self, int: i64) -> bool {
        let Err(index) = self.search(int, |_| {}) else { return false };
        if width_of(int) > self.width() {
            self.widen(width_of(int));
        }
        let (width, old_total) = (self.width(), self.bytes.len());
        let at = HEADER_BYTES + index * width;
        fit_capacity(&mut self.bytes, old_total + width);
        self.bytes.resize(old_total + width, 0);
        self.bytes.copy_within(at..old_total, at + width);
        self.bytes[at..at + width].copy_from_slice(&int.to_le_bytes()[..width]);
        self.write_len(self.len() + 1);
        true
    }

    pub fn remove(&mut self, int: i64) -> bool {
        let Ok(index) = self.search(int, |_| {}) else { return false };
        let at = HEADER_BYTES + index * self.width();
        self.bytes.drain(at..at + self.width());
        let total = self.bytes.len();
        fit_capacity(&mut self.bytes, total);
        self.write_len(self.len() - 1);
        true
    }

    fn widen(&mut self, width: usize) {
        let mut bytes = self.bytes[..HEADER_BYTES].to_vec();
        bytes[0] = width as u8;
        self.iter().for_each(|int| bytes.extend_from_slice(&int.to_le_bytes()[..width]));
        self.bytes = bytes;
    }

    fn write_len(&mut self, len: usize) {
        self.bytes[4..8].copy_from_slice(&(len as u32).to_le_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn bytes_are_those_of_redis_and_the_width_never_narrows() {
        let mut set = Intset::default();
        assert!(set.insert(2) && set.insert(-1));
        assert_eq!(set.as_bytes(), b"\x02\0\0\0\x02\0\0\0\xff\xff\x02\0");
        assert!(set.insert(70_000) && set.remove(70_000));
        assert_eq!(set.as_bytes(), b"\x04\0\0\0\x02\0\0\0\xff\xff\xff\xff\x02\0\0\0");
    }

    #[test]
    fn random_edits_match_an_ordered_set() {
        for seed in 0..50 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut set, mut model) = (Intset::default(), BTreeSet::new());
            for _ in 0..400 {
                let int =
                    if rng.u8(..50) == 0 { rng.i64(..) >> rng.u32(..64) } else { rng.i64(-60..60) };
                assert_eq!(set.contains(int), model.contains(&int));
                if rng.u8(..3) == 0 {
                    assert_eq!(set.remove(int), model.remove(&int));
                } else {
                    assert_eq!(set.insert(int), model.insert(int));
                }
            }
            assert!(set.iter().eq(model.iter().copied()));
            assert_eq!(Intset::from_bytes(set.as_bytes().to_vec()), Ok(set));
        }
    }
}
