BIN     := $(CURDIR)/.bin
MODULES := . internal/test/speccheck examples/providers

# Tools are installed by version, so that they stay out of go.mod.
LINT    := $(BIN)/golangci-lint-v2.15.0
MOCKGEN := $(BIN)/mockgen-v0.6.0
APIDIFF := $(BIN)/apidiff-v0.0.0-20261121134650-e1094eeca1b5
VULNCHECK := $(BIN)/govulncheck-v1.10.0

TESTFLAGS ?=
FUZZTIME  ?= 20s

.DEFAULT_GOAL := help
.PHONY: help test test-all soak mutate fuzz bench vet lint vulncheck generate tidy check-clean spec conformance-tcp e2e install-check apicheck apibaseline

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# The tests' heaps are so small that by default much of the time goes to collecting them.
test test-all: export GOGC ?= 400

test: ## Run the tests, with a sample of the longest sweeps; needs only Go
	go test -short $(TESTFLAGS) ./...

test-all: ## Run the tests with every sweep in full. TESTFLAGS=-race adds the race detector
	go test $(TESTFLAGS) ./...

SEEDS ?= 0-9999

soak: ## Run the simulation for the range SEEDS=from-to, by default 10,000 seeds
	go test ./internal/test/proof -run '^TestSimulation$$' -count=1 -timeout 0 -seeds $(SEEDS)

mutate: ## Show that the simulation catches each of a set of removed guards
	go test ./internal/test/mutation -v -count=1 -timeout 0 -seeds $(SEEDS)

fuzz: ## Run each fuzz target for FUZZTIME
	for package in ./stackit ./internal/wire/iaas; do for target in $$(go test $$package -list '^Fuzz' | grep '^Fuzz'); do \
		go test $$package -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) || exit; done; done

bench: ## Print the tables of requests, bytes and speed, and draw the README's chart
	@cd examples/providers/bench && go test -run Report -timeout 30m -report
	@cd internal/test/bench && go test -run Report -timeout 30m -report

vet: ## Compile and vet every module, tests too
	for module in $(MODULES); do (cd $$module && go build ./... && go vet ./...) || exit; done

lint: $(LINT) ## Lint every module, tests too
	for module in $(MODULES); do (cd $$module && $(LINT) run --config $(CURDIR)/.golangci.yml ./...) || exit; done

vulncheck: $(VULNCHECK) ## Look for known vulnerabilities; needs the Go vulnerability database
	for module in $(MODULES); do (cd $$module && $(VULNCHECK) ./...) || exit; done

mocks = $(MOCKGEN) -source stackit/roles.go -package mock -write_package_comment=false -write_command_comment=false

generate: $(MOCKGEN) ## Regenerate stackit/mock, fake/op.go, the model's options and docs/api-calls.md
	$(mocks) -destination stackit/mock/mock.go
	go run ./internal/fake/genoptions > internal/fake/sim/options.go
	go run ./internal/fake/genops > fake/op.go
	go run ./internal/test/apicalls/gen > docs/api-calls.md

tidy: ## Tidy every go.mod
	for module in $(MODULES); do (cd $$module && go mod tidy) || exit; done

check-clean: $(MOCKGEN) ## Fail if a generated file or a go.mod is out of date
	$(mocks) | diff -u stackit/mock/mock.go -
	go run ./internal/fake/genoptions | diff -u internal/fake/sim/options.go -
	go run ./internal/fake/genops | diff -u fake/op.go -
	go run ./internal/test/apicalls/gen | diff -u docs/api-calls.md -
	for module in $(MODULES); do (cd $$module && go mod tidy -diff) || exit; done

spec: ## Check the client and the fake against the OpenAPI files in STACKIT_API_SPECS
	cd internal/test/speccheck && STACKIT_API_SPECS='$(abspath $(STACKIT_API_SPECS))' go test -count=1 ./...

conformance-tcp: ## Run the suite's -real path against stackit-fake on loopback
	bash conformance/against-fake.sh

e2e: ## Run both example providers under their real controllers
	bash examples/providers/e2e.sh

install-check: ## Import the committed module from outside, by git and by zip
	bash .ci/install-check.sh

apicheck: $(APIDIFF) ## Fail on an incompatible change to a public package
	bash .ci/apicheck.sh $(APIDIFF)

apibaseline: $(APIDIFF) ## Record the public API as the baseline, at a release
	bash .ci/apicheck.sh $(APIDIFF) --record

# install builds the package $(1), at the version that ends the target's name.
install = GOBIN=$(BIN) go install $(1)@$(patsubst $(BIN)/$(notdir $(1))-%,%,$@) && mv $(BIN)/$(notdir $(1)) $@

$(LINT):
	$(call install,github.com/golangci/golangci-lint/v2/cmd/golangci-lint)
$(VULNCHECK):
	$(call install,golang.org/x/vuln/cmd/govulncheck)
$(MOCKGEN):
	$(call install,go.uber.org/mock/mockgen)
$(APIDIFF):
	$(call install,golang.org/x/exp/cmd/apidiff)
