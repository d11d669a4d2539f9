//! The Helm chart, really installed, with the binary run as its Deployment says and under its ServiceAccount.

mod certificates;
mod lifecycle;
mod observe;
mod options;
mod rendering;
mod schema;
mod switches;
mod upgrades;
