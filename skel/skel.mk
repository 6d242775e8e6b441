# bpf/NAME.bpf.c becomes $(O)/skel/NAME.skel.h, which carries the object into the binary.

CLANG ?= clang
LLVM_STRIP ?= llvm-strip
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool || echo bpftool)

# The only system headers are libbpf's and the stable UAPI, which is alike on both architectures.
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu17 -D__TARGET_ARCH_$(ARCH) \
	-Wall -Wextra -Werror -Wno-unused-parameter \
	-iquote bpf -iquote vmlinux -iquote arch/$(ARCH) -idirafter /usr/include/$(shell uname -m)-linux-gnu

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=$(O)/skel/%.skel.h)

$(O)/skel/%.bpf.o: bpf/%.bpf.c
	$(call say,BPF)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -MD -MP -c -o $@ $<
	$(Q)$(LLVM_STRIP) -g $@

$(O)/skel/%.skel.h: $(O)/skel/%.bpf.o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen skeleton $< name $*_bpf >$@

skeletons: $(SKELETONS)

-include $(SKELETONS:.skel.h=.bpf.d)

.PHONY: skeletons
