#include "waits/hangs/hangs.h"

#include "base/clock.h"
#include "base/util.h"
#include "model/site.h"

/* A shorter wait is one that the report has merely come upon. */
#define HUNG_NS (100 * NS_PER_MS)
#define SAMPLE_LASTS_NS NS_PER_S
#define LOCKING_FRAMES 8

struct hung_thread {
	struct finding_party party; /* filled in for holders and members of deadlocks */
	struct object object;
	char comm[COMM_SIZE + 1];
	uint32_t passed_by; /* the number of the last wait whose chain led here */
	bool in_deadlock;
};

struct hangs *hangs_new(const struct looker *looker, struct sites *sites)
{
	struct hangs *self = xnew(struct hangs);

	self->looker = *looker;
	self->sites = sites;
	return self;
}

void hangs_free(struct hangs *self)
{
	if (!self)
		return;
	survey_free(&self->survey);
	knots_free(&self->deadlocks);
	pool_free(&self->pool);
	free(self->threads);
	free(self);
}

void hangs_note_sample(struct hangs *self, const struct journal_entry *sample)
{
	const struct sleeper *sleeper = &sample->sleeper;

	self->samples[sleeper->tid % REMEMBERED_SAMPLES] =
		(struct last_sample){ copies_stack(self->sites->copies, sleeper->user_stack),
				      sample->ran, sleeper->tid };
}

static struct hung_thread *state_of(const struct hangs *self, const struct thread_look *thread)
{
	return &self->threads[thread - self->survey.threads.at];
}

/* NULL unless the thread stays in its wait. */
static const struct thread_look *holder_for(const struct hangs *self,
					    const struct thread_look *thread)
{
	return survey_is_steady(&self->survey, thread) ? survey_holder(&self->survey, thread) :
							 NULL;
}

struct site *hangs_root(const struct hangs *self, uint32_t pid, uint32_t tid, uint32_t switches)
{
	const struct survey *survey = &self->survey;
	const struct thread_look *thread = survey_thread(survey, pid, tid);

	if (!thread || (uint32_t)thread->switches != switches ||
	    !survey_is_steady(survey, thread) || thread->began + HUNG_NS > self->report_ns)
		return NULL;
	if (thread->release != RELEASE_BY_NOBODY && !survey_holder(survey, thread) &&
	    !state_of(self, thread)->in_deadlock)
		return NULL;
	return cast_site(self->sites->cast, &(struct site){ .stance = STANCE_ROOT,
							    .kind = WAKER_NONE,
							    .pid = thread - survey->threads.at + 1,
							    .name = CAUSE_STILL_BLOCKED });
}

static struct holder as_holder(const struct hangs *self, const struct thread_look *thread)
{
	return (struct holder){ state_of(self, thread)->comm, thread->sleeper.pid,
				thread->sleeper.tid };
}

static const struct object *object_of(struct hangs *self, const struct thread_look *thread)
{
	const struct thread_look *holder = holder_for(self, thread);
	struct object *object = &state_of(self, thread)->object;

	if (!object_names_find(&self->sites->namer->objects, thread->sleeper.object, object))
		return NULL;
	*object = *object_intern(&self->pool, object);
	if (holder)
		object->holder = as_holder(self, holder);
	return object;
}

static uint64_t sampled_stack(struct hangs *self, uint32_t tid)
{
	const struct last_sample *sample = &self->samples[tid % REMEMBERED_SAMPLES];

	if (sample->tid != tid || sample->at_ns + SAMPLE_LASTS_NS < self->report_ns ||
	    !store_keep(self->sites->namer->store, sample->user_stack))
		return STACK_NONE;
	return sample->user_stack;
}

/* A thread that has moved on since the survey is shown where it is now. */
static void look_closely(struct hangs *self, const struct thread_look *thread)
{
	struct hung_thread *state = state_of(self, thread);
	struct finding_party *party = &state->party;
	struct wait_namer *namer = self->sites->namer;
	struct thread_look now = { .on_cpu = true };
	uint64_t user_stack;

	if (party->comm)
		return;
	looker_look_closely(&self->looker, thread->sleeper.tid, &now);
	user_stack = now.on_cpu ? sampled_stack(self, thread->sleeper.tid) :
				  copies_stack(self->sites->copies, now.sleeper.user_stack);
	*party = (struct finding_party){
		.comm = state->comm,
		.user = stack_copy(&self->pool, store_named(namer->store, user_stack),
				   DETAIL_PLACE),
		.pid = thread->sleeper.pid,
		.tid = thread->sleeper.tid,
		.doing = !now.on_cpu && now.sleeper.state ? DOING_WAITING : DOING_RUNNING,
	};
	party->function = own_function(party->user);
	if (party->doing == DOING_RUNNING)
		return;
	party->kernel =
		stack_copy(&self->pool, name_kernel_stack(namer, &now.sleeper), DETAIL_LINE);
	party->kind = wait_kind_at(party->user, party->kernel);
	if (now.switches == thread->switches)
		party->object = object_of(self, thread);
	if (now.began)
		party->waiting_ns = self->report_ns - MIN(now.began, self->report_ns);
}

/* All are looked at before the report is made, as a look brings records that change names. */
static void look_at_holders(struct hangs *self)
{
	vec_each(thread, &self->survey.threads) {
		const struct thread_look *holder = thread;

		if (!thread->traced || thread->began + HUNG_NS > self->report_ns)
			continue;
		while ((holder = holder_for(self, holder)) && !state_of(self, holder)->party.comm)
			look_closely(self, holder);
	}
	vec_each(knot, &self->deadlocks)
		vec_each(member, &knot->cycle)
			if (self->threads[*member].in_deadlock)
				look_closely(self, &self->survey.threads.at[*member]);
}

