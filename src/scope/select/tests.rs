//! No selection, however garbled, panics or selects a node that is not there.

use fastrand::Rng;

use super::Selection;
use crate::data::{Data, Map};
use crate::error::Location;
use crate::project::{Kind, Node, NodeId, Package, Project};

const PIECES: &str = "+ @ , : . * ** ? [ ] [! { } / \\ - 0 2 99999999999999999999 a b shop é \0 tag: fqn: path: file: source: \
    config. config.meta. state: version: selector: exposure: test_type: .sql one two";
const KEYS: &str = "method value union intersection exclude parents parents_depth children childrens_parents tag selector";

fn pick<'a>(random: &mut Rng, words: &'a str) -> &'a str {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

fn text(random: &mut Rng) -> String {
    (0..random.usize(..5))
        .map(|_| pick(random, PIECES))
        .collect()
}

fn definition(random: &mut Rng, depth: usize) -> Data {
    match random.usize(..if depth == 0 { 3 } else { 6 }) {
        0 => Data::Int(random.i64(-1..3)),
        1 | 2 => text(random).into(),
        3 => Data::List(
            (0..random.usize(..3))
                .map(|_| definition(random, depth - 1))
                .collect(),
        ),
        _ => Map::from_iter(
            (0..random.usize(..4))
                .map(|_| (pick(random, KEYS).to_owned(), definition(random, depth - 1))),
        )
        .into(),
    }
}

#[test]
fn garbled_selections_end_in_nodes_or_an_error() {
    let model = |name: &str, parents| Node {
        unique_id: format!("model.shop.{name}").into(),
        name: name.to_owned(),
        fqn: vec!["shop".to_owned(), name.to_owned()],
        location: Location::new(format!("a/{name}.sql"), 1),
        parents,
        kind: Kind::Model(Box::default()),
        ..Node::default()
    };
    let nodes = vec![model("a", vec![]), model("b", vec![NodeId(0)])];
    let mut project = Project::new(
        vec![Package {
            name: "shop".into(),
            ..Package::default()
        }],
        nodes,
    )
    .unwrap();
    let (random, mut matched) = (&mut Rng::with_seed(1), 0);
    for round in 0..5_000 {
        let entry = |name: &str| {
            Map::from_iter([
                ("name".to_owned(), name.into()),
                ("definition".to_owned(), definition(random, 3)),
            ])
        };
        project.selectors = ["one", "two"]
            .map(entry)
            .map(|entry| (entry.into(), Location::default()))
            .into();
        let selection = match round % 2 {
            0 => Selection {
                select: vec![text(random), text(random)],
                ..Selection::default()
            },
            _ => Selection {
                selector: Some("one".to_owned()),
                ..Selection::default()
            },
        };
        if let Ok(Some(selected)) = selection.apply(&project, None) {
            assert!(matches!(selected.nodes.len(), 1 | 2), "{selection:?}");
            matched += 1;
        }
    }
    assert!(matched > 20, "only {matched} selections matched");
}
