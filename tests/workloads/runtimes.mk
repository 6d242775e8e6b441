# Go's is stripped. The others need no building, but for Java's, which its tests compile.
WORKLOADS += $(O)/tests/workloads/runtimes/parked

$(O)/tests/workloads/runtimes/parked: $(wildcard tests/workloads/runtimes/parked/*)
	$(call say,GO)
	@mkdir -p $(@D)
	$(Q)cd $(<D) && GOARCH=$(ARCH:x86=amd64) CGO_ENABLED=0 GOCACHE=$(abspath $(O))/go-cache \
		go build -buildvcs=false -ldflags='-s -w' -o $(abspath $@)
