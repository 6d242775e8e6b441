#include "model/causes.h"

#include "base/numbering.h"
#include "base/util.h"
#include "model/idle.h"

/* Of each list, so many rows are told apart by their callers. */
#define TOLD_APART 100

/* All that threads of one name waited in one place, on whatever object; or, with only the name set,
 * anywhere. */
struct place_tally {
	struct standpoint place;
	struct place_facts facts;
	UT_hash_handle hh;
};

static struct place_facts *facts_of(struct causes *causes, const struct standpoint *place)
{
	struct standpoint plain = *place;
	struct place_tally *tally;

	plain.object = NULL;
	tally = hash_find(causes->places, &plain);
	if (!tally) {
		tally = xnew(struct place_tally);
		tally->place = plain;
		hash_add(causes->places, place, tally);
	}
	return &tally->facts;
}

static struct place_facts *facts_of_name(struct causes *causes, const char *comm)
{
	return facts_of(causes, &(struct standpoint){ .comm = comm });
}

static const char *keep_text(struct causes *causes, const char *text)
{
	return text ? intern(&causes->pool, text) : NULL;
}

static const struct stack *keep_stack(struct causes *causes, const struct stack *stack,
				      enum frame_detail detail)
{
	return stack ? stack_copy(&causes->pool, stack, detail) :
		       stack_intern(&causes->pool, NULL, 0);
}

/* Call sites in one function are one place here. */
static struct standpoint standpoint_of(struct causes *causes, const struct finding_party *party)
{
	return (struct standpoint){
		.comm = keep_text(causes, party->comm),
		.user = keep_stack(causes, party->user, DETAIL_FUNCTION),
		.place = keep_text(causes, party->function),
		.object = object_intern_bare(&causes->pool, party->object),
		.kind = party->doing == DOING_WAITING ? party->kind : 0,
		.doing = party->doing,
	};
}

static struct example example_of(struct causes *causes, const struct finding_party *party)
{
	return (struct example){ party->pid,
				 party->among_others,
				 keep_text(causes, party->title),
				 keep_stack(causes, party->user, DETAIL_LINE),
				 keep_stack(causes, party->kernel, DETAIL_LINE),
				 object_intern(&causes->pool, party->object),
				 party->tid,
				 party->waiting_ns };
}

static struct cause *cause_of(struct causes *causes, const struct finding *finding)
{
	struct standpoint hops[MAX_CAUSE_HOPS];
	struct cause_key key;
	struct cause *cause;

	for (size_t i = 0; i < finding->hop_count; i++)
		hops[i] = standpoint_of(causes, &finding->hops[i]);
	key = (struct cause_key){
		.sleeper = standpoint_of(causes, &finding->sleeper),
		.hops = intern_bytes(&causes->pool, hops, finding->hop_count * sizeof(*hops)),
		.name = keep_text(causes, finding->name),
		.file = keep_text(causes, finding->file),
		.hop_count = finding->hop_count,
		.kind = finding->kind,
		.has_gap = finding->has_gap,
		.hung = finding->hung,
		.pid = causes->by_process ? finding->sleeper.pid : 0,
	};
	cause = hash_find(causes->table, &key);
	if (!cause) {
		cause = xnew(struct cause);
		cause->key = key;
		hash_add(causes->table, key, cause);
	}
	return cause;
}

static void add_rival(struct causes *causes, struct cause *cause, struct rival rival)
{
	rival.comm = keep_text(causes, rival.comm);
	rival.cgroup = keep_text(causes, rival.cgroup);
	vec_each(known, &cause->rivals) {
		if (known->comm == rival.comm && known->cgroup == rival.cgroup &&
		    known->pid == rival.pid) {
			known->ns += rival.ns;
			return;
		}
	}
	vec_push(&cause->rivals, rival);
}

void cause_times_add(struct cause_times *to, const struct cause_times *times)
{
	to->ns += times->ns;
	to->count += times->count;
	to->max_ns = MAX(to->max_ns, times->max_ns);
	to->ongoing_ns += times->ongoing_ns;
	if (times->since_ns && (!to->since_ns || times->since_ns < to->since_ns))
		to->since_ns = times->since_ns;
}

