# The workloads that time their own root causes, for why. why.mk has the rule that builds them.

ROOTS_WORKLOADS := $(addprefix $(O)/tests/workloads/why/,convoy queue step detours stuck rivals ring)
WORKLOADS += $(ROOTS_WORKLOADS)

$(ROOTS_WORKLOADS): tests/workloads/why/ledger.c tests/workloads/why/ledger.h
