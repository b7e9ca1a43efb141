//! One node of a quicklist: a pack or a single large element, raw or compressed.

use std::borrow::Cow;

use crate::encoding::element::Element;
use crate::encoding::lzf;
use crate::encoding::pack::{Pack, PackFormat};

/// Under this size the LZF header costs more than compression is likely to save.
const MIN_COMPRESSIBLE: usize = 48;
/// Compression is kept only if it saves more than its own header.
const MIN_SAVING: usize = 8;

/// What a node's price depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeSize {
    pub entries: usize,
    pub raw_bytes: usize,
    pub lzf_bytes: Option<usize>,
    pub is_plain: bool,
}

#[derive(Clone, Debug)]
pub enum Contents {
    Packed(Pack),
    /// One element too large to be worth a pack around it.
    Plain(Vec<u8>),
}

impl Contents {
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Packed(pack) => pack.as_bytes(),
            Self::Plain(bytes) => bytes,
        }
    }

    pub fn entries(&self) -> usize {
        if let Self::Packed(pack) = self { pack.len() } else { 1 }
    }

    pub fn slice(
        &self,
        indexes: std::ops::Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Element<'_>> {
        let (packed, plain) = match self {
            Self::Packed(pack) => (Some(pack.slice(indexes)), None),
            Self::Plain(bytes) => (None, Some(Element::Bytes(bytes))),
        };
        packed.into_iter().flatten().chain(plain)
    }
}

/// Compresses a node's bytes into `output`, and returns whether that is worth keeping.
pub fn compress_node(raw: &[u8], output: &mut Vec<u8>) -> bool {
    raw.len() >= MIN_COMPRESSIBLE
        && lzf::compress(raw, raw.len(), output)
        && output.len() + MIN_SAVING < raw.len()
}

#[derive(Clone, Debug)]
pub enum Node {
    Raw(Contents),
    /// `format` is `None` for a plain node.
    Compressed {
        lzf: Box<[u8]>,
        raw_bytes: usize,
        entries: u32,
        format: Option<PackFormat>,
    },
}

impl Node {
    #[inline]
    pub fn size(&self) -> NodeSize {
        match self {
            Self::Raw(Contents::Packed(pack)) => NodeSize {
                entries: pack.len(),
                raw_bytes: pack.byte_len(),
                lzf_bytes: None,
                is_plain: false,
            },
            Self::Raw(Contents::Plain(bytes)) => {
                NodeSize { entries: 1, raw_bytes: bytes.len(), lzf_bytes: None, is_plain: true }
            }
            Self::Compressed { lzf, raw_bytes, entries, format } => NodeSize {
                entries: *entries as usize,
                raw_bytes: *raw_bytes,
                lzf_bytes: Some(lzf.len()),
                is_plain: format.is_none(),
            },
        }
    }

    pub fn lzf(&self) -> Option<&[u8]> {
        match self {
            Self::Raw(_) => None,
            Self::Compressed { lzf, .. } => Some(lzf),
        }
    }

    /// A compressed node is unpacked into a copy, so reading changes nothing.
    pub fn contents(&self) -> Cow<'_, Contents> {
        match self {
            Self::Raw(contents) => Cow::Borrowed(contents),
            Self::Compressed { lzf, raw_bytes, entries, format } => {
                let mut bytes = vec![0; *raw_bytes];
                lzf::decompress(lzf, &mut bytes).expect("we compressed it");
                Cow::Owned(match format {
                    Some(format) => {
                        Contents::Packed(Pack::from_own_bytes(*format, bytes, *entries as usize))
                    }
                    None => Contents::Plain(bytes),
                })
            }
        }
    }

    #[inline]
    pub(super) fn decompress(&mut self) -> &mut Contents {
        if self.lzf().is_some() {
            *self = Self::Raw(self.contents().into_owned());
        }
        let Self::Raw(contents) = self else { unreachable!("just decompressed") };
        contents
    }

    pub(super) fn compress(&mut self) {
        let Self::Raw(contents) = self else { return };
        let mut lzf = Vec::with_capacity(contents.as_bytes().len());
        if compress_node(contents.as_bytes(), &mut lzf) {
            let format =
                if let Contents::Packed(pack) = contents { Some(pack.format()) } else { None };
            let size = self.size();
            *self = Self::Compressed {
                lzf: lzf[..].into(),
                raw_bytes: size.raw_bytes,
                entries: size.entries as u32,
                format,
            };
        }
    }
}
