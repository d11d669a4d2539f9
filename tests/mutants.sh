#!/usr/bin/env bash
# Shows that the simulator has teeth: it takes each guarantee's code out of a copy of the policy, and expects a failure.
#
# All mutants are compiled into one binary, in which $MUTANT picks one.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo fetch --locked --quiet
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
copy=$CARGO_TARGET_DIR/mutants
rm -rf "$copy"
mkdir -p "$copy"
cp -R Cargo.toml Cargo.lock benches docs examples src tests "$copy"
cd "$copy"
# Another version keeps its build apart from the real one, and shares the dependencies'.
sed -i.bak 's/^version = .*/version = "0.0.0"/' Cargo.toml
echo 'fn is_off(name: &str) -> bool { std::env::var("MUTANT").is_ok_and(|it| it == name) }' >>src/lib.rs

mutants=()
# NAME FILE CODE PREFIX: puts PREFIX in front of CODE. In PREFIX, OFF is true for this mutant.
mutate() {
    local file=src/policy/$2 text
    text=$(<"$file")
    if [[ $text != *"$3"* ]]; then
        echo "$0: $file no longer has: $3" >&2
        exit 1
    fi
    printf '%s\n' "${text%%"$3"*}${4//OFF/crate::is_off(\"$1\")} $3${text#*"$3"}" >"$file"
    [[ " ${mutants[*]-} " == *" $1 "* ]] || mutants+=("$1")
}

# Safety
mutate anothers-name rules/ownership.rs 'self.blocks_name(claim' '!OFF &&'
mutate anothers-primary-ip rules/ownership.rs 'rival.position.is_primary() && rival.claim' '!OFF &&'
mutate rebooting-host claims/rivals.rs 'node.trusted.contains(address)' 'OFF ||'
mutate api-server-ip rules/forbidden.rs 'node.view.facts().api_server_ips' '!OFF &&'
mutate service-network rules/forbidden.rs 'let discovered =' 'if OFF { return Ok(()); }'
mutate excluded-network rules/forbidden.rs 'is_stored {' 'OFF ||'
mutate joining-machine claims/source.rs 'is_joining {' '!OFF &&'
mutate one-identity gates/client.rs 'identity.node != *node.name' '!OFF &&'
mutate identity-outlives-csr matching/identity.rs 'host.node() == Some(&identity.node)' 'OFF ||'
mutate stale-label claims/matched_node.rs 'entries.iter().any(|entry| entry.is_refresh_of' '!OFF &&'
mutate stale-label gates/label.rs '!is_revived' 'OFF ||'
mutate join-guard gates/join.rs 'is_running =>' '!OFF &&'
# Liveness
mutate move-breaks-a-tie rules/ownership.rs 'change == Change::Moves' '!OFF &&'
mutate gone-host rules/ownership.rs 'rival.state == HostState::Gone {' '!OFF &&'
mutate stale-machine claims/source.rs 'node.node.is_ready && source != Source::Machine' '!OFF &&'
mutate empty-machine claims/matched_node.rs 'host.has_ips() || candidates' 'OFF ||'
mutate refresh-entry gates/label.rs 'write.is_by_trusted_user(config) || stays_valid' 'OFF ||'

simulate() {
    MUTANT=$1 cargo test --offline --quiet --test policy -- simulator --skip as_suggested >"$1.log" 2>&1
}

simulate none || {
    cat none.log
    exit 1
}
survivors=0
for mutant in "${mutants[@]}"; do
    if ! simulate "$mutant" && grep -q '^with SEED=' "$mutant.log"; then
        echo "$mutant: caught on $(grep -c '^with SEED=' "$mutant.log") platforms"
    else
        echo "$mutant: NOT CAUGHT, see $copy/$mutant.log"
        survivors=$((survivors + 1))
    fi
done
exit $((survivors > 0))
