# Tools that make the kernel or a thread fail bpfprof.

LOADER_OUT := $(O)/tests/workloads/loader
WORKLOADS += $(LOADER_OUT)/hold-thread $(LOADER_OUT)/failing.so

$(LOADER_OUT)/hold-thread: tests/workloads/loader/hold_thread.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) $(CFLAGS) -o $@ $<

$(LOADER_OUT)/failing.so: tests/workloads/loader/failing.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) $(CFLAGS) -shared -fPIC -o $@ $<
