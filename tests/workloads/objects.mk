# The workloads of objects, built like those of offwake.

WORKLOADS += $(addprefix $(O)/tests/workloads/objects/,kinds many)

$(O)/tests/workloads/objects/%: tests/workloads/objects/%.c tests/workloads/objects/scene.h \
		$(OFFWAKE_SUPPORT)
	$(offwake_cc)
