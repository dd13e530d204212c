#!/usr/bin/env bash
# Runs the suite's -real path against stackit-fake: over TCP on loopback, with
# key authentication. This is not a run on STACKIT. Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/.."

# No setting of the caller's may lead the run to another cloud or credential.
unset "${!STACKIT_@}"

work=$(mktemp -d)
pid=
stop() {
	if [[ -n $pid ]] && kill "$pid" 2>/dev/null; then wait "$pid" || true; fi
	rm -rf "$work"
}
trap stop EXIT

go build -o "$work/stackit-fake" ./fake/cmd/stackit-fake

# The server closes its output once it listens, which ends the read.
mkfifo "$work/env"
"$work/stackit-fake" -addr 127.0.0.1:0 -quiet -key-file "$work/key.json" >"$work/env" &
pid=$!
eval "$(<"$work/env")"
: "${STACKIT_IAAS_ENDPOINT:?stackit-fake did not start}"

go test ./conformance -real -read-only
go test ./conformance -real "$@"
