//! Up to a hundred or so stream entries in one listpack.
//!
//! ```text
//! head:   live | deleted | field count | field names... | 0
//! entry:  flags | ms - master | seq - master | values...                | element count
//!    or   flags | ms - master | seq - master | field count | name, value... | element count
//! ```
//!
//! An entry with the head's field names stores only its values. Deleting sets a flag; the bytes
//! go when the whole block does.

use super::StreamId;
use crate::encoding::Malformed;
use crate::encoding::element::{Element, Needle};
use crate::encoding::pack::{Elements, Offset, Pack, PackFormat};

const DELETED: i64 = 1;
const SAME_FIELDS: i64 = 2;

#[derive(Clone)]
pub struct StreamBlock {
    /// The ID that the entries' own are relative to, and the block's key in the tree.
    pub master: StreamId,
    pack: Pack,
    /// The size that the server allocated in advance, while the block is still being filled.
    pub(super) reserve: usize,
}

#[derive(Clone)]
pub struct StreamEntry<'a> {
    pub id: StreamId,
    pub is_deleted: bool,
    pub field_count: usize,
    at: Offset,
    /// The head's names, if the entry has none of its own.
    names: Option<Elements<'a>>,
    body: Elements<'a>,
}

impl<'a> StreamEntry<'a> {
    pub fn fields(&self) -> impl Iterator<Item = (Element<'a>, Element<'a>)> + use<'a> {
        let (mut names, mut body) = (self.names.clone(), self.body.clone());
        (0..self.field_count)
            .map_while(move |_| names.as_mut().unwrap_or(&mut body).next().zip(body.next()))
    }
}

fn read_int(elements: &mut Elements) -> Option<i64> {
    elements.next()?.as_int()
}

fn read_count(elements: &mut Elements) -> Option<usize> {
    read_int(elements)?.try_into().ok()
}

struct Head<'a> {
    live: usize,
    deleted: usize,
    field_count: usize,
    names: Elements<'a>,
    entries: Elements<'a>,
}

impl StreamBlock {
    pub(super) fn new(master: StreamId, pairs: &[[&[u8]; 2]], reserve: usize) -> Self {
        let mut pack = Pack::with_capacity(
            PackFormat::Listpack,
            reserve.saturating_sub(PackFormat::Listpack.empty_bytes()),
        );
        [0, 0, pairs.len() as i64]
            .into_iter()
            .for_each(|count| pack.push_back(Element::Int(count)));
        pairs.iter().for_each(|[name, _]| pack.push_back(Element::Bytes(name)));
        pack.push_back(Element::Int(0));
        Self { master, pack, reserve }
    }

    /// Checks a foreign block, after which every method can trust it.
    pub fn from_pack(master: StreamId, pack: Pack) -> Result<Self, Malformed> {
        let block = Self { master, pack, reserve: 0 };
        let check = || {
            let head = block.read_head()?;
            let (mut elements, mut counts) = (head.entries.clone(), [0, 0]);
            while elements.offset() < block.pack.end() {
                counts[usize::from(block.read_entry(&head, &mut elements)?.is_deleted)] += 1;
            }
            (counts == [head.live, head.deleted]).then_some(())
        };
        check().ok_or(Malformed("a stream node is damaged")).map(|()| block)
    }

    pub fn pack(&self) -> &Pack {
        &self.pack
    }

