# Programs to find in containers, and to fill a machine with.

WORKLOADS += $(addprefix $(O)/tests/workloads/container/,tenant dormant)

# -rdynamic puts the global functions in .dynsym, which can be read from a process's memory.
$(O)/tests/workloads/container/%: tests/workloads/container/%.c tests/workloads/workload.h
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -D_GNU_SOURCE $(WARNINGS) -O2 -g -fomit-frame-pointer -fno-inline -fno-ipa-sra \
		-fno-ipa-cp -fno-optimize-sibling-calls -pthread -rdynamic -o $@ $<
