#include "loader/ksyms.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/intern.h"
#include "base/util.h"
#include "ksyms.skel.h"
#include "loader/interrupt_frames.h"
#include "loader/iterator.h"
#include "loader/probes.h"

/* Less than it takes to unload a module and load another, but enough to spare most lookups. */
#define PASSING_NAME_NS (10 * NS_PER_MS)

struct named_address {
	uint64_t address;
	uint64_t good_until_ns;
	const char *name;
	UT_hash_handle hh;
};

struct ksyms {
	struct ksyms_bpf *skel;
	struct named_address *known;
	struct pool names;
};

int ksyms_open(struct ksyms **ksyms)
{
	struct ksyms_bpf *skel = ksyms_bpf__open();
	struct probes probes = {};
	int err = skel ? probes_load(&probes, skel->skeleton) : probes_open_failed();

	if (err) {
		ksyms_bpf__destroy(skel);
		return err;
	}
	*ksyms = xnew(struct ksyms);
	(*ksyms)->skel = skel;
	return 0;
}

void ksyms_close(struct ksyms *ksyms)
{
	if (!ksyms)
		return;
	hash_free(ksyms->known, free);
	pool_free(&ksyms->names);
	ksyms_bpf__destroy(ksyms->skel);
	free(ksyms);
}

/* Only the kernel's own code stays. Modules and BPF programs go, and others take their place. */
static void ask_kernel(struct ksyms *ksyms, struct named_address *entry)
{
	char *name = ksyms->skel->bss->name;
	size_t length;
	bool stays;

	ksyms->skel->bss->address = entry->address;
	if (program_call(ksyms->skel->progs.name_address))
		snprintf(name, sizeof(ksyms->skel->bss->name), "0x%" PRIx64, entry->address);
	/* A module's functions come as "name [module]". */
	length = strcspn(name, " ");
	stays = !name[length] && !after_prefix(name, "0x") && !after_prefix(name, "bpf_");
	entry->name = intern_field(&ksyms->names, name, length);
	entry->good_until_ns = stays ? UINT64_MAX : now_ns() + PASSING_NAME_NS;
}

const char *ksyms_name(struct ksyms *ksyms, uint64_t address)
{
	struct named_address *entry = hash_find(ksyms->known, &address);

	if (!entry) {
		entry = xnew(struct named_address);
		entry->address = address;
		hash_add(ksyms->known, address, entry);
	}
	if (entry->good_until_ns != UINT64_MAX && now_ns() >= entry->good_until_ns)
		ask_kernel(ksyms, entry);
	return entry->name;
}

/* After a call that ends its function, the return address is in the next one. */
const char *ksyms_name_frame(struct ksyms *ksyms, uint64_t address, const char *inner)
{
	return ksyms_name(ksyms,
			  inner && arch_interrupts_its_caller(inner) ? address : address - 1);
}

bool ksyms_is_tracing(const char *name)
{
	return after_prefix(name, "bpf_trace_run") || after_prefix(name, "__bpf_trace_") ||
	       after_prefix(name, "__traceiter_") || after_prefix(name, "bpf_prog_");
}
