//! jemalloc's size classes, as arithmetic.
//!
//! Figures that must equal a server's use this and never ask the allocator, because a build of
//! ours may have another quantum than the server has.

/// The spacing of the size classes up to 64 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quantum {
    /// The jemalloc bundled with Redis and Valkey.
    #[default]
    Eight = 8,
    /// A stock jemalloc, as in Debian's package. It lacks the classes 24, 40 and 56.
    Sixteen = 16,
}

impl Quantum {
    /// The smallest class that holds `bytes`. Above 64 there are four classes per doubling.
    #[inline]
    pub fn class(self, bytes: u64) -> u64 {
        if bytes <= 8 {
            return 8;
        }
        let step = ((1u64 << (bytes - 1).ilog2()) >> 2).max(self as u64);
        (bytes + step - 1) & !(step - 1)
    }
}

/// Gives `bytes` exactly the size class that `len` bytes need, so that a buffer occupies what
/// it would in Redis and reallocates only when it changes class.
#[inline]
pub fn fit_capacity(bytes: &mut Vec<u8>, len: usize) {
    let class = Quantum::Eight.class(len as u64) as usize;
    if len > bytes.capacity() {
        bytes.reserve_exact(class - bytes.len());
    } else if class < bytes.capacity() {
        bytes.shrink_to(class);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classes(quantum: Quantum) -> Vec<u64> {
        let mut all: Vec<u64> = (0..=320).map(|bytes| quantum.class(bytes)).collect();
        all.dedup();
        all
    }

    #[test]
    fn classes_follow_the_quantum_up_to_64_and_quarter_steps_above() {
        let large = [80, 96, 112, 128, 160, 192, 224, 256, 320];
        assert_eq!(
            classes(Quantum::Eight),
            [&[8, 16, 24, 32, 40, 48, 56, 64], &large[..]].concat()
        );
        assert_eq!(classes(Quantum::Sixteen), [&[8, 16, 32, 48, 64], &large[..]].concat());
        assert_eq!(Quantum::Eight.class(12_310), 14_336);
    }
}
