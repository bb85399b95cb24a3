# "make help" lists the targets; docs/testing.md says what each proves.

GO        ?= go
ARGS      ?=

GOLANGCI_VERSION := v2.15.0
TOOLS            := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/millrace
GOLANGCI         ?= $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
MODULES          := . $(patsubst %/go.mod,%,$(wildcard ci/go.mod ci/*/go.mod))

.DEFAULT_GOAL := help
.PHONY: help run build test race lint clean

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: build ## serve one node on ./data (ARGS adds flags)
	bin/millrace serve $(ARGS)

build: ## write the static binary bin/millrace
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/millrace ./cmd/millrace

test: ## run the tests that need only Go
	$(GO) test ./...

race: ## the same under the race detector (needs a C compiler)
	CGO_ENABLED=1 $(GO) test -race ./...

lint: $(GOLANGCI) ## run golangci-lint, go vet and the go.mod check on every module
	@set -e; for module in $(MODULES); do \
		echo "lint $$module"; \
		(cd $$module && $(GOLANGCI) run --config $(CURDIR)/.golangci.yml ./... && $(GO) vet ./... && $(GO) mod tidy -diff); \
	done

clean: ## remove what was built; ./data stays
	rm -rf bin .cache

$(GOLANGCI):
	GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
