/* Finds runtimes in the files that stacks pass through, and tells the BPF side of them. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "model/table.h"
#include "stacks/runtimes/runtimes.h"

/* A process may be exiting, or still loading the file. */
#define MOST_ATTEMPTS 64

static const struct runtime *const all[] = { &python_runtime, &hotspot_runtime, &v8_runtime,
					     &go_runtime };

static const struct loss_kind too_many_runtimes = {
	"too_many_runtimes",
	"interpreters or virtual machines beyond 32 different ones got native frames only; trace "
	"fewer programs at once",
};

struct runtimes *runtimes_new(struct images *images, struct peeker peeker, struct runtime_maps maps)
{
	struct runtimes *runtimes = xnew(struct runtimes);

	runtimes->images = images;
	runtimes->remote.peeker = peeker;
	runtimes->maps = maps;
	return runtimes;
}

static void installation_free(struct installation *installation)
{
	if (installation->own && installation->runtime->release)
		installation->runtime->release(installation->own);
	free(installation->own);
	free(installation);
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	/* The first sweep clears the marks. */
	runtimes_forget_codes(runtimes);
	runtimes_forget_codes(runtimes);
	hash_free(runtimes->installations, installation_free);
	vec_free(&runtimes->findings);
	pool_free(&runtimes->pool);
	free(runtimes);
}

/* Walks match a slot by its image, so that is written last. */
static void publish(struct runtimes *runtimes, struct installation *installation)
{
	struct runtime_table *table = runtimes->maps.table;
	uint32_t slot = 0;

	while (slot < MAX_RUNTIMES && table->slots[slot].layout.image)
		slot++;
	if (slot == MAX_RUNTIMES) {
		runtimes->without_slot++;
		return;
	}
	table->slots[slot] = installation->table;
	installation->table.layout.image = installation->image;
	installation->slot = (int)slot;
	__atomic_store_n(&table->slots[slot].layout.image, installation->image, __ATOMIC_RELEASE);
	runtimes->published++;
	runtimes->sampled += !installation->table.layout.kind;
	table->count = runtimes->published - runtimes->sampled;
	table->on_stack += installation->table.layout.on_stack;
	runtimes->maps.changed(runtimes->maps.context);
}

static void withdraw(struct runtimes *runtimes, const struct installation *installation)
{
	struct runtime_table *table = runtimes->maps.table;

	table->slots[installation->slot].layout.image = 0;
	runtimes->published--;
	runtimes->sampled -= !installation->table.layout.kind;
	table->count = runtimes->published - runtimes->sampled;
	table->on_stack -= installation->table.layout.on_stack;
}

/* A file may be met again after it was forgotten, and is told of only once. */
static void note_finding(struct runtimes *runtimes, const struct installation *found, uint32_t pid)
{
	const struct runtime_finding finding = {
		.runtime = found->runtime,
		.version = intern(&runtimes->pool, found->version),
		.path = intern(&runtimes->pool, images_path(runtimes->images, found->image)),
		.is_read = found->recognition == RUNTIME_IS_KNOWN,
	};

	vec_each(earlier, &runtimes->findings)
		if (earlier->path == finding.path && earlier->version == finding.version)
			return;
	vec_push(&runtimes->findings, finding);
	log_debug("pid %" PRIu32 " runs %s %s from %s", pid, found->runtime->name, found->version,
		  finding.path);
	if (!finding.is_read)
		log_warning("pid %" PRIu32 " runs %s %s from %s, which gets native frames only; "
			    "bpfprof reads %s",
			    pid, found->runtime->name, found->version, finding.path,
			    found->runtime->known_versions);
}

static void read_segments(const struct objfile *file, struct runtime_slot *table)
{
	struct code_segment code;

	for (size_t i = 0; i < RUNTIME_SEGMENTS && objfile_segment(file, i, &code); i++)
		table->segments[i] = (struct runtime_segment){ code.offset + code.size,
							       code.address - code.offset };
}

static void try_each(struct installation *found, const struct candidate *candidate)
{
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		found->own = xcalloc(1, all[i]->own_size);
		found->recognition = all[i]->recognise(found, candidate);
		if (found->recognition >= RUNTIME_IS_UNKNOWN) {
			found->runtime = all[i];
			return;
		}
		free(take_ptr(found->own));
		if (found->recognition == RUNTIME_IS_UNREADABLE)
			return;
	}
}

void runtimes_meet(struct runtimes *runtimes, const struct mapping *mapping, struct witness witness)
{
	struct installation *found =
		runtimes ? hash_find(runtimes->installations, &mapping->image) : NULL;
	struct candidate candidate;

	if (!runtimes ||
	    (found &&
	     (found->recognition != RUNTIME_IS_UNREADABLE || found->attempts >= MOST_ATTEMPTS)) ||
	    images_open(runtimes->images, mapping, witness) != IMAGE_IS_OPEN)
		return;
	candidate = (struct candidate){ .file = images_file(runtimes->images, mapping->image),
					.remote = &runtimes->remote,
					.lines = runtimes->images->lines };
	if (!candidate.file ||
	    !images_exports(runtimes->images, mapping->image, &candidate.exports))
		return;
	if (!found) {
		found = xnew(struct installation);
		found->image = mapping->image;
		found->slot = -1;
		hash_add(runtimes->installations, image, found);
	}
	found->attempts++;
	read_segments(candidate.file, &found->table);
	candidate.bias = runtime_bias(&found->table, mapping);
	remote_begin(&runtimes->remote, witness, now_ns());
	try_each(found, &candidate);
	exports_free(&candidate.exports);
	if (found->runtime)
		note_finding(runtimes, found, witness.pid);
	if (found->recognition == RUNTIME_IS_KNOWN)
		publish(runtimes, found);
}

bool runtimes_suspect(const struct runtimes *runtimes, const struct mapping *mapping)
{
	const char *name = runtimes ? basename(images_path(runtimes->images, mapping->image)) : "";

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (starts_with_any(name, all[i]->file_names))
			return true;
	return false;
}

struct installation *runtimes_at(const struct runtimes *runtimes, uint64_t image)
{
	struct installation *found = hash_find(runtimes->installations, &image);

	return found && found->slot >= 0 ? found : NULL;
}

void runtimes_forget_files(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	for (struct installation *each = runtimes->installations; each; each = each->hh.next) {
		each->used = images_knows(runtimes->images, each->image);
		if (!each->used && each->slot >= 0)
			withdraw(runtimes, each);
	}
	hash_sweep(runtimes->installations, used, installation_free);
}

void runtimes_report(struct runtimes *runtimes, struct report *report)
{
	json_t *list;

	if (!runtimes || !runtimes->findings.len)
		return;
	report_add_loss(report, &too_many_runtimes, runtimes->without_slot);
	runtimes->without_slot = 0;
	list = json_array();
	vec_each(finding, &runtimes->findings) {
		json_t *row = json_object();

		row_set_text(row, "name", finding->runtime->name);
		row_set_text(row, "version", finding->version);
		row_set_text(row, "file", finding->path);
		json_object_set_new(row, "read", json_boolean(finding->is_read));
		json_array_append_new(list, row);
	}
	json_object_set_new(report->fields, "runtimes", list);
}
