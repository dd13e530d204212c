#!/usr/bin/env bash
# Compares each public package with its baseline in .ci/api/, or records the baselines.
# Usage: apicheck.sh APIDIFF [--record]
set -euo pipefail
cd "$(dirname "$0")/.."
apidiff=$1
module=$(go list -m)

# Without -trimpath a baseline would hold the paths of the machine that made it.
export GOFLAGS="$(go env GOFLAGS) -trimpath"

# apidiff exits 0 whatever it finds, so its output is the verdict.
compatible() {
	local changes
	changes=$("$apidiff" -incompatible "$1" "$module/$2") || exit
	[[ -z $changes ]] || { printf '%s has changed incompatibly:\n%s\n' "$2" "$changes" >&2 && false; }
}

status=0
for package in stackit stackit/metrics stackit/mock fake fake/faketest conformance; do
	baseline=.ci/api/${package//\//-}.export
	if [[ ${2:-} == --record ]]; then
		"$apidiff" -w "$baseline" "$module/$package"
	elif compatible "$baseline" "$package"; then
		echo "$package is compatible with $baseline"
	else
		status=1
	fi
done

# The gate must be able to fail: no package is compatible with another's baseline.
if compatible .ci/api/stackit.export stackit/metrics 2>/dev/null; then
	echo "apidiff let an incompatible change through" >&2
	status=1
fi
exit $status
