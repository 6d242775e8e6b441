# Every tests/unit/NAME_test.c is a cmocka program. Each tests/workloads/*.mk adds to WORKLOADS.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(O)/tests/unit/%,$(wildcard tests/unit/*_test.c))
WORKLOADS :=
include $(wildcard tests/workloads/*.mk)
include tests/sanitized.mk
include tests/tsan.mk

$(O)/tests/unit/%: $(O)/obj/tests/unit/%.o $(O)/libbpfprof.a
	$(call say,LD)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(O)/libbpfprof.a $(LIBS) -lcmocka

unit-tests: $(UNIT_TESTS)
workloads: $(WORKLOADS)

check:
	scripts/test

check-latest:
	GUEST_ASLR=on scripts/test --all amd64-latest arm64-latest

lint:
	scripts/lint

-include $(wildcard $(O)/obj/tests/unit/*.d)

.PHONY: unit-tests workloads check check-latest lint
