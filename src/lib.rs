pub mod encoding;
pub mod heap;
pub mod target;
pub mod value;
