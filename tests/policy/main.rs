//! The simulator, the case tables and seeded property tests of the pure policy and the parsers. They need no cluster.

mod advice;
mod arrival;
mod binding;
mod cases;
mod config_fix;
mod crowds;
mod honest;
mod memory;
mod mutation;
mod normalising;
mod ownership;
mod random;
mod repair;
mod simulator;

use nodevet::policy::{Machine, MachineId};
use proptest::test_runner::{Config, RngAlgorithm, RngSeed};

/// Every Machine of the property tests is made at this moment.
const NOW: jiff::Timestamp = jiff::Timestamp::UNIX_EPOCH;

fn blank_machine(id: MachineId) -> Machine {
    Machine {
        id,
        uid: "".into(),
        cluster: "".into(),
        role: None,
        provider_id: None,
        node: None,
        addresses: [].into(),
        authority: None,
        created: None,
        is_deleting: false,
    }
}

/// The same cases on every run. `PROPTEST_CASES` asks for more.
fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(20),
        // The default generator is most of the run time in a debug build.
        rng_algorithm: RngAlgorithm::XorShift,
        failure_persistence: None,
        ..Config::default()
    }
}
