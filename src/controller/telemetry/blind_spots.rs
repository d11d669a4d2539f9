//! Reports the ways in which a nodevet that works checks less than it was told to.

use parking_lot::Mutex;
use strum::VariantNames;
use tracing::{info, warn};

use super::Metrics;
use crate::k8s::inventory::BlindSpot;

/// Those that there are now, as the log and `nodevet_blind_spots` tell them.
#[derive(Default)]
pub struct BlindSpots(Mutex<Vec<BlindSpot>>);

impl BlindSpots {
    pub fn set(&self, found: Vec<BlindSpot>, metrics: &Metrics) {
        let mut now = self.0.lock();
        let cause = <&str>::from;
        for new in found.iter().filter(|spot| !now.contains(spot)) {
            warn!(
                cause = cause(new),
                "checking less than it was told to: {new}"
            );
        }
        for gone in now.iter().filter(|spot| !found.contains(spot)) {
            info!("the blind spot {} is gone", cause(gone));
        }
        for name in BlindSpot::VARIANTS {
            let labels = [("cause", *name)];
            if found.iter().any(|spot| cause(spot) == *name) {
                metrics.blind_spots.get_or_create(&labels).set(1);
            } else {
                metrics.blind_spots.remove(&labels);
            }
        }
        *now = found;
    }

    pub fn messages(&self) -> Vec<String> {
        self.0.lock().iter().map(ToString::to_string).collect()
    }
}
