//! What holds even in a cluster that makes no sense. The simulator covers those that do.

use jiff::Timestamp;
use nodevet::policy::{Entry, Fact, View};
use proptest::prelude::*;

use crate::honest::renewal;
use crate::random::{node_name, sans, world};

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn a_certificate_never_holds_another_nodes_name(world in world(), name in node_name(), sans in sans()) {
let cluster = world.cluster();
let config = world.config();
        let verdict = renewal(&View::new(&cluster, &config, crate::NOW), &name, &sans);
        let is_anothers = |san: &Entry| world.nodes.iter().any(|node| node.name != name && node.name.as_str() == san.text());
        prop_assert!(!verdict.is_clean() || !sans.iter().any(is_anothers), "{verdict:?}");
    }

    #[test]
    fn a_certificate_never_holds_a_reserved_address(world in world(), name in node_name(), sans in sans()) {
let cluster = world.cluster();
let config = world.config();
        let is_reserved = |san: &Entry| match san.text().as_str() {
            "10.96.0.1" => world.facts.iter().any(|fact| matches!(fact, Fact::ServiceNetwork(_))),
            "api.a.test" => world.facts.iter().any(|fact| matches!(fact, Fact::ApiEndpoint(_))),
            text => ["127.0.0.1", "localhost", "None", ""].contains(&text),
        };
        let verdict = renewal(&View::new(&cluster, &config, crate::NOW), &name, &sans);
        prop_assert!(!verdict.is_clean() || !sans.iter().any(is_reserved), "{verdict:?}");
    }

    #[test]
    fn an_identity_goes_only_to_a_new_node_on_a_free_machine(world in world(), name in node_name()) {
let cluster = world.cluster();
let config = world.config();
        let verdict = View::new(&cluster, &config, crate::NOW).client(&name, Some(Timestamp::UNIX_EPOCH));
        let is_free = |id| cluster.machine(id).is_some_and(|machine| machine.node.is_none());
        let is_sound = cluster.node(name.as_str()).is_none()
            && verdict.matched.machine().is_some()
            && verdict.matched.copies.iter().all(is_free);
        prop_assert!(!verdict.is_clean() || is_sound, "{verdict:?}");
    }
}
