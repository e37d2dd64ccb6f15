.DEFAULT_GOAL := help

# Properties run on a fixed seed. RAPID_SEED=0 draws a new one; RAPID_CHECKS=10000 runs longer.
export RAPID_SEED ?= 1
# nodekit loads no Kustomize plugin, and importing Go's plugin package makes the linker keep every method.
export GOFLAGS := $(strip $(shell go env GOFLAGS) -tags=kustomize_disable_go_plugin_support)
TESTFLAGS ?=
FUZZTIME ?= 2m
MODULES := . bench hack/apicheck

.PHONY: help test tools lint generate api api-check fuzz dist install-check consumer-check

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{printf "%-16s %s\n", $$1, $$2}'

test: ## Run the tests, installing the real binaries that they need
	@hack/test.sh $(TESTFLAGS)

tools: ## Install the pinned binaries into .tools, unless they are at hand
	@hack/tools.sh test lint

lint: ## Run gofmt, go vet and golangci-lint on all code, and check go.mod
	@hack/lint.sh $(MODULES)

generate: ## Write the charts' rule tables and docs/rules.md from the Go code
	go generate ./...

api-check: ## Fail if the Go API differs from its record in api/
	go -C hack/apicheck test .
	go -C hack/apicheck run . ../..

api: ## Record compatible additions to the Go API and the command in api/
	go -C hack/apicheck run . -update ../..
	go test ./internal/cli -run '^TestRecordedInterface$$' -update

fuzz: ## Run each fuzz target for FUZZTIME
	@hack/fuzz.sh $(FUZZTIME)

dist: ## Build the release archives and charts into dist/; VERSION is stamped in
	@hack/dist.sh

install-check: dist ## Try go install, an archive and the packaged charts outside the checkout
	@hack/install-check.sh

consumer-check: ## Build importers on Cozystack's versions and on the newest
	@hack/consumer-check.sh cozystack newest

include $(wildcard hack/*.mk)
