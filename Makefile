# The first run of a target that needs a cluster gets etcd and Kubernetes from conda-forge into .tools, unless
# KUBEBUILDER_ASSETS is set.
CARGO ?= cargo
RUN = $(CARGO) test --locked --test cluster -- --ignored --nocapture --quiet --exact

.PHONY: demo test quick mutants bench e2e soak

# KEEP=1 leaves the cluster up and prints its kubeconfig.
demo:
	@$(RUN) demo::run

test:
	$(CARGO) test --locked --no-fail-fast
	$(RUN) demo::run

# Every test that needs no cluster. The simulator plays a fifth of its histories.
quick:
	HISTORIES=$${HISTORIES:-30} $(CARGO) test --locked --lib --test policy --test cli --test structure

# Takes each guarantee's code out of the policy in turn, and expects the simulator to fail.
mutants:
	tests/mutants.sh

# SECTIONS="backlog memory" runs only those.
bench:
	$(CARGO) bench --locked --bench scale -- $(SECTIONS)

# PARTS=kubelet or PARTS=pod runs only that. KEEP=1 leaves the cluster and the guest up after a failure.
e2e:
	tests/supervise.sh $(RUN) e2e::run

# SEED=N repeats a run's choices. ROUNDS=N sets its length, at about a minute a round.
soak:
	tests/supervise.sh $(RUN) soak::run
