use std::collections::{HashMap, HashSet};

use super::*;

fn key(number: u32) -> Vec<u8> {
    format!("key:{number}").into_bytes()
}

fn filled(len: u32) -> Dict<()> {
    let mut dict = Dict::new(Resizing::Classic);
    (0..len).for_each(|number| assert!(dict.insert(Hashed::new(&key(number)), ())));
    dict
}

#[test]
fn random_edits_match_a_map() {
    for (seed, resizing) in (0..20).zip([Resizing::Classic, Resizing::Eager].into_iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let (mut dict, mut model) = (Dict::new(resizing), HashMap::new());
        for round in 0..6000 {
            let name = key(rng.u32(..700));
            let hashed = Hashed::new(&name);
            let growing = round / 1500 % 2 == 0;
            if rng.u8(..100) < if growing { 80 } else { 2 } {
                assert_eq!(dict.insert(hashed, round), !model.contains_key(&name));
                model.entry(name.clone()).or_insert(round);
            } else {
                assert_eq!(dict.remove(hashed).map(Entry::into_value), model.remove(&name));
                dict.shrink_if_sparse();
            }
            assert_eq!(dict.peek(hashed).map(Entry::value), model.get(&name));
            assert_eq!(dict.len(), model.len());
        }
        let contents: HashMap<_, _> =
            dict.iter().map(|entry| (entry.key().to_vec(), *entry.value())).collect();
        assert_eq!(contents, model);
    }
}

#[test]
fn the_old_table_lasts_until_lookups_have_emptied_it() {
    let mut dict = filled(1100);
    assert_eq!((dict.rehashing().unwrap().0.slots(), dict.table().slots()), (1024, 2048));
    let cursor = dict.rehashing().unwrap().1;
    assert!(dict.peek(Hashed::new(&key(5))).is_some());
    assert_eq!(dict.rehashing().unwrap().1, cursor, "a peek is no step");
    (0..700).for_each(|number| assert!(dict.find(Hashed::new(&key(number))).is_some()));
    assert!(dict.rehashing().is_none());
}

#[test]
fn a_scan_sees_every_lasting_entry_across_growth_and_shrinking() {
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let (mut dict, mut extra) = (filled(50), 50);
        let (mut seen, mut cursor) = (HashSet::new(), 0);
        for round in 0.. {
            cursor = dict.scan(cursor, |entry| _ = seen.insert(entry.key().to_vec()));
            if cursor == 0 {
                break;
            }
            for _ in 0..rng.u32(..150) {
                if round / 20 % 2 == 0 {
                    dict.insert(Hashed::new(&key(extra)), ());
                    extra += 1;
                } else if extra > 50 {
                    extra -= 1;
                    dict.remove(Hashed::new(&key(extra)));
                    dict.shrink_if_sparse();
                }
            }
        }
        assert!((0..50).all(|number| seen.contains(&key(number))), "seed {seed}");
    }
}

#[test]
fn random_picks_are_even() {
    let (dict, mut rng) = (filled(40), Rng::with_seed(6));
    let mut picks = HashMap::<_, u32>::new();
    (0..40_000).for_each(|_| *picks.entry(dict.random(&mut rng).unwrap().key()).or_default() += 1);
    assert!(
        picks.len() == 40 && picks.values().all(|count| (750..1250).contains(count)),
        "{picks:?}"
    );
}
