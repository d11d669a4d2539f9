# The first run of each target gets etcd and Kubernetes from conda-forge into .tools, unless KUBEBUILDER_ASSETS is set.
CARGO ?= cargo

.PHONY: demo test bench e2e soak

# KEEP=1 leaves the cluster up and prints its kubeconfig.
demo:
	@$(CARGO) test --locked --test demo -- $(if $(KEEP),--keep)

test:
	$(CARGO) test --locked --no-fail-fast
	$(CARGO) test --locked --test demo

# SECTIONS="backlog memory" runs only those.
bench:
	$(CARGO) bench --locked --bench scale -- $(SECTIONS)

# PARTS=kubelet or PARTS=pod runs only that. KEEP=1 leaves the cluster and the guest up after a failure.
e2e:
	tests/supervise.sh $(CARGO) test --locked --test e2e -- $(PARTS) $(if $(KEEP),--keep)

# SEED=N repeats a run's choices. ROUNDS=N sets its length, at about a minute a round.
soak:
	tests/supervise.sh $(CARGO) test --locked --test soak -- $(if $(SEED),--seed $(SEED)) $(if $(ROUNDS),--rounds $(ROUNDS))
