//! The inside of one value. Looking changes nothing: no access time, rehash step or recompression.

use std::ops::Range;

use super::units::{self, counted};
use crate::encoding::bloom::Layer;
use crate::encoding::dict::Hashed;
use crate::encoding::element::Element;
use crate::encoding::hyperloglog;
use crate::encoding::pack::{EntryLayout, Pack};
use crate::encoding::quicklist::{Contents, Fill, NodeSize, Quicklist};
use crate::engine::keyspace::DbKey;
use crate::engine::{Keyspace, Result};
use crate::resp::word;
use crate::target::{KeyShape, Limit, NodeMeter, Rules, TableShape};
use crate::value::sorted_set::Order;
use crate::value::stream::{Group, StreamId};
use crate::value::{Hash, Kind, List, Set, SortedSet, Str, Stream, Summary, Value};

/// A value larger than this is not loaded just because it is looked at.
const MAX_UNASKED_LOAD: u64 = 32 << 20;
/// How much of an element or a string is kept for showing.
const MAX_ELEMENT_BYTES: usize = 256;
const MAX_STRING_BYTES: usize = 16 * 1024;
/// How far into an unordered value its sample reaches.
const MAX_SAMPLE: usize = 200;
const MINIMAP_CELLS: usize = 256;

/// Which part of which value to look at.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    pub key: DbKey,
    /// The quicklist node to go into.
    pub node: Option<usize>,
    /// The nodes or entries to list.
    pub items: Range<usize>,
    pub loads_any_size: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Structure {
    pub look: Look,
    pub type_name: String,
    pub summary: Summary,
    pub expires_at: Option<i64>,
    /// Short statements about the encoding and its limits.
    pub facts: Vec<String>,
    /// How many nodes or entries there are to list.
    pub total: usize,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// The value is large and still in the dump.
    NotLoaded,
    /// The first bytes of a string.
    Bytes(Vec<u8>),
    /// `minimap` has the stored share of the raw bytes for runs of nodes, head first.
    Chain { nodes: Vec<NodeSize>, tail: NodeSize, max_bytes: usize, minimap: Vec<f64> },
    /// `stride` entries make one item of the collection.
    Entries { entries: Vec<PackEntry>, stride: usize },
    /// Some elements, each with what goes with it.
    Sample(Vec<(Vec<u8>, Vec<u8>)>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct PackEntry {
    pub offset: usize,
    pub layout: EntryLayout,
    pub is_int: bool,
    pub text: Vec<u8>,
}

/// The word for one of a value's elements.
pub fn element_noun(kind: Kind) -> &'static str {
    match kind {
        Kind::String => "byte",
        Kind::Hash => "field",
        Kind::Set | Kind::SortedSet => "member",
        Kind::Stream | Kind::List => "entry",
        Kind::Bloom | Kind::Module | Kind::Array => "item",
    }
}

fn clipped(element: Element) -> Vec<u8> {
    element.text()[..element.text_len().min(MAX_ELEMENT_BYTES)].to_vec()
}

impl Structure {
    /// `None` if there is no such key.
    pub fn of(keyspace: &mut Keyspace, look: &Look) -> Result<Option<Self>> {
        let (db, key) = (look.key.0, &look.key.1[..]);
        let usage = |keyspace: &Keyspace| {
            Some(
                keyspace
                    .dbs()
                    .get(db)?
                    .keys()
                    .peek(Hashed::new(key))?
                    .value()
                    .brief(key.len(), keyspace.target())
                    .usage,
            )
        };
        let Some(usage) = usage(keyspace) else { return Ok(None) };
        keyspace.in_db(db, |keyspace| {
            if look.loads_any_size || usage <= MAX_UNASKED_LOAD {
                keyspace.load(key)?;
            }
            let record = keyspace.record(key).expect("it was just found");
            let (summary, expires_at) =
                (keyspace.summary_of(record, key.len())?, keyspace.expiry(key));
            let type_name =
                record.loaded().map_or(summary.kind.name(), Value::type_name).to_owned();
            let mut structure = Self {
                look: look.clone(),
                type_name,
                summary,
                expires_at,
                facts: Vec::new(),
                total: 0,
                body: Body::NotLoaded,
            };
            record.loaded().into_iter().for_each(|value| {
                structure.describe(value, record.key_shape(key.len()), &keyspace.context.rules)
            });
            Ok(Some(structure))
        })
    }

    fn listed(&self) -> Range<usize> {
        self.look.items.start.min(self.total)..self.look.items.end.min(self.total)
    }

    fn describe(&mut self, value: &Value, key: KeyShape, rules: &Rules) {
        let of_limit = |count: u64, limit: Limit| {
            format!(
                "{count} of {} allowed by {}",
                limit.value(&rules.limits),
                limit.name(rules.profile())
            )
        };
        if let Some(pack) = value.pack() {
            let longest = |stride| {
                pack.iter().step_by(stride).map(Element::text_len).max().unwrap_or(0) as u64
            };
            let limits = match value {
                Value::Hash(_) => Some((Limit::HashEntries, Limit::HashValue, longest(1))),
                Value::Set(_) => Some((Limit::SetEntries, Limit::SetValue, longest(1))),
                Value::SortedSet(_) => Some((Limit::ZsetEntries, Limit::ZsetValue, longest(2))),
                _ => None,
            };
            self.facts = match limits {
                Some((entries, length, longest)) => vec![
                    of_limit(value.elements(), entries),
                    format!("longest: {}", of_limit(longest, length)),
                ],
                None => vec![format!(
                    "{} · becomes a quicklist past {}",
                    units::bytes(pack.byte_len() as u64),
                    fill_text(rules.limits.list_fill)
                )],
            };
            return self.entries(pack, pack.len() / value.elements().max(1) as usize);
        }
        match value {
            Value::String(string) => self.string(string, key, rules),
            Value::List(list) if let List::Quick(list) = &**list => self.quicklist(list),
            Value::Set(set) => {
                self.facts = match &**set {
                    Set::Table(table) => table_facts(table.table_shape(), table.is_modelled()),
                    Set::Ints(ints) => vec![
                        format!("sorted {}-bit integers", 8 * ints.width()),
                        of_limit(value.elements(), Limit::IntsetEntries),
                    ],
                    Set::Packed(_) => Vec::new(),
                };
                self.sample(set.iter().map(|member| (clipped(member), Vec::new())));
            }
            Value::Hash(hash) if let Hash::Table(table) = &**hash => {
                self.facts = table_facts(table.fields.table_shape(), table.fields.is_modelled());
                self.sample(hash.iter().map(|field| (clipped(field.name), clipped(field.value))));
            }
            Value::SortedSet(set) if let SortedSet::Skiplist(ranked) = &**set => {
                self.facts = table_facts(ranked.scores.table_shape(), ranked.scores.is_modelled());
                self.facts.insert(
                    0,
                    format!(
                        "skiplist of {}, paired with a table of scores",
                        counted(ranked.list.levels() as u64, "level")
                    ),
                );
                self.sample(ranked.list.iter().map(|node| {
                    (
                        clipped(Element::Bytes(node.member())),
                        format!("{} · height {}", node.score(), node.height()).into_bytes(),
                    )
                }));
            }
            Value::Stream(stream) => self.stream(stream),
            Value::Bloom(bloom) => {
                self.facts = vec![
                    "keyglass's own layout: a server's Bloom module takes a different size".into(),
                    format!(
                        "error rate {} · capacity {}",
                        bloom.error_rate(),
                        units::grouped(bloom.capacity())
                    ),
                ];
                let describe = |layer: &Layer| {
                    format!(
                        "{} of {} · {}",
                        layer.items,
                        counted(layer.capacity, "item"),
                        units::bytes(layer.bits.len() as u64)
                    )
                };
                self.sample(bloom.layers().iter().enumerate().map(|(index, layer)| {
                    (format!("layer {index}").into_bytes(), describe(layer).into_bytes())
                }));
            }
            _ => {
                self.facts = vec!["carried unchanged: no command here reads it".into()];
                self.sample(std::iter::empty());
            }
        }
    }

    fn sample(&mut self, elements: impl Iterator<Item = (Vec<u8>, Vec<u8>)>) {
        let all: Vec<_> = elements.take(MAX_SAMPLE).collect();
        self.total = all.len();
        self.body = Body::Sample(all[self.listed()].to_vec());
    }

    fn entries(&mut self, pack: &Pack, stride: usize) {
        self.total = pack.len();
        let mut offset = pack.seek(self.listed().start);
        let entry = |_| {
            let (element, layout) = pack.entry(offset);
            offset += layout.total();
            PackEntry {
                offset: offset - layout.total(),
                layout,
                is_int: matches!(element, Element::Int(_)),
                text: clipped(element),
            }
        };
        self.body = Body::Entries { entries: self.listed().map(entry).collect(), stride };
    }

    fn string(&mut self, string: &Str, key: KeyShape, rules: &Rules) {
        self.facts.push(match string {
            Str::Shared { .. } => {
                "a small integer: one object is shared by every key that has it".into()
            }
            Str::Int { .. } => "an integer, kept where the object's pointer would be".into(),
            Str::Embstr(_) => format!(
                "in one block with its object · {} of {} bytes allowed",
                string.len(),
                rules.target.embstr_limit(key).unwrap_or(0)
            ),
            Str::Raw(sds) => format!(
                "{} · len {} · alloc {}",
                sds.shape().header.name(),
                units::grouped(sds.shape().len),
                units::grouped(sds.shape().capacity)
            ),
        });
        let text = string.text();
        if let Some(Ok(registers)) =
            hyperloglog::is_valid(&text).then(|| hyperloglog::registers(&text))
        {
            let form = if hyperloglog::is_sparse(&text) { "sparse" } else { "dense" };
            self.facts.push(format!(
                "a {form} HyperLogLog of about {}",
                counted(hyperloglog::estimate(&registers), "element")
            ));
        }
        self.body = Body::Bytes(text[..text.len().min(MAX_STRING_BYTES)].to_vec());
    }

    fn quicklist(&mut self, list: &Quicklist<NodeMeter>) {
        let (nodes, rules) = (list.nodes(), list.rules());
        if let Some((index, node)) =
            self.look.node.and_then(|index| Some((index, nodes.get(index)?)))
        {
            let size = node.size();
            let stored = size.lzf_bytes.map_or("raw".into(), |bytes| {
                format!("stored as {} of LZF", units::bytes(bytes as u64))
            });
            self.facts = vec![format!(
                "node {index} of {} · {} · {stored}",
                units::grouped(nodes.len() as u64),
                units::bytes(size.raw_bytes as u64)
            )];
            return match &*node.contents() {
                Contents::Packed(pack) => self.entries(pack, 1),
                Contents::Plain(bytes) => {
                    self.body = Body::Bytes(bytes[..bytes.len().min(MAX_STRING_BYTES)].to_vec())
                }
            };
        }
        let mut runs = vec![(0, 0); nodes.len().min(MINIMAP_CELLS)];
        for (index, size) in nodes.iter().map(|node| node.size()).enumerate() {
            let run = &mut runs[index * nodes.len().min(MINIMAP_CELLS) / nodes.len()];
            *run = (
                run.0 + size.lzf_bytes.unwrap_or(size.raw_bytes) as u64,
                run.1 + size.raw_bytes as u64,
            );
        }
        let (stored, raw) = runs.iter().fold((0, 0), |sum, run| (sum.0 + run.0, sum.1 + run.1));
        let compression = match rules.compress_depth {
            0 => "not compressed: list-compress-depth is 0".into(),
            depth => format!(
                "compress depth {depth} · {} stored as {} · saves {}",
                units::bytes(raw),
                units::bytes(stored),
                units::percent(raw - stored, raw)
            ),
        };
        self.facts = vec![
            format!(
                "{} of up to {} (fill {})",
                counted(nodes.len() as u64, "node"),
                fill_text(rules.fill),
                rules.fill.0
            ),
            compression,
        ];
        self.total = nodes.len();
        let minimap =
            runs.iter().map(|(stored, raw)| *stored as f64 / (*raw).max(1) as f64).collect();
        self.body = Body::Chain {
            nodes: nodes.range(self.listed()).map(|node| node.size()).collect(),
            tail: nodes[nodes.len() - 1].size(),
            max_bytes: rules.fill.max_bytes(),
            minimap,
        };
    }

    fn stream(&mut self, stream: &Stream) {
        self.facts = vec![format!(
            "{} in a radix tree · last ID {}",
            counted(stream.blocks().len() as u64, "listpack"),
            stream.marks.last_id
        )];
        let group_fact = |group: &Group| {
            format!(
                "group {}: {}, {} pending",
                word(&group.name),
                counted(group.consumers.len() as u64, "consumer"),
                units::grouped(group.pending.len() as u64)
            )
        };
        self.facts.extend(stream.groups().take(3).map(group_fact));
        self.sample(stream.range(StreamId::MIN..=StreamId::MAX, Order::Ascending).map(|entry| {
            let fields: Vec<_> = entry
                .fields()
                .take(8)
                .map(|(name, value)| [clipped(name), clipped(value)].join(&b'='))
                .collect();
            (entry.id.to_string().into_bytes(), fields.join(&b' '))
        }));
    }
}

fn fill_text(fill: Fill) -> String {
    fill.max_entries()
        .map_or(units::bytes(fill.max_bytes() as u64), |entries| counted(entries as u64, "entry"))
}

fn table_facts(table: TableShape, is_modelled: bool) -> Vec<String> {
    let (noun, note) = if is_modelled { ("bucket", " (modelled)") } else { ("slot", "") };
    let rehash = match table.old_slots {
        0 => "not rehashing".into(),
        old => format!(
            "rehashing: {} still in the old table of {}",
            counted(table.old_len as u64, "entry"),
            counted(old as u64, noun)
        ),
    };
    vec![
        format!(
            "{}{note} · load {:.2}",
            counted(table.slots as u64, noun),
            table.len as f64 / table.slots.max(1) as f64
        ),
        rehash,
    ]
}
