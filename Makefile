# "make help" lists the targets; docs/testing.md says what each proves.

ARGS       ?=
BASE       ?=
CLIENTS    ?= franz-go,java,librdkafka
CUTS       ?= 20
DURATION   ?=
FUZZTIME   ?= 5m
RACE       ?= ./...
SEED       ?= 0
SEEDS      ?= 8

GOLANGCI_VERSION := v2.15.0
TOOLS            := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/millrace
GOLANGCI         ?= $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
MODULES          := . ci

# The tests in ci/ run bin/millrace, which Go's test cache does not watch.
CI_TEST := go test -C ci -count=1
# In a namespace of their own, mounts end with the test however it ends.
CI_TEST_MOUNTING := $(CI_TEST) -v -exec 'unshare --mount'

COMMIT ?= $$(git describe --always --dirty=+ 2>/dev/null || echo unknown)
SUITE   = bin/suite --commit "$(COMMIT)"

.DEFAULT_GOAL := help
.PHONY: help run build test race lint sim sim-cluster sim-bugs fuzz compat compat-full compat-tools differential stress failover powercut chaos producers trace bench bench-groups bench-cluster bench-transactions bench-tenants bench-quick suite root clean

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: build ## serve one node on ./data (ARGS adds flags)
	bin/millrace serve $(ARGS)

.PHONY: cluster
cluster: build ## serve three local nodes on ./data-cluster (ARGS adds flags)
	@exec tools/local-cluster.sh bin/millrace data-cluster $(ARGS)

build: ## write the static binary bin/millrace
	CGO_ENABLED=0 go build -trimpath -o bin/millrace ./cmd/millrace

test: ## run the tests that need only Go
	go test ./...

race: ## run them under the race detector, but for the two large ones that use only one thread (RACE picks packages)
	@ci/need.sh gcc
	CGO_ENABLED=1 go test -race $$(go list $(RACE) | grep -vx -e millrace/tools/sim -e millrace/coordinator/controller)

lint: $(GOLANGCI) ## run golangci-lint, go vet and the go.mod check on every module
	@for module in $(MODULES); do \
		echo "lint $$module"; \
		(cd $$module && $(GOLANGCI) run --config $(CURDIR)/.golangci.yml ./... && go vet ./... && go mod tidy -diff) || exit; \
	done

sim: ## run the simulator on many seeds, on every processor (SIM_SEEDS=1000; SIM_TESTS picks tests)
	tools/sim/each.sh $(or $(SIM_SEEDS),1000)

sim-cluster: ## run whole clusters through random faults, on every processor (SIM_SEEDS=10000)
	tools/sim/spread.sh $(or $(SIM_SEEDS),10000) TestClusterLosesNothingInAStorm
	tools/sim/spread.sh $$((($(or $(SIM_SEEDS),10000) + 5) / 6)) TestTransactionsStayWholeInAStorm
	tools/sim/spread.sh $$((($(or $(SIM_SEEDS),10000) + 9) / 10)) TestMovesAndDeadDisksLoseNothingInAStorm
	tools/sim/spread.sh $(or $(SIM_SEEDS),10000) TestARottedLastCommitIsLostOnlyWithoutItsHolders

sim-bugs: ## plant bugs one at a time, and show that the tests catch each
	SIM_BUGS=1 go test -count=1 -timeout 0 -v ./tools/planted

fuzz: ## run every fuzz target in turn (FUZZTIME=5m each)
	ci/fuzz.sh $(FUZZTIME)

compat: build compat-tools ## test records, groups and compaction with franz-go, sarama, kcat, Java and Kafka's tools
	$(CI_TEST) -parallel 6 ./compat

compat-full: build compat-tools ## the same on 100 MB; add the Python and Node.js clients, franz-go's own tests and the ecosystem
	@ci/need.sh python3 node npm
	@ci/compat/install.sh >/dev/null
	$(CI_TEST) -parallel 6 -timeout 30m ./compat -full -megabytes 100
	@$(MAKE) --no-print-directory ecosystem

