#!/usr/bin/env bash
# Prints the folder that holds STACKIT's OpenAPI files, which are not part of this repository.
# That is STACKIT_API_SPECS, or a copy beside the checkout, or else one that it fetches into .bin.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=https://github.com/stackitcloud/stackit-api-specifications
commit=b7d1b614138d667d378a5fd45e2a91539a7fb02e
fetched=$PWD/.bin/specs-$commit

if [[ -n ${STACKIT_API_SPECS:-} ]]; then
	echo "$STACKIT_API_SPECS"
elif [[ -d ../shared/specs/services ]]; then
	echo "$PWD/../shared/specs"
else
	if [[ ! -d $fetched/services ]]; then
		git init --quiet "$fetched"
		GIT_TERMINAL_PROMPT=0 git -C "$fetched" fetch --quiet --depth 1 "$repository" "$commit"
		git -C "$fetched" checkout --quiet FETCH_HEAD
	fi
	echo "$fetched"
fi
