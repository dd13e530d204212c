#!/usr/bin/env bash
# Compares each public package with its baseline in api/, or records the baselines.
# Usage: apicheck.sh APIDIFF [--record]
set -euo pipefail
cd "$(dirname "$0")/.."
apidiff=$1
module=$(go list -m)

# Without -trimpath a baseline would hold the paths of the machine that made it.
export GOFLAGS="$(go env GOFLAGS) -trimpath"

status=0
for package in stackit stackit/metrics stackit/mock fake conformance; do
	baseline=api/${package//\//-}.export
	if [[ ${2:-} == --record ]]; then
		"$apidiff" -w "$baseline" "$module/$package"
		continue
	fi
	# apidiff exits 0 whatever it finds, so its output is the verdict.
	changes=$("$apidiff" -incompatible "$baseline" "$module/$package")
	if [[ -n $changes ]]; then
		printf '%s has changed incompatibly:\n%s\n' "$package" "$changes" >&2
		status=1
	else
		echo "$package is compatible with $baseline"
	fi
done
exit $status
