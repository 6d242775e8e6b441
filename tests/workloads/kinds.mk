# Kinds of wait and classes of scheduler. The programs are built like those of offwake.

KINDS_OUT := $(O)/tests/workloads/kinds
WORKLOADS += $(addprefix $(KINDS_OUT)/,kinds naps veteran fifo.bpf.o)

$(KINDS_OUT)/%: tests/workloads/kinds/%.c tests/workloads/kinds/asleep.h tests/workloads/workload.h
	$(offwake_cc)

$(KINDS_OUT)/fifo.bpf.o: tests/workloads/kinds/fifo.bpf.c
	$(call say,BPF)
	@mkdir -p $(@D)
	$(Q)$(CLANG) -target bpf -O2 -g -c -o $@ $<
