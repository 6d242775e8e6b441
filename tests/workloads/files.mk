FILES_OUT := $(O)/tests/workloads/files

# These serve tests that run only on the host.
ifeq ($(ARCH),$(HOST_ARCH))
WORKLOADS += $(FILES_OUT)/fickle
endif

$(FILES_OUT)/fickle: FILES_FLAGS := -isystem /usr/include/fuse3 -lfuse3

$(FILES_OUT)/%: tests/workloads/files/%.c tests/workloads/workload.h
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) $(CFLAGS) -o $@ $< $(FILES_FLAGS)
