# Programs that hang, built like those of offwake.

WORKLOADS += $(addprefix $(O)/tests/workloads/hangs/,hung busy)

$(O)/tests/workloads/hangs/%: tests/workloads/hangs/%.c tests/workloads/offwake/claim.c \
		tests/workloads/offwake/claim.h tests/workloads/workload.h
	$(offwake_cc)
