# make              build/bpfprof, for this machine
# make ARCH=arm64   build/arm64/bpfprof, cross-compiled
# make install      under PREFIX and DESTDIR; see deploy/ship.mk, also for `static` and `deb`
# make check        all tests; scripts/test installs what they need first
# make V=1          show the commands

VERSION := 0.1.0
PREFIX ?= /usr/local

HOST_ARCH := $(if $(filter aarch64,$(shell uname -m)),arm64,x86)
ARCH ?= $(HOST_ARCH)
override ARCH := $(patsubst amd64,x86,$(patsubst x86_64,x86,$(patsubst aarch64,arm64,$(ARCH))))
ifeq ($(wildcard arch/$(ARCH)/arch.mk),)
$(error ARCH=$(ARCH) is not supported; choose x86 or arm64)
endif
include arch/$(ARCH)/arch.mk

ifeq ($(ARCH),$(HOST_ARCH))
O ?= build
else
O ?= build/$(ARCH)
SYSROOT ?= $(shell scripts/guest sysroot)
SYSROOT := $(SYSROOT)
CC := $(TRIPLE)-gcc --sysroot=$(SYSROOT)
CXX := $(TRIPLE)-g++ --sysroot=$(SYSROOT)
endif

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $@)

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
# user/ comes before bpf/, as both have a waits/ and a kwork/.
USER_FLAGS := -std=gnu17 -D_GNU_SOURCE -DBPFPROF_VERSION='"$(VERSION)"' $(WARNINGS) \
	-iquote user -iquote bpf -iquote arch/$(ARCH) -isystem $(O)/skel
LIBS := -pthread -Wl,--as-needed -lbpf -ldw -lelf -ljansson -lcap -lpfm -liberty -llzma -lzstd -lz -lm
LIBS += -lprotobuf-c
LIBS += -levent_extra -levent_core -lsqlite3 -lm

SOURCES := $(sort $(shell find user arch/$(ARCH) -name '*.c' ! -name '*.bpf.c' ! -path user/main.c))
OBJECTS := $(SOURCES:%.c=$(O)/obj/%.o)

all: $(O)/bpfprof

include skel/skel.mk
include user/out/out.mk
include deploy/ship.mk
include tests/tests.mk

$(O)/bpfprof: $(O)/obj/user/main.o $(O)/libbpfprof.a
	$(call say,LD)
	$(Q)$(CC) $(CFLAGS) -Wl,-z,relro,-z,now $(LDFLAGS) -o $@ $^ $(LIBS)

# All but main(), so that tests link the code that ships.
$(O)/libbpfprof.a: $(OBJECTS)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcsTP $@ $^

$(O)/obj/%.o: %.c | $(SKELETONS)
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

clean:
	rm -rf $(O)

-include $(OBJECTS:.o=.d) $(O)/obj/user/main.d

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
