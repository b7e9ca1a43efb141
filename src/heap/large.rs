//! Arrays that are large and read at random.

/// The size of a huge page on x86-64, and on ARM with 4 KiB pages.
const HUGE_PAGE: usize = 2 << 20;

/// An empty vector whose room is on huge pages where the system allows. A lookup in a table of
/// millions otherwise misses the TLB as well as the cache. Keys and values stay on small pages,
/// so that they fragment as Redis's do.
pub fn large_vec<T>(capacity: usize) -> Vec<T> {
    let mut items: Vec<T> = Vec::with_capacity(capacity);
    let start = items.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let whole_pages = (capacity * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole_pages > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the range lies within the vector's room, and this advice changes no contents.
        unsafe {
            libc::madvise(start.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE);
        }
    }
    items
}
