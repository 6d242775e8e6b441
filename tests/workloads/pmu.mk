PMU_WORKLOADS := $(addprefix $(O)/tests/workloads/,contend sampler toucher)
WORKLOADS += $(PMU_WORKLOADS)

$(PMU_WORKLOADS): $(O)/tests/workloads/%: tests/workloads/pmu/%.c tests/workloads/pmu/events.h \
		tests/workloads/workload.h
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -D_GNU_SOURCE $(WARNINGS) -O2 -g -pthread -o $@ $<