.PHONY: ecosystem
ecosystem: build compat-tools ## run Kafka Streams, Connect and others against three nodes (PROGRAMS=streams picks one)
	@ci/need.sh python3 node npm
	@ci/compat/install.sh >/dev/null
	@$(if $(filter rsyslog,$(or $(PROGRAMS),rsyslog)),ci/ecosystem/rsyslog/install.sh >/dev/null)
	$(CI_TEST) -p 1 -timeout 30m $(addprefix ./ecosystem/,$(or $(PROGRAMS),...)) $(ARGS)

differential: build ## compare answers to seeded requests with Apache Kafka's (SEEDS=8)
	@ci/need.sh javac mvn
	@ci/kafka/classpath.sh >/dev/null
	$(CI_TEST) -timeout 0 ./differential -seeds $(SEEDS) $(ARGS)

stress: build ## load the process under signals, kills, stalled clients and a forbidden ring
	@ci/need.sh prlimit
	$(CI_TEST) ./load ./process

failover: build producers ## kill, restart and destroy the nodes of a cluster under load; time the pauses
	$(CI_TEST) ./history ./traffic
	$(CI_TEST) -v -timeout 0 ./failover -clients $(CLIENTS) $(ARGS)

powercut: root build ## (root) cut the power of ext4, XFS and a whole cluster under load (CUTS=20 each)
	@ci/need.sh fsfreeze mkfs.ext4 mkfs.xfs mount unshare
	$(CI_TEST_MOUNTING) ./disk
	$(CI_TEST_MOUNTING) -timeout 0 ./powercut -cuts $(CUTS)

chaos: root build producers ## (root) put three nodes through faults, and check the clients' history (DURATION=30m, SEED)
	@ci/need.sh fsfreeze ip mkfs.ext4 mount nsenter unshare
	$(CI_TEST) -v -exec 'unshare --mount --net' -timeout 0 ./chaos -duration $(or $(DURATION),30m) -seed $(SEED) -clients $(CLIENTS)

.PHONY: soak
soak: root build ## (root) run three nodes with everything on through faults; nothing may be lost or grow (DURATION=1h, SEED)
	@ci/need.sh fsfreeze ip mkfs.ext4 mount nsenter unshare
	$(CI_TEST) -v -exec 'unshare --mount --net' -timeout 0 ./soak -duration $(or $(DURATION),1h) -seed $(SEED)

trace: root build ## (root) count the broker's system calls and ring operations
	@ci/need.sh strace unshare
	$(CI_TEST_MOUNTING) ./trace

.PHONY: limits
limits: build ## try each documented limit at it and past it, in a memory cgroup if root (ARGS='-run Limits/max.conn')
	$(CI_TEST) -v -timeout 30m ./limits $(ARGS)

.PHONY: mirror streams console monitoring disks package package-test
mirror: build compat-tools ## mirror from Apache Kafka and from Millrace through kills, promote, and fail back
	$(CI_TEST) -timeout 0 ./mirror $(ARGS)

streams: build ## hold the streams library to its manual, to Kafka Streams, and through faults (PARTS=faults picks one)
	@ci/need.sh javac mvn
	@ci/kafka/classpath.sh >/dev/null
	$(CI_TEST) -timeout 0 $(addprefix ./streams/,$(or $(PARTS),...)) $(ARGS)

console: build ## drive the console with Chromium (ARGS='-screenshots /abs/dir' photographs every page)
	@ci/need.sh chromium
	$(CI_TEST) ./console $(ARGS)

monitoring: build ## scrape a cluster with Prometheus, and test the alert rules
	@ci/need.sh prometheus promtool
	$(CI_TEST) ./monitoring

disks: root build ## (root) fill, fail and corrupt loop-mounted filesystems under load
	@ci/need.sh fsfreeze mkfs.ext4 mkfs.xfs mount unshare
	$(CI_TEST_MOUNTING) ./appliance

.PHONY: kernels
kernels: ## run the backends and the binary on older kernels and on arm64, in QEMU (KERNELS picks them)
	@ci/need.sh cpio dpkg-deb mkfs.ext4 mkfs.xfs qemu-system-aarch64 qemu-system-x86_64
	ci/kernels/run.sh $(or $(KERNELS),bullseye/cloud-amd64/ext4 bookworm/cloud-amd64/ext4 trixie/arm64-16k/xfs)