int hangs_look(struct hangs *self, uint64_t report_ns, bool patient)
{
	int err = looker_survey(&self->looker, patient, &self->survey);

	self->report_ns = report_ns;
	pool_free(&self->pool);
	free(self->threads);
	self->threads = xcalloc(self->survey.threads.len + 1, sizeof(*self->threads));
	for (size_t i = 0; i < self->survey.threads.len; i++)
		memcpy(self->threads[i].comm, self->survey.threads.at[i].sleeper.comm, COMM_SIZE);
	knots_free(&self->deadlocks);
	self->deadlocks = survey_deadlocks(&self->survey);
	vec_each(knot, &self->deadlocks)
		if (deadlock_began(&self->survey, knot) + DEADLOCK_NS <= now_ns())
			vec_each(member, &knot->members)
				self->threads[*member].in_deadlock = true;
	look_at_holders(self);
	return err;
}

/* Its `comm` is NULL if the thread was not looked at closely. */
static const struct finding_party *party_of(struct hangs *self, const struct thread_look *thread)
{
	struct hung_thread *state = state_of(self, thread);
	const struct actor_key key = actor_key_of(thread->sleeper.pid, thread->sleeper.tid,
						  thread->incarnation, state->comm);

	state->party.title = cast_actor(self->sites->cast, &key)->title;
	return &state->party;
}

/* Where no thread bears out that the futex is a lock's, the stack has to. */
static bool is_in_pthread_lock(const struct stack *user)
{
	for (size_t i = 0; i < MIN(user->depth, LOCKING_FRAMES); i++)
		if (strstr(user->frames[i]->name, "pthread_mutex_") ||
		    strstr(user->frames[i]->name, "pthread_rwlock_"))
			return true;
	return false;
}

static const char *root_at(struct hangs *self, const struct thread_look *thread,
			   const struct finding_party *party)
{
	struct hung_thread *state = state_of(self, thread);

	if (state->in_deadlock)
		return CAUSE_DEADLOCK;
	if (thread->release != RELEASE_BY_NOBODY || !party->object ||
	    !survey_is_steady(&self->survey, thread) || !is_in_pthread_lock(party->user))
		return CAUSE_STILL_BLOCKED;
	if (thread->owner_elsewhere)
		return CAUSE_OWNER_FORKED;
	state->object.holder =
		(struct holder){ DEAD_HOLDER, thread->sleeper.pid, thread->holder_tid };
	return CAUSE_OWNER_DIED;
}

void hangs_complete(struct hangs *self, uint32_t number, size_t most_hops, struct finding *finding)
{
	const struct thread_look *last = &self->survey.threads.at[number - 1], *next;
	const struct finding_party *party = &finding->sleeper;

	finding->sleeper.object = object_of(self, last);
	state_of(self, last)->passed_by = number;
	while (party->object && (next = holder_for(self, last)) && party_of(self, next)->comm &&
	       state_of(self, next)->passed_by != number) {
		if (most_hops && finding->hop_count == most_hops) {
			finding->name = CAUSE_ELSEWHERE;
			finding->hung = true;
			return;
		}
		finding->has_gap = finding->hop_count == MAX_CAUSE_HOPS;
		finding->hop_count += !finding->has_gap;
		party = party_of(self, next);
		finding->hops[finding->hop_count - 1] = *party;
		state_of(self, next)->passed_by = number;
		last = next;
	}
	finding->name = root_at(self, last, party);
	finding->hung = finding->hop_count || !streq(finding->name, CAUSE_STILL_BLOCKED);
}

/* False if a member has run after all. */
static bool describe_cycle(struct hangs *self, const node_list *cycle,
			   struct finding_party *members, struct object *objects)
{
	const struct thread_look *threads = self->survey.threads.at;

	for (size_t i = 0; i < cycle->len; i++) {
		members[i] = *party_of(self, &threads[cycle->at[i]]);
		if (!members[i].object)
			return false;
		objects[i] = *members[i].object;
		objects[i].holder = as_holder(self, &threads[cycle->at[(i + 1) % cycle->len]]);
		members[i].object = &objects[i];
	}
	return true;
}

static void report_knot(struct hangs *self, const struct knot *knot, struct causes *causes)
{
	struct finding_party *members = xcalloc(knot->cycle.len, sizeof(*members));
	struct object *objects = xcalloc(knot->cycle.len, sizeof(*objects));

	if (self->threads[knot->members.at[0]].in_deadlock &&
	    describe_cycle(self, &knot->cycle, members, objects))
		causes_add_deadlock(causes, members, knot->cycle.len);
	free(members);
	free(objects);
}

void hangs_report_deadlocks(struct hangs *self, struct causes *causes)
{
	vec_each(knot, &self->deadlocks)
		report_knot(self, knot, causes);
}

void hangs_report_deadlock_behind(struct hangs *self, const struct site *root,
				  struct causes *causes)
{
	const struct thread_look *thread = &self->survey.threads.at[root->pid - 1];

	for (size_t hops = 0; thread && !state_of(self, thread)->in_deadlock; hops++)
		thread = hops < self->survey.threads.len ? holder_for(self, thread) : NULL;
	vec_each(knot, &self->deadlocks)
		vec_each(member, &knot->members)
			if (&self->survey.threads.at[*member] == thread)
				return report_knot(self, knot, causes);
}
