WORKLOADS += $(O)/tests/workloads/views/timeline

$(O)/tests/workloads/views/timeline: $(O)/obj/tests/workloads/views/timeline.o $(O)/libbpfprof.a
	$(call say,LD)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(O)/obj/tests/workloads/views/timeline.d
