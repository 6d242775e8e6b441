WORKLOADS += $(O)/tests/workloads/verifier.so

$(O)/tests/workloads/verifier.so: tests/workloads/verifier.c tests/workloads/workload.h
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -D_GNU_SOURCE $(WARNINGS) -O2 -shared -fPIC -o $@ $< -lbpf
