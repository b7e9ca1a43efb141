//! This process's measured memory, beside what the target would use.

use crate::engine::Engine;
use crate::heap::HeapReading;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gauges {
    pub heap: HeapReading,
    /// The target's `used_memory`, modelled.
    pub modelled: u64,
    pub max_memory: Option<u64>,
}

impl Gauges {
    pub fn read(engine: &Engine) -> Self {
        let max_memory = engine
            .server
            .config
            .eviction_on(engine.keyspace.target())
            .map(|eviction| eviction.max_memory);
        Self {
            heap: engine.server.heap.read(),
            modelled: engine.keyspace.used_memory(),
            max_memory,
        }
    }
}
