//! Joins the metrics of many registries. The format wants all series of a metric together, under one heading, and
//! prometheus-client repeats the heading for each sub-registry, of which none can be removed when its cluster goes.

use std::{collections::BTreeMap, fmt};

use prometheus_client::{
    encoding::text::encode_registry, metrics::gauge::ConstGauge, registry::Registry,
};

/// Each metric's series, by its heading.
#[derive(Default)]
pub struct Exposition(BTreeMap<String, String>);

impl Exposition {
    pub fn add(&mut self, registry: &Registry) -> fmt::Result {
        let mut text = String::from("\n");
        encode_registry(&mut text, registry)?;
        for metric in text.trim_end().split("\n# HELP ").skip(1) {
            let Some((at, _)) = metric.match_indices('\n').nth(1) else {
                continue;
            };
            let (heading, series) = metric.split_at(at);
            self.0.entry(heading.into()).or_default().push_str(series);
        }
        Ok(())
    }

    /// Adds one series of a gauge that exists only for this page.
    pub fn add_gauge(
        &mut self,
        (name, help): (&str, &str),
        labels: &[(&'static str, &str)],
        value: i64,
    ) -> fmt::Result {
        let labels = labels
            .iter()
            .map(|&(key, value)| (key.into(), value.to_owned().into()));
        let mut registry = Registry::with_labels(labels);
        registry.register(name, help, ConstGauge::new(value));
        self.add(&registry)
    }

    pub fn finish(self) -> String {
        let parts = self
            .0
            .iter()
            .flat_map(|(heading, series)| ["# HELP ", heading, series, "\n"]);
        Vec::from_iter(parts.chain(["# EOF\n"])).concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::telemetry::Metrics;

    #[test]
    fn a_metric_has_one_heading_for_all_clusters() {
        let mut exposition = Exposition::default();
        for cluster in ["a/one", "b/two"] {
            exposition
                .add(&Metrics::of_member(cluster.into()).registry)
                .unwrap();
        }
        let text = exposition.finish();
        let lines: Vec<_> = text
            .lines()
            .skip_while(|line| !line.contains("live_reads"))
            .skip(1)
            .take(3)
            .collect();
        let series = |cluster| format!("nodevet_live_reads_total{{cluster=\"{cluster}\"}} 0");
        assert_eq!(
            lines,
            [
                "# TYPE nodevet_live_reads counter",
                &series("a/one"),
                &series("b/two")
            ]
        );
        assert!(
            text.ends_with("\n# EOF\n")
                && !text.contains("\n\n")
                && !text.contains("nodevet_leader"),
            "{text}"
        );
    }
}
