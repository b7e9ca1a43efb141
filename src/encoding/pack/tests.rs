use super::*;
use crate::encoding::samples;

const FORMATS: [PackFormat; 2] = [PackFormat::Listpack, PackFormat::Ziplist];

fn pack_of(format: PackFormat, elements: &[&[u8]]) -> Pack {
    Pack::from_elements(format, elements.iter().map(|bytes| Element::Bytes(bytes)))
}

#[test]
fn bytes_are_those_of_redis() {
    let elements: [&[u8]; 4] = [b"ab", b"5", b"-1", b"70000"];
    assert_eq!(
        pack_of(PackFormat::Listpack, &elements).as_bytes(),
        b"\x15\0\0\0\x04\0\x82ab\x03\x05\x01\xdf\xff\x02\xf2\x70\x11\x01\x04\xff"
    );
    assert_eq!(
        pack_of(PackFormat::Ziplist, &elements).as_bytes(),
        b"\x19\0\0\0\x13\0\0\0\x04\0\0\x02ab\x04\xf6\x02\xfe\xff\x03\xf0\x70\x11\x01\xff"
    );
}

#[test]
fn one_insert_cascades_through_a_ziplist_but_not_a_listpack() {
    let growth = FORMATS.map(|format| {
        let mut pack = pack_of(format, &[&[b'x'; 250][..]; 10]);
        let before = pack.byte_len();
        pack.insert(pack.start(), Element::Bytes(&[b'y'; 300]));
        pack.byte_len() - before
    });
    assert_eq!(growth, [304, 303 + 10 * 4]);
}

#[test]
fn random_edits_match_a_vec() {
    for (format, seed) in
        FORMATS.into_iter().flat_map(|format| (0..60).map(move |seed| (format, seed)))
    {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut pack, mut model) = (Pack::new(format), Vec::<Vec<u8>>::new());
        for _ in 0..150 {
            let near_the_link_boundary = vec![b'z'; rng.usize(246..254)];
            let value = if seed % 2 == 0 && rng.u8(..4) > 0 {
                near_the_link_boundary
            } else {
                samples::element(&mut rng)
            };
            let index = rng.usize(..=model.len());
            match rng.u8(..7) {
                0 if index < model.len() => {
                    pack.replace(pack.seek(index), Element::Bytes(&value));
                    model[index] = value;
                }
                1 => {
                    let count = rng.usize(..=(model.len() - index).min(3));
                    pack.remove(pack.seek(index), count);
                    model.drain(index..index + count);
                }
                2 => {
                    let rest = pack.split_off(index);
                    assert_eq!(Pack::validate(format, rest.as_bytes()), Ok(model.len() - index));
                    pack.append(&rest);
                }
                3 => {
                    pack.push_back(Element::Bytes(&value));
                    model.push(value);
                }
                _ => {
                    pack.insert(pack.seek(index), Element::Bytes(&value));
                    model.insert(index, value);
                }
            }
            assert_eq!(Pack::validate(format, pack.as_bytes()), Ok(model.len()), "seed {seed}");
            assert!(pack.iter().map(Element::to_vec).eq(model.iter().cloned()));
            assert!(pack.iter().rev().map(Element::to_vec).eq(model.iter().rev().cloned()));
        }
        let mut sizer = PackSizer::new(format);
        pack.iter().for_each(|element| sizer.push(element));
        assert_eq!(sizer.bytes, Pack::from_elements(format, pack.iter()).byte_len());
    }
}

#[test]
fn damaged_bytes_are_refused_or_safe_to_walk() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut refused = 0;
    for format in FORMATS.into_iter().cycle().take(4000) {
        let values: Vec<_> = (0..5).map(|_| rng.i64(..) >> rng.u32(..64)).collect();
        let mut bytes = Pack::from_elements(format, values.into_iter().map(Element::Int)).bytes;
        let at = rng.usize(..bytes.len());
        bytes[at] = rng.u8(..);
        match Pack::from_bytes(format, bytes) {
            Ok(pack) => assert_eq!((pack.iter().count(), pack.iter().rev().count()), (5, 5)),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 1000);
}
