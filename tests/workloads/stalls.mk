# The workloads of stalls, built like those of offwake.

WORKLOADS += $(addprefix $(O)/tests/workloads/stalls/,planted crowds)

$(O)/tests/workloads/stalls/%: tests/workloads/stalls/%.c tests/workloads/why/work.h $(OFFWAKE_SUPPORT)
	$(offwake_cc)
