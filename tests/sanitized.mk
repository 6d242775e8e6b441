# A second build of the library, with ASan and UBSan, for the host's unit tests and the fuzzer.

SANITIZED := $(O)/sanitized
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
# Unoptimised, as that takes a third of the time to compile.
SANITIZED_CFLAGS ?= -O0
COVERAGE := -fsanitize=fuzzer-no-link
# What only a live trace reaches is taken from the plain build.
LIVE_ONLY := $(addprefix user/,kwork/% loader/% run/run.c run/target.c waits/collector.c waits/start.c \
	waits/explanation.c waits/stalls/looks.c waits/stalls/call_hook.c \
	pmu/perf_watch.c pmu/audit/collector.c pmu/audit/journal.c pmu/throttle/collector.c \
	pmu/stat/collector.c pmu/stat/accounts.c pmu/stat/counters.c \
	spe/record/collector.c spe/record/dry_run.c spe/record/session.c \
	stacks/stacks.c) \
	$(addprefix user/cmd/,agent.c doctor.c kwork.c spe_record.c stat.c wait_options.c)
LIVE_ONLY := $(filter-out user/kwork/histogram.c,$(filter $(LIVE_ONLY),$(SOURCES)))
SANITIZED_OBJECTS := $(patsubst %.c,$(SANITIZED)/obj/%.o,$(filter-out $(LIVE_ONLY),$(SOURCES)))
PLAIN_OBJECTS := $(patsubst %.c,$(O)/obj/%.o,$(filter $(LIVE_ONLY),$(SOURCES))) $(PROTOS:=.o)
FUZZ_OBJECTS := $(patsubst %.c,$(SANITIZED)/obj/%.o,$(wildcard tests/fuzz/*.c))
SANITIZED_LIBRARY := $(SANITIZED)/libbpfprof.a

$(SANITIZED)/obj/%.o: %.c | $(SKELETONS)
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(USER_FLAGS) -w $(SANITIZED_CFLAGS) -gline-tables-only $(SANITIZERS) \
		$(COVERAGE) -MD -MP -c -o $@ $<

# These have loops over thousands of names or cells, which would be most of each run.
$(addprefix $(SANITIZED)/obj/user/,perf/event/name.o spe/selection.o spe/report/tally.o \
	spe/report/cell.o): COVERAGE := -O2
$(patsubst %,$(SANITIZED)/obj/user/out/%.o,html navigator page_frame stalls_page): \
	$(wildcard user/out/page/*)

$(SANITIZED_LIBRARY): $(SANITIZED_OBJECTS) $(PLAIN_OBJECTS)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcsTP $@ $^

$(SANITIZED)/tests/unit/%: $(SANITIZED)/obj/tests/unit/%.o $(SANITIZED_LIBRARY)
	$(call say,LD)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(SANITIZERS) -fuse-ld=lld -o $@ $^ $(LIBS) -lcmocka

$(SANITIZED)/fuzzer: $(FUZZ_OBJECTS) $(SANITIZED_LIBRARY)
	$(call say,LD)
	$(Q)$(CLANG) $(SANITIZERS) -fsanitize=fuzzer -fuse-ld=lld -o $@ $^ $(LIBS)

# With the programs that its seeds come from.
fuzzer: $(SANITIZED)/fuzzer $(SPE_OUT)/generate $(SPE_OUT)/libalpha.so $(SPE_OUT)/libbeta.so \
	$(SYM_C) $(SYM_CXX) $(SYM_SHAPES) $(SYM)/go-plain

.PHONY: fuzzer

-include $(SANITIZED_OBJECTS:.o=.d) $(FUZZ_OBJECTS:.o=.d)
-include $(wildcard $(SANITIZED)/obj/tests/unit/*.d)
