# bpfprof under ThreadSanitizer. To save time, only the code that two threads run, or whose data
# they share, is compiled again; the collectors are taken from the plain build.

TSAN := $(O)/tsan
TSAN_SOURCES := $(filter $(addprefix user/,agent/% base/% model/% out/% run/% sys/outfile.c),$(SOURCES))
TSAN_OBJECTS := $(TSAN_SOURCES:%.c=$(TSAN)/obj/%.o)

$(TSAN)/obj/%.o: %.c | $(SKELETONS)
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(USER_FLAGS) -w -O0 -gline-tables-only -fsanitize=thread -MD -MP -c -o $@ $<

$(TSAN)/bpfprof: $(O)/obj/user/main.o $(TSAN_OBJECTS) \
		$(filter-out $(TSAN_SOURCES:%.c=$(O)/obj/%.o),$(OBJECTS))
	$(call say,LD)
	$(Q)$(CLANG) -fsanitize=thread -fuse-ld=lld -o $@ $^ $(LIBS)

tsan: $(TSAN)/bpfprof

.PHONY: tsan

-include $(TSAN_OBJECTS:.o=.d)
