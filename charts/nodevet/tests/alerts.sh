#!/bin/sh
# Checks the chart's alerts as it renders them. Needs helm and promtool.
set -eu

tests=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

helm template nodevet "$tests/.." --namespace nodevet --kube-version 1.30.0 \
    --set metrics.prometheusRule.enabled=true --show-only templates/prometheusrule.yaml >"$work/rendered.yaml"
# A PrometheusRule's spec is a Prometheus rule file.
sed '1,/^spec:/d' "$work/rendered.yaml" >"$work/rules.yaml"
cp "$tests/alerts.test.yaml" "$work"

promtool check rules "$work/rules.yaml"
promtool test rules "$work/alerts.test.yaml"
