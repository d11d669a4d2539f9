//! Black-box tests: the nodevet binary against a real etcd and kube-apiserver.

#[path = "../harness/mod.rs"]
pub mod harness;

mod checks;
mod control_plane;
