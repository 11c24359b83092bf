LINT_VERSION := 2.12.2
LINT := .cache/golangci-lint-$(LINT_VERSION)/bin/golangci-lint

.PHONY: build run test test-kills test-faults survey soak bench lint clean

build:
	CGO_ENABLED=0 go build -ldflags=-s -o bin/ ./cmd/dock ./cmd/dock-guest

run:
	@scripts/setup run
	@$(MAKE) --no-print-directory build
	@bin/dock up examples/quickstart.yaml

test:
	@scripts/setup test
	go test -race -count=1 -timeout 18m ./...

test-kills:
	@scripts/setup test
	go test -count=1 -timeout 40m ./integration -run Kills -kills 50

test-faults:
	go test -count=1 -timeout 30m ./integration/faults -calls 100000

# Rewrites docs/servers.md.
survey:
	@scripts/setup test
	go test -count=1 -timeout 30m ./integration/survey -survey

soak:
	@scripts/setup test
	go test -count=1 -v -timeout 25m -tags soak ./integration -run TestSoak -soak 15m

# To time another endpoint too: make bench BENCH='-peer URL -peer-token TOKEN'
bench: build
	@scripts/setup test
	go run ./integration/bench $(BENCH)

# With -race, lint reuses what the tests have compiled.
lint: export GOFLAGS += -race -tags=soak
lint: $(LINT)
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet ./...
	$(LINT) run ./...

$(LINT):
	@scripts/install-lint $(LINT_VERSION) $(abspath $(dir $@)/..)

clean:
	rm -rf bin .cache
