/* Takes what the BPF side tells of scripts: the codes that frames refer to, and threads to name. */
#include "base/cleanup.h"
#include "base/util.h"
#include "stacks/runtimes/runtimes.h"

static void code_free(struct script_code *code)
{
	script_code_clear(code);
	free(code);
}

void runtimes_add_code(struct runtimes *runtimes, const struct script_code_record *record,
		       size_t size)
{
	struct installation *installation = runtimes_at(runtimes, record->runtime);
	struct script_code *code = hash_find(runtimes->codes, &record->id);

	if (!installation || !installation->runtime->describe)
		return;
	if (!code) {
		code = xnew(struct script_code);
		code->id = record->id;
		hash_add(runtimes->codes, id, code);
	}
	code->image = record->runtime;
	code->used = true;
	installation->runtime->describe(installation, &runtimes->remote, &record->facts,
					size - offsetof(struct script_code_record, facts),
					runtimes->images->lines, code);
}

/* As the kernel does with its own names, but not in the middle of a character. */
static void cut_to_comm(const char *name, __u64 *comm)
{
	size_t length = strnlen(name, COMM_SIZE - 1);

	while (length && (name[length] & 0xc0) == 0x80)
		length--;
	memset(comm, 0, COMM_SIZE);
	memcpy(comm, name, length);
}

void runtimes_name_thread(struct runtimes *runtimes, const struct script_thread_record *record)
{
	const struct installation *installation = runtimes_at(runtimes, record->runtime);
	struct witness witness = record->witness;
	autofree char *name = NULL;
	struct thread_name known;

	if (installation && installation->runtime->thread_name)
		name = installation->runtime->thread_name(installation, &runtimes->remote,
							  record->identity);
	if (!name || !*name)
		return;
	cut_to_comm(name, known.name);
	known.key = thread_name_key(witness.pid, witness.tid, record->comm, known.name);
	runtimes->maps.thread_names[witness.tid % THREAD_NAME_SLOTS] = known;
}

void runtimes_receive(struct runtimes *runtimes, const void *record, size_t size)
{
	const struct script_thread_record *thread = record;
	const struct script_code_record *code = record;
	bool is_code = code->header.kind == RECORD_SCRIPT_CODE;

	remote_begin(&runtimes->remote, is_code ? code->witness : thread->witness,
		     runtimes->images->arrived_ns);
	if (is_code)
		runtimes_add_code(runtimes, code, size);
	else
		runtimes_name_thread(runtimes, thread);
}

bool runtimes_hold(struct runtimes *runtimes, uint64_t id)
{
	struct script_code *code = hash_find(runtimes->codes, &id);

	if (!code)
		return false;
	code->used = true;
	images_hold(runtimes->images, code->image);
	return code->functions.len;
}

void runtimes_forget_codes(struct runtimes *runtimes)
{
	if (runtimes)
		hash_sweep(runtimes->codes, used, code_free);
}
