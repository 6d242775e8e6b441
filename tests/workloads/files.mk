FILES_OUT := $(O)/tests/workloads/files
WORKLOADS += $(addprefix $(FILES_OUT)/,homes in_ash.so in_elm.so)

# It serves tests that run only on the host.
ifeq ($(ARCH),$(HOST_ARCH))
WORKLOADS += $(FILES_OUT)/fickle $(FILES_OUT)/slow_sync
endif

$(FILES_OUT)/fickle $(FILES_OUT)/slow_sync: FILES_FLAGS := -lfuse3
$(FILES_OUT)/homes: FILES_FLAGS := -fno-optimize-sibling-calls
$(FILES_OUT)/in_elm.so: FILES_FLAGS := -DNAME=in_elm -DROOM=400

$(FILES_OUT)/%.so: tests/workloads/files/plugin.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -fPIC -shared \
		-fno-stack-protector -Wl,-e,enter -o $@ $< $(FILES_FLAGS)

$(FILES_OUT)/%: tests/workloads/files/%.c tests/workloads/workload.h
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) $(CFLAGS) -o $@ $< $(FILES_FLAGS)
