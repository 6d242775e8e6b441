# offwake's workloads. They are built as distributions build: optimised, without frame pointers.

OFFWAKE_SRC := tests/workloads/offwake
OFFWAKE_OUT := $(O)/tests/workloads/offwake
OFFWAKE_FLAGS := -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls -D_GNU_SOURCE -pthread \
	-Wall -Wextra -Werror
OFFWAKE_HEADERS := $(wildcard $(OFFWAKE_SRC)/*.h) tests/workloads/workload.h
OFFWAKE_SUPPORT := $(OFFWAKE_SRC)/claim.c $(OFFWAKE_HEADERS)

offwake = $(addprefix $(OFFWAKE_OUT)/,$(1))
define offwake_cc
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -std=gnu17 $(OFFWAKE_FLAGS) $(VARIANT) -Wl,-z,now -o $@ $(filter %.c %.S,$^)
endef

OFFWAKE_STACKS := stacks stacks-O0 stacks-static stacks-nopie stacks-hardened
WORKLOADS += $(call offwake,$(OFFWAKE_STACKS) sleeper sleeper-static sleeper-dynsym lifecycle \
	twin-a twin-b twin-a.so twin-b.so wakers crowd ping pong edges medley hostile paths rally \
	office throng borrowers remapper lookalikes cxx go go-stripped)

$(OFFWAKE_OUT)/%: $(OFFWAKE_SRC)/%.c $(OFFWAKE_SUPPORT)
	$(offwake_cc)

$(call offwake,$(OFFWAKE_STACKS)): $(OFFWAKE_SRC)/stacks.c $(OFFWAKE_SRC)/$(ARCH).S $(OFFWAKE_SUPPORT)
	$(offwake_cc)
$(call offwake,sleeper-static sleeper-dynsym): $(OFFWAKE_SRC)/sleeper.c $(OFFWAKE_SUPPORT)
	$(offwake_cc)
$(call offwake,twin-a twin-b twin-a.so twin-b.so): $(OFFWAKE_SRC)/twin.c $(OFFWAKE_SUPPORT)
	$(offwake_cc)
$(call offwake,ping pong): $(OFFWAKE_SRC)/player.c $(OFFWAKE_SUPPORT)
	$(offwake_cc)

# The loader pads a library that is aligned beyond a page, and the next one lands elsewhere.
OFFWAKE_LIBRARY = -shared -fPIC -Wl,-z,max-page-size=$(shell getconf PAGESIZE)
OFFWAKE_HARDEN_x86 := -fcf-protection=full
OFFWAKE_HARDEN_arm64 := -mbranch-protection=standard
$(call offwake,stacks-O0): VARIANT := -O0 -fno-omit-frame-pointer
$(call offwake,stacks-static sleeper-static): VARIANT := -static
$(call offwake,stacks-nopie): VARIANT := -fno-pie -no-pie
$(call offwake,stacks-hardened): VARIANT := $(OFFWAKE_HARDEN_$(ARCH)) -fstack-protector-all \
	-fstack-clash-protection
$(call offwake,sleeper-dynsym): VARIANT := -rdynamic -s
$(call offwake,twin-a): VARIANT := -DTWIN=twin_a -DFRAME_BYTES=256 -fno-pie -no-pie
$(call offwake,twin-b): VARIANT := -DTWIN=twin_b -DFRAME_BYTES=384 -fno-pie -no-pie
$(call offwake,twin-a.so): VARIANT := -DTWIN=twin_a -DFRAME_BYTES=256 $(OFFWAKE_LIBRARY)
$(call offwake,twin-b.so): VARIANT := -DTWIN=twin_b -DFRAME_BYTES=384 $(OFFWAKE_LIBRARY)
$(call offwake,ping): VARIANT := -DSERVES=1
$(call offwake,pong): VARIANT := -DSERVES=0

$(OFFWAKE_OUT)/cxx: $(OFFWAKE_SRC)/cxx.cc $(OFFWAKE_SUPPORT)
	$(call say,CXX)
	@mkdir -p $(@D)
	$(Q)$(CXX) $(OFFWAKE_FLAGS) -static-libstdc++ -static-libgcc -Wl,-z,now -o $@ $< \
		-x c $(OFFWAKE_SRC)/claim.c

$(call offwake,go-stripped): VARIANT := -ldflags='-s -w'
$(call offwake,go go-stripped): $(OFFWAKE_SRC)/sleeper.go
	$(call say,GO)
	@mkdir -p $(@D)
	$(Q)GOARCH=$(ARCH:x86=amd64) CGO_ENABLED=0 GOCACHE=$(abspath $(O))/go-cache \
		go build $(VARIANT) -o $@ $<

# Debian's rustc has a standard library for its own architecture only.
ifeq ($(ARCH),$(HOST_ARCH))
WORKLOADS += $(OFFWAKE_OUT)/rust
$(OFFWAKE_OUT)/rust: $(OFFWAKE_SRC)/sleeper.rs
	$(call say,RUSTC)
	@mkdir -p $(@D)
	$(Q)MAKEFLAGS= rustc --edition 2021 -O -g -D warnings -o $@ $<
endif
