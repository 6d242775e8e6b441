WORKLOADS += $(O)/tests/workloads/kwork/load $(O)/tests/workloads/kwork/counted

$(O)/tests/workloads/kwork/%: tests/workloads/kwork/%.c tests/workloads/workload.h
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -std=gnu17 -D_GNU_SOURCE $(WARNINGS) -O2 -pthread -o $@ $<
