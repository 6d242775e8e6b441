#include "waits/goroutines.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/iterator.h"
#include "model/site.h"

#define LIST_EVERY_NS (250 * NS_PER_MS)
/* The time between two looks is drawn from this and twice as much, so as to follow no rhythm. */
#define LEAST_APART_NS (25 * NS_PER_MS)
/* A look that comes later than this stands for no more, and looks at no more. */
#define MOST_APART_NS NS_PER_S
#define MOST_ROWS 16384

static const struct loss_kind not_found = {
	"goroutines_not_read",
	"looks at a Go program did not find its list of goroutines, or had more than 16,384 "
	"stacks, "
	"so parked goroutines are missing; use a shorter --interval, and report it if that does "
	"not "
	"help",
};

struct parked {
	uint64_t key; /* a hash of the process and the frames */
	uint32_t pid;
	const char *comm, *cgroup;
	const struct stack *stack; /* NULL for one of the runtime's own goroutines */
	double ns;
	UT_hash_handle hh;
};

struct looking {
	struct goroutines *self;
	const struct sleeper *process;
	uint64_t ns;
};

static const struct stack *name_parked(struct goroutines *self, const struct frame *frames,
				       size_t depth, enum walk_end end)
{
	struct stack_store *store = self->namer->store;
	const struct stack *stack = stack_copy(
		&self->pool, store_named(store, store_add_resumed(store, frames, depth, end)),
		DETAIL_PLACE);
	enum frame_wait reason = go_reason(stack);

	return reason ? stack_with_wait(&self->pool, stack, reason) : NULL;
}

static void add_parked(void *context, const struct frame *frames, size_t depth, enum walk_end end,
		       double weight)
{
	const struct looking *looking = context;
	struct goroutines *self = looking->self;
	uint64_t key = mix(looking->process->pid, end);
	struct parked *parked;

	for (size_t i = 0; i < depth; i++)
		key = hash_frame(key, frames[i]);
	parked = hash_find(self->table, &key);
	if (!parked && HASH_COUNT(self->table) >= MOST_ROWS) {
		self->not_found++;
		return;
	}
	if (!parked) {
		const char *cgroup = cgroup_path(&self->namer->cgroups, looking->process->cgroup);

		parked = xnew(struct parked);
		parked->key = key;
		parked->pid = looking->process->pid;
		parked->comm = intern_field(&self->pool, looking->process->comm, COMM_SIZE);
		parked->cgroup = cgroup ? intern(&self->pool, cgroup) : NULL;
		parked->stack = name_parked(self, frames, depth, end);
		hash_add(self->table, key, parked);
	}
	parked->ns += weight * (double)looking->ns;
}

static int add_program(void *context, const void *record)
{
	struct goroutines *self = context;

	vec_push(&self->programs,
		 (struct watched_program){ *(const struct sampled_process *)record, 0 });
	return 0;
}

static int list_programs(struct goroutines *self)
{
	typeof(self->programs) before = self->programs;
	int err;

	self->programs = (typeof(before)){};
	err = iterator_run(self->lister, &(struct iterator_reader){ sizeof(struct sampled_process),
								    add_program, self });
	vec_each(program, &self->programs)
		vec_each(earlier, &before)
			if (earlier->found.sleeper.pid == program->found.sleeper.pid)
				program->next = earlier->next;
	vec_free(&before);
	return err;
}

static void look_at(struct goroutines *self, struct watched_program *program, uint64_t ns)
{
	struct runtimes *runtimes = self->namer->store->runtimes;
	const struct sampled_process *found = &program->found;
	struct looking looking = { self, &found->sleeper, ns };
	struct go_process process = { runtimes_at(runtimes, found->image),
				      { found->sleeper.pid, found->sleeper.pid },
				      found->start_code,
				      program->next };
	size_t most = MAX(self->per_second * ns / NS_PER_S / self->programs.len, 1);

	if (!process.installation)
		return;
	/* All of its threads may be asleep, and then nothing else keeps the file. */
	images_hold(runtimes->images, found->image);
	self->not_found += !go_look(&process, &runtimes->remote, most,
				    &(struct goroutine_sink){ add_parked, &looking });
	program->next = process.next;
}

int goroutines_poll(struct goroutines *self)
{
	const struct runtimes *runtimes = self->namer->store->runtimes;
	uint64_t now = now_ns(), ns = MIN(now - self->looked_ns, MOST_APART_NS);
	int err = 0;

	if (!self->lister && self->owes_notice && runtimes && runtimes->sampled) {
		self->owes_notice = false;
		log_warning(
			"goroutines park without a context switch, so their waits have no known "
			"start or length, and are missing here; why, offwake and wall sample them, "
			"without filters by length or state");
	}
	if (!self->lister || now < self->due_ns)
		return 0;
	self->looked_ns = now;
	self->due_ns = now + LEAST_APART_NS + mix(0, now) % LEAST_APART_NS;
	if (runtimes->sampled != self->runtimes_listed ||
	    (runtimes->sampled && now >= self->listed_ns + LIST_EVERY_NS)) {
		self->runtimes_listed = runtimes->sampled;
		self->listed_ns = now;
		err = list_programs(self);
	}
	vec_each(program, &self->programs)
		look_at(self, program, ns);
	return err;
}

void goroutines_restart(struct goroutines *self, struct report *report)
{
	report_add_loss(report, &not_found, self->not_found);
	self->not_found = 0;
	hash_free(self->table, free);
	pool_free(&self->pool);
}

void goroutines_to_profile(struct goroutines *self, struct profile *profile)
{
	struct pool *pool = &self->namer->store->pool;
	const struct stack *none = stack_intern(pool, NULL, 0);

	for (const struct parked *parked = self->table; parked; parked = parked->hh.next) {
		struct wait_identity who = { .state = "S", .sampled = true };

		if (!parked->stack)
			continue;
		who.sleeper = (struct party){ intern(pool, parked->comm),
					      stack_copy(pool, parked->stack, DETAIL_PLACE), none,
					      parked->pid, 0 };
		who.waker = (struct party){ intern(pool, profile->wall ? "" : CAUSE_SAMPLED), none,
					    none, 0, 0 };
		who.cgroup = parked->cgroup ? intern(pool, parked->cgroup) : NULL;
		profile_add(profile, &who,
			    &(struct wait_times){ .blocked_ns = (uint64_t)parked->ns });
	}
}

void goroutines_to_causes(struct goroutines *self, struct causes *causes,
			  const struct report *report)
{
	double duration_ns = (double)MAX(report->end_ns - report->start_ns, 1);

	for (const struct parked *parked = self->table; parked; parked = parked->hh.next) {
		if (!parked->stack)
			continue;
		causes_add(causes,
			   &(struct finding){
				   .sleeper = { .comm = parked->comm,
						.function = own_function(parked->stack),
						.user = parked->stack,
						.pid = parked->pid,
						.kind = wait_kind_by_runtime(parked->stack) },
				   .kind = WAKER_NONE,
				   .name = CAUSE_SAMPLED,
				   .times.ns = (uint64_t)parked->ns,
				   .cgroup = parked->cgroup,
				   .threads = MAX(lround(parked->ns / duration_ns), 1),
			   });
	}
}

void goroutines_free(struct goroutines *self)
{
	hash_free(self->table, free);
	pool_free(&self->pool);
	vec_free(&self->programs);
}
