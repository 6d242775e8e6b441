# The generator of SPE recordings, and bpfprof on a simulated driver.

SPE_SRC := tests/workloads/spe
SPE_OUT := $(O)/tests/workloads/spe
SPE_WORLD := $(addprefix $(O)/obj/$(SPE_SRC)/,world.o encode.o truth.o)

WORKLOADS += $(addprefix $(SPE_OUT)/,generate bpfprof-simulated libalpha.so libbeta.so spin)

define spe_link
	$(call say,LD)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
endef

$(SPE_OUT)/generate: $(O)/obj/$(SPE_SRC)/generate.o $(SPE_WORLD)
	$(spe_link)

# driver.o defines all of spe/record/system.h, so the linker leaves the archive's system.o out.
$(SPE_OUT)/bpfprof-simulated: $(addprefix $(O)/obj/$(SPE_SRC)/,driver.o hardware.o live.o) \
		$(SPE_WORLD) $(O)/obj/user/main.o $(O)/libbpfprof.a
	$(spe_link)

$(SPE_OUT)/spin: $(O)/obj/$(SPE_SRC)/spin.o
	$(spe_link)

$(SPE_OUT)/lib%.so: $(SPE_SRC)/code.S $(SPE_SRC)/code.h
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -shared -nostdlib -Wl,--build-id -DPREFIX=$* -o $@ $<

-include $(wildcard $(O)/obj/$(SPE_SRC)/*.d)
