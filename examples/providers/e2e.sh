#!/usr/bin/env bash
# Runs this module's tests, with a real kube-apiserver and etcd on loopback.
# KUBEBUILDER_ASSETS may name a directory that holds both; otherwise they are
# installed into the repository's .bin. Arguments go to `go test`, which then runs
# only the package e2e, as the others lack its flags.
set -euo pipefail

kubernetes=1.34
setup_envtest=sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3

here=$(cd "$(dirname "$0")" && pwd)
bin=$(cd "$here/../.." && pwd)/.bin

has_binaries() { [[ -x $1/kube-apiserver && -x $1/etcd ]]; }

if [[ -z ${KUBEBUILDER_ASSETS:-} ]]; then
	prefix=$bin/kubernetes-$kubernetes
	if has_binaries "$prefix/bin"; then
		KUBEBUILDER_ASSETS=$prefix/bin
	elif command -v micromamba >/dev/null; then
		micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
			"kubernetes-server=$kubernetes" etcd
		KUBEBUILDER_ASSETS=$prefix/bin
	else
		KUBEBUILDER_ASSETS=$(go run "$setup_envtest" use "$kubernetes.x" --bin-dir "$bin/envtest" --print path)
	fi
fi
if ! has_binaries "$KUBEBUILDER_ASSETS"; then
	echo "e2e.sh: $KUBEBUILDER_ASSETS does not hold both kube-apiserver and etcd" >&2
	exit 1
fi
KUBEBUILDER_ASSETS=$(cd "$KUBEBUILDER_ASSETS" && pwd)
export KUBEBUILDER_ASSETS

cd "$here"
if (($# == 0)); then
	# Ginkgo refuses -parallel, so the other packages run apart.
	go list ./... | grep -v '/e2e$' | xargs go test -count=1
fi
# The scenarios mostly wait for MCM's fixed pauses, so all of them run at once.
exec go test -count=1 -parallel 16 -timeout 15m ./e2e "$@"
