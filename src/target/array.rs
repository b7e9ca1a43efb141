//! The price of a Redis 8.8 array, from its elements in rising order of index.

use super::{Cost, Target};

const SLICE: u64 = 4096;
/// A slice keeps up to this many elements as index and value pairs, then a window of slots.
const MAX_SPARSE: u64 = 10;
const SLICES_PER_BLOCK: u64 = 2048;

#[derive(Clone, Copy)]
struct Slice {
    number: u64,
    len: u64,
    first: u64,
    window: u64,
}

pub struct ArraySizer {
    target: Target,
    cost: Cost,
    slice: Option<Slice>,
    directory_blocks: u64,
}

impl ArraySizer {
    pub fn new(target: Target) -> Self {
        Self { target, cost: target.structure(80), slice: None, directory_blocks: 0 }
    }

    /// `long_len` is the length of a value that does not fit in its slot.
    pub fn push(&mut self, index: u64, long_len: Option<u64>) {
        let (number, place) = (index / SLICE, index % SLICE);
        if self.slice.is_none_or(|slice| slice.number != number) {
            self.directory_blocks +=
                u64::from(self.slice.is_none_or(|slice| {
                    slice.number / SLICES_PER_BLOCK != number / SLICES_PER_BLOCK
                }));
            self.close_slice();
            self.slice = Some(Slice { number, len: 0, first: place, window: 0 });
        }
        if let Some(slice) = &mut self.slice {
            slice.len += 1;
            slice.window = (place.saturating_sub(slice.first) + 1).next_power_of_two();
        }
        if let Some(data) = long_len {
            self.cost += self.target.block(Cost {
                data,
                headers: if data < 0x8000 { 2 } else { 8 },
                ..Cost::ZERO
            });
        }
    }

    fn close_slice(&mut self) {
        let Some(Slice { len, window, .. }) = self.slice else { return };
        let bytes = match len {
            0..=4 => 80,
            5..=8 => 112,
            9..=MAX_SPARSE => 160,
            _ => 32 + 8 * window.max(len),
        };
        self.cost +=
            self.target.block(Cost { data: 8 * len, tables: bytes - 8 * len, ..Cost::ZERO });
    }

    pub fn finish(mut self) -> Cost {
        self.close_slice();
        let directory = |tables| self.target.block(Cost { tables, ..Cost::ZERO });
        self.cost
            + match self.slice {
                None => Cost::ZERO,
                Some(last) if last.number < SLICES_PER_BLOCK => {
                    directory(8 * (last.number + 1).next_power_of_two())
                }
                Some(_) => {
                    directory(24 * self.directory_blocks.next_power_of_two().max(4))
                        + directory(8 * SLICES_PER_BLOCK) * self.directory_blocks
                }
            }
    }
}
