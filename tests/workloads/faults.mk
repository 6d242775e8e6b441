FAULTS_OUT := $(O)/tests/workloads/faults
WORKLOADS += $(FAULTS_OUT)/with-pid $(FAULTS_OUT)/many-rules $(FAULTS_OUT)/uring

$(FAULTS_OUT)/with-pid: tests/workloads/faults/with_pid.c
$(FAULTS_OUT)/uring: tests/workloads/faults/uring.c
$(FAULTS_OUT)/with-pid $(FAULTS_OUT)/uring:
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) $(CFLAGS) -o $@ $<

# offwake's sleeper. This file is read before offwake.mk, whose variables only a recipe can use.
$(FAULTS_OUT)/many-rules: tests/workloads/faults/rules.S \
		$(addprefix tests/workloads/offwake/,sleeper.c claim.c claim.h)
	$(offwake_cc)
