# The agent's workload, and the static binary, which guests cannot link for themselves.

WORKLOADS += $(O)/tests/workloads/agent/stall $(O)/bpfprof-static

$(O)/tests/workloads/agent/stall: tests/workloads/agent/stall.c tests/workloads/offwake/claim.c \
		$(wildcard tests/workloads/*.h tests/workloads/offwake/*.h)
	$(offwake_cc)

# A simulated host, for the history's tests and benchmark.
WORKLOADS += $(O)/tests/workloads/agent/replay
SIMULATED := obj/tests/workloads/agent/simulated.o

$(O)/tests/workloads/agent/replay: $(O)/obj/tests/workloads/agent/replay.o $(O)/$(SIMULATED) \
		$(O)/libbpfprof.a
	$(call say,LD)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(O)/tests/unit/history_test: $(O)/$(SIMULATED)
$(O)/sanitized/tests/unit/history_test: $(O)/sanitized/$(SIMULATED)

-include $(wildcard $(O)/obj/tests/workloads/agent/*.d $(O)/sanitized/obj/tests/workloads/agent/*.d)
