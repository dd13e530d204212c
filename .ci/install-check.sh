#!/usr/bin/env bash
# Uses the committed module from a module outside the checkout, twice: fetched
# from a local git URL, and from a module zip.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
module=$(go list -m)
version=v0.0.1

if grep -q '^replace' go.mod; then
	echo "go.mod has a replace directive, which importers would not get" >&2
	exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A module cache of its own keeps the made-up version out of the user's, which
# serves the dependencies that it has. With -trimpath they compile only once.
go mod download
proxies=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
export GOFLAGS="$(go env GOFLAGS) -modcacherw -trimpath" GOWORK=off GONOSUMDB=$module

# consume builds, runs and tests the consumer in a new module named after $1.
consume() (
	echo "--- from $1"
	export GOMODCACHE=$work/$1-cache
	cp -r "$root/.ci/consumer" "$work/$1"
	cd "$work/$1"
	cp "$root/go.sum" .
	go mod init example.com/consumer
	go get "$module/stackit@$version" "$module/fake@$version" "$module/conformance@$version"
	go run . | grep '^stackit://'
	go test ./...

	compiled=$(go list -deps "$module/stackit")
	if grep -E 'prometheus|testify|go\.uber\.org/mock|k8s\.io' <<<"$compiled"; then
		echo "importing stackit compiles the packages above" >&2
		exit 1
	fi
)

git init --quiet --bare "$work/repository"
git -C "$work/repository" fetch --quiet --update-shallow "$root" "HEAD:refs/tags/$version"
GOPROXY=$proxies GONOPROXY=$module GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 \
	GIT_CONFIG_KEY_0="url.file://$work/repository.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
	consume git

# A module's zip leaves out the modules nested in it.
mapfile -t nested < <(git ls-files '*/go.mod' | sed 's|^|:!|; s|/go.mod$||')
served=$work/proxy/$module/@v
mkdir -p "$served"
git archive --format=zip --prefix="$module@$version/" --output="$served/$version.zip" HEAD -- . "${nested[@]}"
git show HEAD:go.mod >"$served/$version.mod"
echo "{\"Version\":\"$version\"}" >"$served/$version.info"
GOPROXY=file://$work/proxy,$proxies GONOPROXY=none consume zip
