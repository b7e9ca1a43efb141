//! Strings: a number in the pointer's place, bytes beside the object, or a growable SDS.

use super::{Cause, Context, Encoding};
use crate::encoding::element::{Element, Text};
use crate::encoding::sds::Sds;
use crate::heap::Block;
use crate::target::{KeyShape, Rules, Shape};

/// From this length on, a server reads an argument straight into a buffer of its own.
const LARGE_ARGUMENT: usize = 32 * 1024;

/// The one-byte tag leaves the keyspace room to pack a value that is not loaded yet.
#[derive(Clone)]
#[repr(u8)]
pub enum Str {
    Int {
        int: i64,
    },
    /// A small integer for which the server keeps one object for all keys.
    Shared {
        int: i64,
    },
    Embstr(Block),
    Raw(Sds),
}

/// The shape that a string of `len` bytes takes when it is set or loaded. `int` is its value, if
/// it spells an integer.
#[inline]
pub fn fresh_shape(len: usize, int: Option<i64>, key: KeyShape, rules: &Rules) -> Shape<'static> {
    match int {
        Some(int) if rules.target.holds_as_int(int) => Shape::Int { is_shared: rules.shares(int) },
        _ if rules.target.embeds(key, len) => Shape::Embstr { len },
        _ => Shape::Raw(rules.target.sds().exact(len as u64)),
    }
}

impl Str {
    #[inline]
    pub fn new(element: Element, key: KeyShape, rules: &Rules) -> Self {
        Self::encoded(element, element.as_int(), key, rules)
    }

    /// A string that stays text even if it spells an integer.
    pub fn from_text(bytes: &[u8], key: KeyShape, rules: &Rules) -> Self {
        Self::encoded(Element::Bytes(bytes), None, key, rules)
    }

    #[inline]
    pub fn from_argument(bytes: &[u8], key: KeyShape, rules: &Rules) -> Self {
        if bytes.len() >= LARGE_ARGUMENT {
            return Self::Raw(Sds::from_read_buffer(bytes, rules.target.sds()));
        }
        Self::new(Element::Bytes(bytes), key, rules)
    }

    #[inline]
    fn encoded(element: Element, int: Option<i64>, key: KeyShape, rules: &Rules) -> Self {
        match (fresh_shape(element.text_len(), int, key, rules), int) {
            (Shape::Int { is_shared: true }, Some(int)) => Self::Shared { int },
            (Shape::Int { .. }, Some(int)) => Self::Int { int },
            (Shape::Embstr { .. }, _) => Self::Embstr(Block::new((), &element.text())),
            _ => Self::Raw(Sds::new(&element.text(), rules.target.sds())),
        }
    }

    #[inline]
    pub fn element(&self) -> Element<'_> {
        match self {
            Self::Int { int } | Self::Shared { int } => Element::Int(*int),
            Self::Embstr(block) => Element::Bytes(block.bytes()),
            Self::Raw(sds) => Element::Bytes(sds.as_bytes()),
        }
    }

    #[inline]
    pub fn text(&self) -> Text<'_> {
        self.element().text()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.element().text_len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn shape(&self) -> Shape<'static> {
        match self {
            Self::Int { .. } => Shape::Int { is_shared: false },
            Self::Shared { .. } => Shape::Int { is_shared: true },
            Self::Embstr(block) => Shape::Embstr { len: block.bytes().len() },
            Self::Raw(sds) => Shape::Raw(sds.shape()),
        }
    }

    /// The string in the only form that can be edited in place.
    pub fn editable(&mut self, context: &mut Context) -> &mut Sds {
        self.make_raw(Cause::EditedInPlace, context)
    }

    /// Moves the string out of its object if the key, renamed or given a TTL, crowds it out.
    #[inline]
    pub fn refit(&mut self, key: KeyShape, context: &mut Context) {
        if matches!(self, Self::Embstr(block) if !context.rules.target.embeds(key, block.bytes().len()))
        {
            self.make_raw(Cause::NoRoomBesideKey, context);
        }
    }

    fn make_raw(&mut self, cause: Cause, context: &mut Context) -> &mut Sds {
        if !matches!(self, Self::Raw(_)) {
            let target = context.rules.target;
            let from = Encoding::of(&self.shape(), &target).name();
            *self = context.convert(from, Encoding::Raw.name(), cause, |_| {
                Self::Raw(Sds::new(&self.text(), target.sds()))
            });
        }
        let Self::Raw(sds) = self else { unreachable!("just converted") };
        sds
    }
}
