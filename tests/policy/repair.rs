//! What `mode: repair` stores, and what `mode: enforce` lets a running node do.

use nodevet::policy::{Action, Config, Node, Repair, Route, Side, View, config::Mode};
use proptest::prelude::*;

use crate::{
    NOW,
    honest::{all_read, write},
    random::{RandomCluster, node, world},
};

fn repairing(world: &RandomCluster) -> Config {
    Config {
        mode: Mode::Repair,
        ..world.config()
    }
}

fn repair(view: &View<'_>, stored: Option<&Node>, incoming: &Node) -> Option<Repair> {
    match view
        .review_write(write(Route::Mutate, stored, incoming), &all_read())
        .action
    {
        Action::Repair(repair) => Some(repair),
        _ => None,
    }
}

/// The Node as the API server would store it.
fn repaired(view: &View<'_>, stored: Option<&Node>, incoming: &Node) -> Node {
    let Some(repair) = repair(view, stored, incoming) else {
        return incoming.clone();
    };
    let kept = repair.apply(
        stored.map_or(&[], |stored| &stored.addresses),
        &incoming.addresses,
    );
    Node {
        addresses: kept.into(),
        ..incoming.clone()
    }
}

fn is_denied(view: &View<'_>, stored: &Node, incoming: &Node) -> bool {
    view.review_write(write(Route::Validate, Some(stored), incoming), &all_read())
        .action
        == Action::Deny
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    /// The API server may call the webhook again with its own answer.
    #[test]
    fn repairing_is_idempotent(world in world(), incoming in node()) {
let cluster = world.cluster();
let config = repairing(&world);
let stored = world.stored(&incoming);
        let view = View::new(&cluster, &config, NOW);
        let once = repaired(&view, stored, &incoming);
        prop_assert_eq!(repaired(&view, stored, &once), once);
    }

    #[test]
    fn repairing_invents_nothing(world in world(), incoming in node()) {
let cluster = world.cluster();
let config = repairing(&world);
let stored = world.stored(&incoming);
        if let Some(repair) = repair(&View::new(&cluster, &config, NOW), stored, &incoming) {
            let source = if repair.side == Side::Stored { stored.unwrap() } else { &incoming };
            let mut positions = repair.keep.clone();
            positions.sort();
            positions.dedup();
            prop_assert_eq!(positions.len(), repair.keep.len());
            prop_assert!(positions.iter().all(|position| *position < source.addresses.len()));
        }
    }

    #[test]
    fn a_repaired_update_is_never_denied(world in world(), stored in node(), incoming in node()) {
let mut cluster = world.cluster();
let config = repairing(&world);
        cluster.set_node(stored.name.clone(), Some(stored.clone()));
        let view = View::new(&cluster, &config, NOW);
        let result = repaired(&view, Some(&stored), &Node { name: stored.name.clone(), ..incoming });
        prop_assert!(!is_denied(&view, &stored, &result), "{result:?}");
    }

    #[test]
    fn a_repaired_update_never_loses_its_last_ip(world in world(), stored in node(), incoming in node()) {
let cluster = world.cluster();
let config = repairing(&world);
        let incoming = Node { name: stored.name.clone(), ..incoming };
        let result = repaired(&View::new(&cluster, &config, NOW), Some(&stored), &incoming);
        prop_assert!(result == incoming || result.ips().next().is_some() || stored.ips().next().is_none());
    }

    #[test]
    fn a_stored_list_may_always_gain_the_nodes_own_name(world in world(), stored in node()) {
let cluster = world.cluster();
let config = world.config();
        let name = crate::memory::entries(&format!("Hostname={}", stored.name));
        let incoming = Node { addresses: [&stored.addresses[..], &name].concat().into(), ..stored.clone() };
        prop_assert!(!is_denied(&View::new(&cluster, &config, NOW), &stored, &incoming));
    }
}
