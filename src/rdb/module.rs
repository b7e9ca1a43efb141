//! Values that are carried rather than understood, and the module record of our Bloom filters.
//!
//! A module value is a 64-bit ID (nine six-bit characters and a ten-bit version) and then tagged
//! items up to an end mark, so it can be skipped without its module.

use std::io::Write;

use super::error::{Result, malformed};
use super::reader::Reader;
use super::record::Record;
use super::survey::{Survey, Surveyor};
use super::write::Writer;
use crate::encoding::bloom::{Bloom, Layer};
use crate::target::{ArraySizer, Cost, Rules, Server, Shape, Target};
use crate::value::{Kind, Opaque, Value};

pub const BLOOM_TYPE_NAME: &str = "kglsbloom";
const BLOOM_VERSION: u64 = 0;
const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

const END: u64 = 0;
const SIGNED: u64 = 1;
const UNSIGNED: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
const STRING: u64 = 5;

pub(super) fn type_name(id: u64) -> [u8; 9] {
    std::array::from_fn(|index| ALPHABET[(id >> (58 - 6 * index)) as usize % 64])
}

fn bloom_id() -> u64 {
    let digit = |letter| {
        ALPHABET.iter().position(|other| *other == letter).expect("the name is in the alphabet")
            as u64
    };
    BLOOM_TYPE_NAME.bytes().fold(0, |id, letter| id << 6 | digit(letter)) << 10 | BLOOM_VERSION
}

pub(super) fn skip_items(reader: &mut Reader) -> Result<()> {
    loop {
        match reader.length()? {
            END => return Ok(()),
            SIGNED | UNSIGNED => _ = reader.length()?,
            FLOAT => _ = reader.bytes(4)?,
            DOUBLE => _ = reader.bytes(8)?,
            STRING => _ = reader.string()?,
            _ => return malformed("a module's data has an item of an unknown kind"),
        }
    }
}

pub(super) fn survey_module(surveyor: &mut Surveyor, reader: &mut Reader) -> Result<Survey> {
    let id = reader.length()?;
    if id == bloom_id() {
        let value = Value::from(read_bloom(reader)?);
        return Ok(surveyor.priced(Kind::Bloom, value.elements(), value.shape()));
    }
    skip_items(reader)?;
    Ok(Survey { module: Some(type_name(id)), ..surveyor.priced(Kind::Module, 0, Shape::Unknown) })
}

pub(super) fn survey_array(surveyor: &mut Surveyor, reader: &mut Reader) -> Result<Survey> {
    let (elements, cost) = size_array(reader, surveyor.rules.target)?;
    Ok(surveyor.priced(Kind::Array, elements, cost.as_ref().map_or(Shape::Unknown, Shape::Array)))
}

/// The element count, and the cost if the target has arrays at all.
fn size_array(reader: &mut Reader, target: Target) -> Result<(u64, Option<Cost>)> {
    const LONG_STRING: u64 = 0;
    const SHORT_STRING: u64 = 3;
    let (elements, mut sizer) = (reader.count()?, ArraySizer::new(target));
    if reader.length()? == 1 {
        reader.length()?;
    }
    for _ in 0..elements {
        let index = reader.length()?;
        let long_len = match reader.length()? {
            LONG_STRING => Some(reader.string()?.len() as u64),
            SHORT_STRING => reader.string().map(|_| None)?,
            1 | 2 => reader.int64().map(|_| None)?,
            _ => return malformed("an array element is of an unknown kind"),
        };
        sizer.push(index, long_len);
    }
    Ok((elements as u64, target.profile.has_arrays.then(|| sizer.finish())))
}

pub(super) fn load(
    reader: &mut Reader,
    record: Record,
    written_by: Server,
    rules: &Rules,
) -> Result<Value> {
    let start = reader.offset();
    let (kind, type_name, (elements, cost)) = if record == Record::Array {
        (Kind::Array, Kind::Array.name().to_owned(), size_array(reader, rules.target)?)
    } else {
        let id = reader.length()?;
        if id == bloom_id() {
            return Ok(read_bloom(reader)?.into());
        }
        skip_items(reader)?;
        (Kind::Module, type_name(id).escape_ascii().to_string(), (0, None))
    };
    let bytes = reader.copy(start..reader.offset())?;
    Ok(Value::Opaque(Box::new(Opaque {
        kind,
        type_name,
        written_by,
        record_type: record.code(),
        record: bytes,
        elements,
        cost,
    })))
}

/// The error rate, the expansion (0 for none) and the layer count; then for each layer its
/// capacity, items, number of hashes and bits.
fn read_bloom(reader: &mut Reader) -> Result<Bloom> {
    fn expect(reader: &mut Reader, tag: u64) -> Result<()> {
        if reader.length()? == tag { Ok(()) } else { malformed("a Bloom filter is damaged") }
    }
    let unsigned = |reader: &mut Reader| expect(reader, UNSIGNED).and_then(|()| reader.length());
    expect(reader, DOUBLE)?;
    let (error_rate, expansion) = (f64::from_le_bytes(reader.array()?), unsigned(reader)? as u32);
    let mut layers = Vec::new();
    for _ in 0..unsigned(reader)? {
        let (capacity, items, hashes) =
            (unsigned(reader)?, unsigned(reader)?, unsigned(reader)? as u32);
        expect(reader, STRING)?;
        layers.push(Layer { capacity, items, hashes, bits: reader.string()?.to_vec()? });
    }
    expect(reader, END)?;
    Ok(Bloom::from_layers(error_rate, Some(expansion).filter(|times| *times > 0), layers)?)
}

pub(super) fn write_bloom<W: Write>(writer: &mut Writer<W>, bloom: &Bloom) {
    let unsigned = |writer: &mut Writer<W>, numbers: &[u64]| {
        numbers.iter().flat_map(|number| [UNSIGNED, *number]).for_each(|len| writer.length(len))
    };
    writer.length(bloom_id());
    writer.length(DOUBLE);
    writer.raw(&bloom.error_rate().to_le_bytes());
    unsigned(writer, &[bloom.expansion().unwrap_or(0).into(), bloom.layers().len() as u64]);
    for layer in bloom.layers() {
        unsigned(writer, &[layer.capacity, layer.items, layer.hashes.into()]);
        writer.length(STRING);
        writer.block(&layer.bits);
    }
    writer.length(END);
}