void causes_add(struct causes *causes, const struct finding *finding)
{
	uint64_t ns = finding->times.ns + finding->times.ongoing_ns;
	struct cause *cause;
	bool of_several;

	if (!ns)
		return;
	cause = cause_of(causes, finding);
	of_several = cause->sleeper.among_others ||
		     (cause->largest_ns && cause->sleeper.pid != finding->sleeper.pid);
	cause->judged_idle_ns += finding->idle ? ns : 0;
	cause_times_add(&cause->times, &finding->times);
	spread_add(&cause->spread, finding->spread);
	vec_each(rival, &finding->rivals)
		add_rival(causes, cause, *rival);
	if (ns > cause->largest_ns) {
		cause->largest_ns = ns;
		cause->behind = finding->behind;
		cause->cgroup = keep_text(causes, finding->cgroup);
		cause->sleeper = example_of(causes, &finding->sleeper);
		for (size_t i = 0; i < finding->hop_count; i++)
			cause->hops[i] = example_of(causes, &finding->hops[i]);
	}
	cause->sleeper.among_others |= of_several;
	place_facts_add(facts_of(causes, &cause->key.sleeper), finding);
	facts_of_name(causes, cause->key.sleeper.comm)->ns += finding->times.ns;
}

void causes_add_running(struct causes *causes, const char *comm, uint32_t pid, uint64_t running_ns,
			uint64_t ready_ns)
{
	if (running_ns > causes->busiest.running_ns)
		causes->busiest = (typeof(causes->busiest)){ keep_text(causes, comm), pid,
							     running_ns, ready_ns };
}

void causes_add_deadlock(struct causes *causes, const struct finding_party *members, size_t count)
{
	struct deadlock deadlock = {};

	for (size_t i = 0; i < count; i++)
		vec_push(&deadlock.members, (struct deadlocked){ standpoint_of(causes, &members[i]),
								 example_of(causes, &members[i]) });
	vec_push(&causes->deadlocks, deadlock);
}

void causes_add_step(struct causes *causes, const struct path_step *step)
{
	struct path_step kept = *step;

	kept.comm = keep_text(causes, step->comm);
	kept.title = keep_text(causes, step->title);
	kept.function = keep_text(causes, step->function);
	vec_push(&causes->path, kept);
}

static int largest_first(const void *left, const void *right)
{
	const struct cause *a = *(const struct cause *const *)left;
	const struct cause *b = *(const struct cause *const *)right;

	return compare(b->times.ns, a->times.ns)			 ?:
		       compare(b->times.ongoing_ns, a->times.ongoing_ns) ?:
		       compare(a->sleeper.pid, b->sleeper.pid);
}

static int largest_rival_first(const void *a, const void *b)
{
	return compare(((const struct rival *)b)->ns, ((const struct rival *)a)->ns);
}

static int earliest_first(const void *a, const void *b)
{
	return compare(((const struct path_step *)a)->start_ns,
		       ((const struct path_step *)b)->start_ns);
}

static size_t frames_in_common(const struct standpoint *a, const struct standpoint *b)
{
	size_t count = 0;

	if (a->comm != b->comm || a->place != b->place || a->user == b->user)
		return 0;
	while (count < MIN(a->user->depth, b->user->depth) &&
	       a->user->frames[count] == b->user->frames[count])
		count++;
	return count;
}

/* Some programs do all their waiting in one function. */
static const char *telling_caller(const struct causes *causes, const struct cause *cause)
{
	const cause_list *lists[] = { &causes->ranked, &causes->idle };
	const struct standpoint *own = &cause->key.sleeper;
	bool outside = false;
	size_t common = 0;

	for (size_t list = 0; list < ARRAY_SIZE(lists); list++)
		for (size_t i = 0; i < MIN(lists[list]->len, TOLD_APART); i++)
			if (lists[list]->at[i]->times.ns >= cause->times.ns / 10)
				common = MAX(
					common,
					frames_in_common(own, &lists[list]->at[i]->key.sleeper));
	for (size_t i = 0; i < own->user->depth; i++) {
		const struct stack_frame *frame = own->user->frames[i];

		if (outside && i >= common && frame_is_function(frame))
			return frame->name;
		outside |= frame->name == own->place && i < common;
	}
	return NULL;
}

static void tell_apart(const struct causes *causes, cause_list *list)
{
	for (size_t i = 0; i < MIN(list->len, TOLD_APART); i++)
		list->at[i]->caller = telling_caller(causes, list->at[i]);
}

static double share_of(uint64_t ns, uint64_t whole_ns)
{
	return (double)ns / (double)MAX(whole_ns, 1);
}

void causes_end_at(struct causes *causes, uint64_t end_ns)
{
	for (struct cause *cause = causes->table; cause; cause = cause->hh.next)
		if (cause->times.since_ns && cause->times.since_ns < end_ns)
			cause->sleeper.waiting_ns = end_ns - cause->times.since_ns;
}

static bool is_idle(const struct causes *causes, const struct cause *cause,
		    const struct place_facts *facts, uint64_t duration_ns)
{
	if (causes->judged)
		return cause->judged_idle_ns > (cause->times.ns + cause->times.ongoing_ns) / 2;
	if (cause_is_sampled(&cause->key))
		return parked_is_idle(&cause->key.sleeper);
	return cause->key.hung ? hang_is_idle(&cause->key, facts->aim) :
				 place_is_idle(&cause->key.sleeper, facts, duration_ns);
}