    fn read_head(&self) -> Option<Head<'_>> {
        let mut elements = self.pack.iter();
        let (live, deleted, field_count) =
            (read_count(&mut elements)?, read_count(&mut elements)?, read_count(&mut elements)?);
        let names = elements.clone();
        (elements.nth(field_count)? == Element::Int(0)).then_some(Head {
            live,
            deleted,
            field_count,
            names,
            entries: elements,
        })
    }

    fn head(&self) -> Head<'_> {
        self.read_head().expect("a block is checked on entry")
    }

    fn read_entry<'a>(
        &self,
        head: &Head<'a>,
        elements: &mut Elements<'a>,
    ) -> Option<StreamEntry<'a>> {
        let (at, flags) = (elements.offset(), read_int(elements)?);
        let ms = self.master.ms.wrapping_add_signed(read_int(elements)?);
        let id = StreamId { ms, seq: self.master.seq.wrapping_add_signed(read_int(elements)?) };
        let names = (flags & SAME_FIELDS != 0).then(|| head.names.clone());
        let field_count = if names.is_some() { head.field_count } else { read_count(elements)? };
        let (body, stored) = (
            elements.clone(),
            if names.is_some() { field_count } else { field_count.checked_mul(2)? },
        );
        let count = elements.nth(stored)?.as_int()?;
        let entry =
            StreamEntry { id, is_deleted: flags & DELETED != 0, field_count, at, body, names };
        (count == (stored + 3 + usize::from(entry.names.is_none())) as i64).then_some(entry)
    }

    /// Every entry, deleted ones included.
    pub fn entries(&self) -> impl Iterator<Item = StreamEntry<'_>> {
        let head = self.head();
        let mut elements = head.entries.clone();
        std::iter::from_fn(move || self.read_entry(&head, &mut elements))
    }

    /// Every entry from the last, stepping back by the element count that each ends with.
    pub fn entries_backwards(&self) -> impl Iterator<Item = StreamEntry<'_>> {
        let (head, mut end) = (self.head(), self.pack.end());
        std::iter::from_fn(move || {
            let mut behind = self.pack.between(head.entries.offset(), end);
            let count = behind.next_back()?.as_int()? as usize;
            behind.nth_back(count - 1)?;
            end = behind.back_offset();
            self.read_entry(&head, &mut self.pack.between(end, self.pack.end()))
        })
    }

    /// The numbers of live and of deleted entries.
    pub fn counts(&self) -> (usize, usize) {
        let mut elements = self.pack.iter();
        read_count(&mut elements)
            .zip(read_count(&mut elements))
            .expect("a block is checked on entry")
    }

    pub(super) fn append(&mut self, id: StreamId, pairs: &[[&[u8]; 2]]) {
        let Head { live, field_count, names, .. } = self.head();
        let same = field_count == pairs.len()
            && names.zip(pairs).all(|(name, pair)| Needle::new(pair[0]).matches(name));
        self.set_int(self.pack.start(), live as i64 + 1);
        let pack = &mut self.pack;
        let differences = [
            id.ms.wrapping_sub(self.master.ms) as i64,
            id.seq.wrapping_sub(self.master.seq) as i64,
        ];
        pack.push_back(Element::Int(if same { SAME_FIELDS } else { 0 }));
        differences.into_iter().for_each(|difference| pack.push_back(Element::Int(difference)));
        if same {
            pairs.iter().for_each(|[_, value]| pack.push_back(Element::Bytes(value)));
        } else {
            pack.push_back(Element::Int(pairs.len() as i64));
            pairs.as_flattened().iter().for_each(|text| pack.push_back(Element::Bytes(text)));
        }
        pack.push_back(Element::Int(
            if same { pairs.len() + 3 } else { 2 * pairs.len() + 4 } as i64
        ));
    }

    /// Flags the first `limit` live entries that `is_doomed` picks, and returns how many.
    pub(super) fn delete(&mut self, limit: usize, is_doomed: impl Fn(StreamId) -> bool) -> usize {
        let doomed: Vec<_> = self
            .entries()
            .filter(|entry| !entry.is_deleted && is_doomed(entry.id))
            .take(limit)
            .map(|entry| entry.at)
            .collect();
        for at in doomed.iter().rev() {
            self.set_int(*at, self.pack.get(*at).as_int().unwrap_or(0) | DELETED);
        }
        let (live, deleted) = self.counts();
        self.set_int(self.pack.start(), (live - doomed.len()) as i64);
        self.set_int(self.pack.next(self.pack.start()), (deleted + doomed.len()) as i64);
        doomed.len()
    }

    /// An edit that shortens a listpack also cuts its allocation to fit.
    fn set_int(&mut self, at: Offset, int: i64) {
        let before = self.pack.byte_len();
        self.pack.replace(at, Element::Int(int));
        if self.pack.byte_len() < before {
            self.reserve = 0;
        }
    }

    pub(super) fn close(&mut self) {
        self.reserve = 0;
        self.pack.shrink_to_fit();
    }
}
