//! A verdict depends on what the cluster holds, and not on how it got there.

use jiff::Timestamp;
use nodevet::policy::{Cluster, Config, DependencyKey, Entry, Machine, Node, Verdict, View};
use proptest::{collection::vec, prelude::*};

use crate::random::{RandomCluster, machine, node, sans, world};

#[derive(Clone, Debug)]
enum Object {
    Machine(Machine),
    Node(Node),
}

impl Object {
    fn set(&self, cluster: &mut Cluster, exists: bool) -> Vec<DependencyKey> {
        match self.clone() {
            Self::Machine(machine) => {
                cluster.set_machine(machine.id.clone(), exists.then_some(machine))
            }
            Self::Node(node) => cluster.set_node(node.name.clone(), exists.then_some(node)),
        }
    }
}

fn object() -> impl Strategy<Value = Object> {
    prop_oneof![
        machine().prop_map(Object::Machine),
        node().prop_map(Object::Node)
    ]
}

fn shuffled(world: RandomCluster) -> impl Strategy<Value = (RandomCluster, Vec<Object>)> {
    let machines = world.machines.iter().cloned().map(Object::Machine);
    let objects: Vec<_> = machines
        .chain(world.nodes.iter().cloned().map(Object::Node))
        .collect();
    (Just(world), Just(objects).prop_shuffle())
}

/// The answer at each gate, and what it says that it rests on.
fn verdicts(
    cluster: &Cluster,
    config: &Config,
    node: &Node,
    sans: &[Entry],
) -> [(Verdict, Vec<DependencyKey>); 3] {
    let view = View::new(cluster, config, crate::NOW);
    [
        (view.audit(node), view.take_dependencies()),
        (view.serving(&node.name, sans), view.take_dependencies()),
        (
            view.client(&node.name, Some(Timestamp::UNIX_EPOCH)),
            view.take_dependencies(),
        ),
    ]
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn neither_order_nor_deleted_objects_change_a_verdict(
        (world, objects) in world().prop_flat_map(shuffled), gone in vec(object(), 0..4), node in node(), sans in sans(),
    ) {
        let mut other = Cluster::default();
        other.set_facts("facts".into(), world.facts.clone());
        gone.iter().for_each(|object| _ = object.set(&mut other, true));
        gone.iter().for_each(|object| _ = object.set(&mut other, false));
        objects.iter().for_each(|object| _ = object.set(&mut other, true));

        let config = world.config();
        prop_assert_eq!(verdicts(&other, &config, &node, &sans), verdicts(&world.cluster(), &config, &node, &sans));
    }

    /// Otherwise a CSR would wait, or a drift report stay, after its cause is gone.
    #[test]
    fn a_change_that_alters_a_verdict_wakes_it(
        world in world(), change in object(), exists: bool, node in node(), sans in sans(),
    ) {
let mut cluster = world.cluster();
let config = world.config();
        let before = verdicts(&cluster, &config, &node, &sans);
        let touched = change.set(&mut cluster, exists);
        for ((before, keys), (after, _)) in before.into_iter().zip(verdicts(&cluster, &config, &node, &sans)) {
            prop_assert!(before == after || touched.iter().any(|key| keys.contains(key)), "{before} -> {after}");
        }
    }
}
