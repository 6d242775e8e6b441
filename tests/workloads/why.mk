# The workloads of why and wall, built like those of offwake.

WORKLOADS += $(addprefix $(O)/tests/workloads/why/,relay causes lives)

$(O)/tests/workloads/why/%: tests/workloads/why/%.c tests/workloads/why/work.h $(OFFWAKE_SUPPORT)
	$(offwake_cc)