void causes_rank(struct causes *causes, uint64_t duration_ns, size_t top)
{
	struct cause *cause;

	causes->top = top;
	for (cause = causes->table; cause; cause = cause->hh.next) {
		const struct place_facts *facts = facts_of(causes, &cause->key.sleeper);

		cause->idle = !causes->all_ranked && is_idle(causes, cause, facts, duration_ns);
		cause->threads = facts->threads;
		vec_sort(&cause->rivals, largest_rival_first);
		vec_push(cause->idle ? &causes->idle : &causes->ranked, cause);
		*(cause->idle ? &causes->idle_ns : &causes->ranked_ns) += cause->times.ns;
		if (!cause->idle && cause->key.kind == WAKER_NONE && !cause->key.hung &&
		    !cause_is_sampled(&cause->key))
			causes->unexplained_ns += cause->times.ns;
	}
	for (cause = causes->table; cause; cause = cause->hh.next) {
		cause->share = share_of(cause->times.ns,
					cause->idle ? causes->idle_ns : causes->ranked_ns);
		cause->share_of_name = share_of(cause->times.ns,
						facts_of_name(causes, cause->key.sleeper.comm)->ns);
	}
	vec_sort(&causes->ranked, largest_first);
	vec_sort(&causes->idle, largest_first);
	vec_sort(&causes->path, earliest_first);
	tell_apart(causes, &causes->ranked);
	tell_apart(causes, &causes->idle);
}

static void cause_free(struct cause *cause)
{
	vec_free(&cause->rivals);
	free(cause->spread);
	free(cause);
}

void causes_clear(struct causes *causes)
{
	hash_free(causes->table, cause_free);
	hash_free(causes->places, free);
	pool_free(&causes->pool);
	vec_free(&causes->ranked);
	vec_free(&causes->idle);
	vec_free(&causes->path);
	vec_each(deadlock, &causes->deadlocks)
		vec_free(&deadlock->members);
	vec_free(&causes->deadlocks);
	*causes = (struct causes){};
}

uint64_t causes_computing_ns(const struct causes *causes)
{
	uint64_t ns = 0;

	vec_each(cause, &causes->ranked)
		ns += (*cause)->key.kind == CAUSE_CPU ? (*cause)->times.ns : 0;
	return ns;
}

static int largest_story_first(const void *a, const void *b)
{
	return compare(((const struct story *)b)->ns, ((const struct story *)a)->ns);
}

/* The same for all causes of one story. */
struct story_key {
	const struct cause *alone;
	struct standpoint points[MAX_CAUSE_HOPS + 1];
};

static struct story_key story_key_of(const struct cause *cause)
{
	const struct cause_key *key = &cause->key;
	struct story_key story = { .points = { key->sleeper } };

	if (key->kind != CAUSE_CPU)
		return (struct story_key){ .alone = cause };
	memcpy(story.points + 1, key->hops, key->hop_count * sizeof(*key->hops));
	story.points[key->hop_count] = (struct standpoint){ .comm = last_standpoint(key)->comm };
	return story;
}

story_list stories_of(const cause_list *list)
{
	struct numbering known = {};
	story_list stories = {};

	for (size_t i = 0; i < list->len && list->at[i]->times.ns; i++) {
		struct story_key key = story_key_of(list->at[i]);
		bool fresh;
		size_t number = number_of(&known, &key, sizeof(key), &fresh);

		if (number > stories.len)
			vec_push(&stories, (struct story){});
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): numbers start at 1
		stories.at[number - 1].ns += list->at[i]->times.ns;
		vec_push(&stories.at[number - 1].causes, list->at[i]);
	}
	numbering_free(&known);
	vec_sort(&stories, largest_story_first);
	return stories;
}

void stories_free(story_list *stories)
{
	vec_each(story, stories)
		vec_free(&story->causes);
	vec_free(stories);
}

bool cause_is_sampled(const struct cause_key *key)
{
	return key->kind == WAKER_NONE && key->name && streq(key->name, CAUSE_SAMPLED);
}

const char *doing_name(enum doing doing)
{
	static const char *const names[] = { "waiting", "running", "unborn", "unknown" };

	return names[doing];
}

const char *cause_kind_name(uint32_t kind)
{
	return kind == CAUSE_CPU ? "cpu" : waker_kind_name(kind);
}

const char *step_state_name(enum step_state state)
{
	static const char *const names[STEP_STATES] = { "running", "runnable", "blocked" };

	return names[state];
}
