//! The key browser's selection, which stays on its key while the order changes.

use std::sync::Arc;

use crate::engine::keyspace::DbKey;
use crate::insight::ranking::{Anchor, Query, Row, Window};

/// A new window is asked for when the selection comes this near the edge of the present one.
const MARGIN: usize = 200;

#[derive(Default)]
pub struct Browser {
    pub query: Query,
    pub window: Arc<Window>,
    pub selected: Option<DbKey>,
    /// Where in the window the selection is, or last was.
    pub index: usize,
    /// The filter as it is typed.
    pub filter: String,
}

impl Browser {
    /// Whether the row at `index` is the selected key's.
    pub fn shows_selection(&self) -> bool {
        self.selected
            .as_ref()
            .zip(self.window.rows.get(self.index))
            .is_some_and(|(key, row)| row.is(key))
    }

    /// Takes a new window. `selected` is the selected key's row: `Some(None)` if the key is gone,
    /// and `None` if that is not known yet.
    pub fn update(&mut self, window: Arc<Window>, selected: Option<Option<&Row>>) {
        self.window = window;
        let (rows, is_answer) = (&self.window.rows, self.window.query == self.query);
        let is_filtered_out = |row: &Row| !self.query.wants(&row.key);
        match (
            self.selected.as_ref().and_then(|key| rows.iter().position(|row| row.is(key))),
            selected,
        ) {
            (Some(index), _) => self.index = index,
            (None, _) if !is_answer => {}
            (None, _) if self.selected.is_none() => {
                self.select(if self.query.anchor == Anchor::Bottom { usize::MAX } else { 0 })
            }
            (None, Some(None)) => self.select(self.index),
            (None, Some(Some(row))) if !is_filtered_out(row) => {
                self.query.anchor = Anchor::At(row.clone())
            }
            (None, _) => {}
        }
    }

    fn select(&mut self, index: usize) {
        self.index = index.min(self.window.rows.len().saturating_sub(1));
        self.selected = self.window.rows.get(self.index).map(|row| (row.db, row.key.clone()));
    }

    pub fn step(&mut self, rows: isize) {
        self.select(self.index.saturating_add_signed(rows));
        let Window { rows, above, below, query, .. } = &*self.window;
        let is_near_edge = (*above > 0 && self.index < MARGIN)
            || (*below > 0 && self.index + MARGIN >= rows.len());
        if let Some(row) = rows.get(self.index).filter(|_| is_near_edge && *query == self.query) {
            self.query.anchor = Anchor::At(row.clone());
        }
    }

    /// `anchor` is the top or the bottom.
    pub fn jump(&mut self, anchor: Anchor) {
        match anchor {
            Anchor::Top if self.window.above == 0 => self.select(0),
            Anchor::Bottom if self.window.below == 0 => self.select(usize::MAX),
            anchor => (self.query.anchor, self.selected) = (anchor, None),
        }
    }

    /// Text with no wildcard matches anywhere in a key.
    pub fn apply_filter(&mut self) {
        let pattern = if self.filter.contains(['*', '?', '[']) {
            self.filter.clone()
        } else {
            format!("*{}*", self.filter)
        };
        self.query = Query {
            anchor: Anchor::Top,
            pattern: (!self.filter.is_empty()).then(|| pattern.into_bytes()),
        };
        self.selected = None;
    }
}
