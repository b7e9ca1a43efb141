//! Measured memory: what jemalloc and the operating system say this process holds.

use std::ptr;

use tikv_jemalloc_ctl::{epoch, stats, stats_print};

/// jemalloc's index for "all arenas together".
const ALL_ARENAS: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeapReading {
    /// Bytes in live blocks, each rounded up to its size class.
    pub allocated: u64,
    /// Bytes in pages that hold at least one live block.
    pub active: u64,
    /// Active pages, freed pages not yet returned to the system, and allocator metadata.
    pub resident: u64,
    pub metadata: u64,
    pub rss: u64,
}

impl HeapReading {
    pub fn fragmentation_ratio(&self) -> f64 {
        self.rss as f64 / self.allocated.max(1) as f64
    }

    /// Free blocks in pages that also hold live ones.
    pub fn part_filled(&self) -> u64 {
        self.active.saturating_sub(self.allocated)
    }

    /// Pages that are wholly free but not yet returned to the system.
    pub fn purgeable(&self) -> u64 {
        self.resident.min(self.rss).saturating_sub(self.active + self.metadata)
    }

    /// The program's code, its stacks and the allocator's own books.
    pub fn outside_heap(&self) -> u64 {
        self.rss.saturating_sub(self.active + self.purgeable())
    }

    /// One sentence on the gap between used memory and RSS, and on what would shrink it.
    pub fn verdict(&self) -> &'static str {
        /// Less waste than this is not worth a thought, whatever the ratio.
        const NEGLIGIBLE: u64 = 10 << 20;
        match self.part_filled() + self.purgeable() {
            ..NEGLIGIBLE => "Little is wasted: the gap is mostly the program itself.",
            waste if waste < self.allocated / 5 => "The gap is small for this much data.",
            _ if self.purgeable() > self.part_filled() => {
                "Freed pages are still held: MEMORY PURGE returns them."
            }
            _ => "Pages are part-filled: new keys would reuse them, a reload would free them.",
        }
    }
}

/// Where measured figures come from. It is handed in so that screens can repeat exactly.
pub trait HeapProbe: Send {
    fn read(&self) -> HeapReading;
    /// Returns freed pages to the operating system now.
    fn purge(&self) {}
    /// The allocator's own report, as text.
    fn report(&self) -> Vec<u8> {
        Vec::new()
    }
}

/// A probe that always gives the same reading.
pub struct FixedHeap(pub HeapReading);

impl HeapProbe for FixedHeap {
    fn read(&self) -> HeapReading {
        self.0.clone()
    }
}

pub struct Jemalloc;

impl HeapProbe for Jemalloc {
    fn read(&self) -> HeapReading {
        let stat =
            |value: tikv_jemalloc_ctl::Result<usize>| value.expect("built with stats") as u64;
        epoch::advance().expect("built with stats");
        HeapReading {
            allocated: stat(stats::allocated::read()),
            active: stat(stats::active::read()),
            resident: stat(stats::resident::read()),
            metadata: stat(stats::metadata::read()),
            rss: memory_stats::memory_stats().map_or(0, |usage| usage.physical_mem as u64),
        }
    }

    fn purge(&self) {
        for name in ["thread.tcache.flush\0".to_owned(), format!("arena.{ALL_ARENAS}.purge\0")] {
            // SAFETY: the name ends in NUL, and both controls take and return nothing.
            unsafe {
                let none = ptr::null_mut();
                tikv_jemalloc_sys::mallctl(name.as_ptr().cast(), none, ptr::null_mut(), none, 0);
            }
        }
    }

    fn report(&self) -> Vec<u8> {
        let mut text = Vec::new();
        stats_print::stats_print(&mut text, stats_print::Options::default())
            .expect("a Vec takes any write");
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_blocks_show_in_the_totals() {
        let blocks: Vec<Box<[u8; 448]>> = (0..50_000).map(|_| Box::new([1; 448])).collect();
        let reading = Jemalloc.read();
        assert!(reading.allocated >= 50_000 * 448 && reading.rss >= 50_000 * 448);
        drop(std::hint::black_box(blocks));
    }
}