package: ## write static binaries and .debs to dist/ (ARCH=amd64 for one, VERSION)
	@ci/need.sh dpkg-deb git
	deploy/package.sh $(ARCH)

package-test: root ## (root) run the .deb under systemd, the seccomp profile under runc, and a clone's binary
	@ci/need.sh adduser curl dpkg-deb git mount nsenter runc setpriv systemd-analyze unshare
	$(CI_TEST) ./packaging

bench: build suite ## (root, for every row) measure beside Apache Kafka; without ARGS, rewrite BENCHMARKS.md
	@ci/need.sh javac mvn
	@[ "$$(id -u)" != 0 ] || ci/need.sh mkfs.ext4 mkfs.xfs mount
	classpath=$$(ci/kafka/classpath.sh) && exec $(SUITE) --kafka "$$classpath" $(or $(value ARGS),--report BENCHMARKS.md)

bench-groups: build suite ## the same for consumer groups and compaction, and their sections only
	@ci/need.sh javac mvn
	classpath=$$(ci/kafka/classpath.sh) && exec $(SUITE) --groups --kafka "$$classpath" $(or $(value ARGS),--report BENCHMARKS.md)

bench-cluster: build suite ## (root, for every row) the same for three nodes, and their sections only
	@ci/need.sh javac mvn
	@[ "$$(id -u)" != 0 ] || ci/need.sh mkfs.ext4 mount
	classpath=$$(ci/kafka/classpath.sh) && exec $(SUITE) --cluster --kafka "$$classpath" $(or $(value ARGS),--report BENCHMARKS.md)

bench-transactions: build suite ## the same for transactions on three nodes, and their sections only
	@ci/need.sh javac mvn
	classpath=$$(ci/kafka/classpath.sh) && exec $(SUITE) --transactions --kafka "$$classpath" $(or $(value ARGS),--report BENCHMARKS.md)

bench-tenants: build suite ## the same for quotas, a flooding neighbour and TLS, and their sections only
	@ci/need.sh javac mvn
	classpath=$$(ci/kafka/classpath.sh) && exec $(SUITE) --tenants --kafka "$$classpath" $(or $(value ARGS),--report BENCHMARKS.md)

.PHONY: bench-mirror
bench-mirror: build suite ## the same for millrace mirror beside MirrorMaker 2, and their sections only
	@ci/need.sh javac mvn
	classpath=$$(ci/kafka/classpath.sh examples/connect/pom.xml) && exec $(SUITE) --mirror --kafka "$$classpath" $(or $(value ARGS),--report BENCHMARKS.md)

.PHONY: bench-streams
bench-streams: build suite ## the same for the streams library beside Kafka Streams, and their sections only
	@ci/need.sh javac mvn
	CGO_ENABLED=0 go build -o bin/counter ./bench/cmd/counter
	classpath=$$(ci/kafka/classpath.sh examples/streams/pom.xml) && exec $(SUITE) --streams --kafka "$$classpath" $(or $(value ARGS),--report BENCHMARKS.md)

.PHONY: bench-all
bench-all: ## (root, for every row) all of those in turn, on one commit: up to two hours
	@commit=$(COMMIT); for part in "" -groups -cluster -transactions -tenants -mirror -streams; do \
		$(MAKE) --no-print-directory bench$$part COMMIT=$$commit || failed=1; \
	done; [ -z "$$failed" ]

bench-quick: build suite ## measure six cases in two minutes (BASE=a saved .json or another binary)
	$(SUITE) --quick $(if $(BASE),--base '$(BASE)') $(value ARGS)

clean: ## remove what was built; ./data stays
	rm -rf bin dist

suite:
	CGO_ENABLED=0 go build -o bin/suite ./bench/cmd/suite

compat-tools:
	@ci/need.sh kcat javac mvn
	@ci/kafka/classpath.sh >/dev/null

producers:
	@$(if $(findstring java,$(CLIENTS)),ci/need.sh javac mvn && ci/kafka/classpath.sh >/dev/null)
	@$(if $(findstring librdkafka,$(CLIENTS)),ci/need.sh python3 node npm && ci/compat/install.sh >/dev/null)

root:
	@[ "$$(id -u)" = 0 ] || { echo "This target mounts filesystems of its own, which needs root." >&2; exit 1; }

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
