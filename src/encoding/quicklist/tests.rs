use super::*;
use crate::encoding::pack::PackFormat;
use crate::encoding::samples;

/// The sum of the stored bytes of the nodes.
#[derive(Clone, Default)]
struct Stored(usize);

impl Meter<NodeSize> for Stored {
    fn add(&mut self, node: NodeSize) {
        self.0 += node.lzf_bytes.unwrap_or(node.raw_bytes);
    }

    fn remove(&mut self, node: NodeSize) {
        self.0 -= node.lzf_bytes.unwrap_or(node.raw_bytes);
    }
}

fn list(fill: i64, compress_depth: usize) -> Quicklist<Stored> {
    let rules = NodeRules {
        format: PackFormat::Listpack,
        fill: Fill(fill),
        compress_depth,
        plain_from: 1 << 30,
        merge_saving: 7,
    };
    Quicklist::new(rules, Stored::default())
}

fn collect(list: &Quicklist<Stored>, indexes: Range<usize>, from: End) -> Vec<Vec<u8>> {
    let mut elements = Vec::new();
    list.walk(indexes, from, |element| {
        elements.push(element.to_vec());
        ControlFlow::Continue(())
    });
    elements
}

fn counts(list: &Quicklist<Stored>) -> Vec<usize> {
    list.nodes().iter().map(|node| node.size().entries).collect()
}

fn check_nodes(list: &Quicklist<Stored>) {
    let mut recount = Stored::default();
    for (index, node) in list.nodes().iter().enumerate() {
        recount.add(node.size());
        let compressible = compress_node(node.contents().as_bytes(), &mut Vec::new());
        assert_eq!(
            node.lzf().is_some(),
            compressible && list.rules().is_middle(index, list.nodes().len())
        );
        assert!(node.size().entries > 0);
    }
    assert_eq!(recount.0, list.meter().0);
}

#[test]
fn a_full_node_splits_and_its_halves_merge_with_their_neighbours() {
    let mut list = list(4, 0);
    (0..9).for_each(|number| list.push(End::Tail, &[b'a' + number]));
    assert_eq!(counts(&list), [4, 4, 1]);
    list.insert(5, End::Tail, b"x");
    assert_eq!(counts(&list), [4, 2, 4]);
    list.insert(3, End::Tail, b"y");
    assert_eq!(counts(&list), [4, 3, 4], "at an edge the neighbour takes it");
}

#[test]
fn a_negative_fill_limits_bytes_and_the_depth_keeps_the_ends_raw() {
    let mut list = list(-1, 2);
    (0..300).for_each(|_| list.push(End::Head, &[b'x'; 100]));
    assert!(list.nodes().iter().all(|node| node.size().raw_bytes <= 4096));
    let compressed: Vec<_> = list.nodes().iter().map(|node| node.lzf().is_some()).collect();
    assert_eq!(compressed, [false, false, true, true, true, true, false, false]);
}

#[test]
fn random_edits_match_a_vec() {
    for seed in 0..48 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut list = list([1, 3, 8, -1][seed as usize % 4], seed as usize % 3);
        match seed / 16 {
            0 => list.rules.format = PackFormat::Ziplist,
            1 => list.rules.plain_from = 200,
            _ => {}
        }
        let mut model: Vec<Vec<u8>> = Vec::new();
        for _ in 0..200 {
            let (value, end) = (samples::element(&mut rng), [End::Head, End::Tail][rng.usize(..2)]);
            let index = rng.usize(..model.len().max(1));
            let span = index..(index + rng.usize(..8)).min(model.len());
            match if model.is_empty() { 0 } else { rng.u8(..16) } {
                0..=6 => {
                    list.push(end, &value);
                    model.insert(if end == End::Head { 0 } else { model.len() }, value);
                }
                7..=11 => {
                    list.insert(index, end, &value);
                    model.insert(index + usize::from(end == End::Tail), value);
                }
                12 | 13 => {
                    list.replace(index, &value);
                    model[index] = value;
                }
                14 => {
                    list.remove_range(span.clone());
                    model.drain(span);
                }
                _ => {
                    let doomed = |len: usize| len % 16 == index % 16;
                    list.prune(end, |contents, places| {
                        places.extend(
                            contents
                                .slice(0..contents.entries())
                                .enumerate()
                                .filter(|pair| doomed(pair.1.text_len()))
                                .map(|pair| pair.0),
                        );
                        ControlFlow::Continue(())
                    });
                    model.retain(|element| !doomed(element.len()));
                }
            }
            check_nodes(&list);
            let span = index.min(model.len())..model.len();
            assert_eq!(collect(&list, 0..list.len(), End::Head), model, "seed {seed}");
            assert!(collect(&list, span.clone(), End::Tail).iter().eq(model[span].iter().rev()));
        }
    }
}
