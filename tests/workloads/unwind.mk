# Code without unwind rules, and frames that no rule describes.

UNWIND_SRC := tests/workloads/unwind
unwind = $(addprefix $(O)/tests/workloads/unwind/,$(1))
UNWIND_STACKS := $(OFFWAKE_SRC)/stacks.c $(OFFWAKE_SRC)/$(ARCH).S $(OFFWAKE_SUPPORT)

WORKLOADS += $(call unwind,odd bare musl musl-static)

$(call unwind,odd): $(UNWIND_SRC)/odd.c $(UNWIND_SRC)/$(ARCH).S $(OFFWAKE_SUPPORT)
	$(offwake_cc)

# With -g, the rules would be in .debug_frame.
$(call unwind,bare): VARIANT := -Os -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables
$(call unwind,bare): $(UNWIND_STACKS)
	$(offwake_cc)

# musl's own wrapper of gcc cannot cross-compile.
MUSL_NAME := $(TRIPLE:-gnu=-musl)
MUSL_LIB := $(SYSROOT)/usr/lib/$(MUSL_NAME)
MUSL_LINK_musl := -pie -Wl,--dynamic-linker=/lib/ld-musl-$(TRIPLE:-linux-gnu=).so.1
MUSL_LINK_musl-static := -static
$(call unwind,musl musl-static): $(UNWIND_STACKS) $(UNWIND_SRC)/dprintf.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -std=gnu17 $(OFFWAKE_FLAGS) -nostdinc -isystem $(SYSROOT)/usr/include/$(MUSL_NAME) \
		-nostdlib -Wl,-z,stack-size=8388608 $(MUSL_LINK_$(@F)) -o $@ $(MUSL_LIB)/Scrt1.o $(MUSL_LIB)/crti.o \
		$(filter %.c %.S,$^) -L$(MUSL_LIB) -lc -lgcc \
		$(MUSL_LIB)/crtn.o

WORKLOADS += $(call unwind,callback) $(call unwind,faults)
$(call unwind,callback): $(wildcard $(UNWIND_SRC)/callback/*)
$(call unwind,faults): $(wildcard $(UNWIND_SRC)/faults/*)
$(call unwind,callback) $(call unwind,faults):
	$(call say,GO)
	@mkdir -p $(@D)
	$(Q)cd $(UNWIND_SRC)/$(@F) && GOARCH=$(ARCH:x86=amd64) CGO_ENABLED=1 CC='$(CC)' \
		GOCACHE=$(abspath $(O))/go-cache go build -buildvcs=false -o $(abspath $@)
