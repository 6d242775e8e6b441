# The agent's workload, and the static binary, which guests cannot link for themselves.

WORKLOADS += $(O)/tests/workloads/agent/stall $(O)/bpfprof-static

$(O)/tests/workloads/agent/stall: tests/workloads/agent/stall.c tests/workloads/offwake/claim.c \
		$(wildcard tests/workloads/*.h tests/workloads/offwake/*.h)
	$(offwake_cc)
