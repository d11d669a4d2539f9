//! What is promised about which host a node is.

use nodevet::{
    config_file,
    policy::{Entry, Machine, MachineId, Node, View},
};
use proptest::{option, prelude::*, sample::subsequence};

use crate::honest::{
    HOSTS, HonestCluster, Object, addresses, cluster_of, foreigners, honest_cluster, leftovers,
    machine, name, node, renewal, sans, verdicts,
};

fn everything(ours: &HonestCluster, stale: &[Machine], foreign: &[Object]) -> Vec<Object> {
    let stale = stale.iter().map(|machine| ours.in_own_cluster(machine));
    ours.objects()
        .into_iter()
        .chain(stale)
        .chain(foreign.iter().cloned())
        .collect()
}

fn shuffled() -> impl Strategy<Value = (HonestCluster, Vec<Object>, Vec<Object>)> {
    (honest_cluster(), leftovers(), foreigners()).prop_flat_map(|(ours, stale, foreign)| {
        let objects = everything(&ours, &stale, &foreign);
        (
            Just(ours),
            Just(objects.clone()),
            Just(objects).prop_shuffle(),
        )
    })
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn a_lying_kubelet_gets_no_certificate_for_a_running_neighbour(
        mut ours in honest_cluster(), stale in leftovers(), foreign in foreigners(), liar in 0..HOSTS,
        (stored, copied) in (addresses(), addresses()), id in option::of("p[0-4]|gone[0-2]"), asked in addresses(),
    ) {
        let (honest, own) = ours.hosts[liar].clone();
        let lying = Node { provider_id: id.map(Into::into), ..node(honest.name.as_str(), &stored) };
        let listed = machine("", &[copied, asked.clone()].concat()).addresses;
        ours.hosts[liar] = (lying, Machine { addresses: listed, ..own });
let cluster = cluster_of(&everything(&ours, &stale, &foreign));
let config = config_file::parse(&ours.yaml)?;

let view = View::new(&cluster, &config, crate::NOW);
let sans = sans(&asked);
        let neighbours = ours.hosts.iter().map(|(node, _)| node).filter(|node| node.name != honest.name);
        let theirs: Vec<_> = neighbours.flat_map(|node| [node.name.to_string(), node.addresses[0].text()]).collect();
        let verdict = renewal(&view, &honest.name, &sans);
        prop_assert!(!verdict.is_clean() || !asked.iter().any(|san| theirs.contains(san)), "{verdict:?}");
    }

    #[test]
    fn another_clusters_machines_change_no_verdict(
        ours in honest_cluster(), stale in leftovers(), foreign in foreigners(),
        asker in name(), stored in addresses(), asked in addresses(),
    ) {
        let config = config_file::parse(&ours.yaml)?;
        let [alone, among] = [&[][..], &foreign].map(|foreign| cluster_of(&everything(&ours, &stale, foreign)));
        for node in ours.hosts.iter().map(|(node, _)| node).chain([&node(&asker, &stored)]) {
            let judge = |cluster| verdicts(&View::new(cluster, &config, crate::NOW), node, &sans(&asked));
            prop_assert_eq!(judge(&among), judge(&alone));
        }
    }

    #[test]
    fn an_honest_node_is_never_refused_whatever_is_left_behind(
        ours in honest_cluster(), mut stale in leftovers(), foreign in foreigners(),
        doubled in subsequence(Vec::from_iter(0..HOSTS), 0..3),
    ) {
        stale.extend(doubled.into_iter().map(|index| {
            let original = ours.hosts[index].1.clone();
            Machine { id: MachineId { name: format!("restored{index}").into(), ..original.id.clone() }, ..original }
        }));
let cluster = cluster_of(&everything(&ours, &stale, &foreign));
let config = config_file::parse(&ours.yaml)?;
        for (node, _) in &ours.hosts {
            let own = sans(&Vec::from_iter(node.addresses.iter().map(Entry::text)));
            let [audit, create, serving, _] = verdicts(&View::new(&cluster, &config, crate::NOW), node, &own);
            prop_assert!(audit.is_clean() && create.is_clean() && serving.is_clean(), "{audit}\n{create}\n{serving}");
        }
    }

    #[test]
    fn the_order_of_arrival_changes_nothing(
        (ours, objects, shuffled) in shuffled(), gone in foreigners(), asker in name(), asked in addresses(),
    ) {
        let mut other = cluster_of(&gone);
        // Everything comes, goes and comes again, so that every count must also come down.
        shuffled.iter().for_each(|object| _ = object.set(&mut other, true));
        gone.iter().chain(&objects).for_each(|object| _ = object.set(&mut other, false));
        shuffled.iter().for_each(|object| _ = object.set(&mut other, true));

let cluster = cluster_of(&objects);
let config = config_file::parse(&ours.yaml)?;
        for node in ours.hosts.iter().map(|(node, _)| node).chain([&node(&asker, &asked)]) {
            let judge = |cluster| verdicts(&View::new(cluster, &config, crate::NOW), node, &sans(&asked));
            prop_assert_eq!(judge(&other), judge(&cluster));
        }
    }

    /// A Node that comes or goes can decide which cluster is ours.
    #[test]
    fn a_change_of_cluster_wakes_every_verdict_that_it_alters(
        (ours, objects, shuffled) in shuffled(), host in 0..HOSTS,
    ) {
let mut cluster = cluster_of(&objects);
let config = config_file::parse(&ours.yaml)?;
        let node = &ours.hosts[host].0;
        for object in &shuffled {
            let view = View::new(&cluster, &config, crate::NOW);
let before = verdicts(&view, node, &node.addresses);
let keys = view.take_dependencies();
            let touched = object.set(&mut cluster, false);
            let after = verdicts(&View::new(&cluster, &config, crate::NOW), node, &node.addresses);
            prop_assert!(before == after || touched.iter().any(|key| keys.contains(key)), "{object:?}");
        }
    }
}
