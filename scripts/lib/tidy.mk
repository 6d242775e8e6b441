# Read after the Makefile: tidy/FILE runs clang-tidy on FILE with the flags that build it.

# clang counts the warnings that it hid in system headers, unless carets are off.
TIDY = scripts/lib/tidy $< -fno-caret-diagnostics
# At the default depth, functions with loops take most of the time.
TIDY += -Xclang -analyzer-config -Xclang max-nodes=40000

tidy/%.bpf.c: %.bpf.c
	$(TIDY) $(BPF_FLAGS) -O2

tidy/%.c: %.c | $(SKELETONS)
	$(TIDY) $(USER_FLAGS) -include scripts/lib/tidy_errno.h \
		--target=$(TRIPLE) $(if $(SYSROOT),--sysroot=$(SYSROOT))
