WORKLOADS += $(O)/tests/workloads/demo

# Built as distributions build: optimised, and without frame pointers.
$(O)/tests/workloads/demo: tests/workloads/demo.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -D_GNU_SOURCE $(WARNINGS) -O2 -g -fomit-frame-pointer -fno-inline \
		-fno-optimize-sibling-calls -pthread -o $@ $<
