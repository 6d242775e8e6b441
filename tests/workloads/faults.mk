WORKLOADS += $(O)/tests/workloads/faults/with-pid

$(O)/tests/workloads/faults/with-pid: tests/workloads/faults/with_pid.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) $(CFLAGS) -o $@ $<
