#include "waits/hangs/survey.h"

#include <signal.h>

#include "base/cleanup.h"
#include "base/util.h"

#define SIGNAL_BIT(number) (1ULL << ((number)-1))
/* Handlers for these do not feed a program's own pipe. glibc keeps 32 and 33 for itself. */
#define SIGNALS_OF_NO_WORK \
	(SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGBUS) | \
	 SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(32) | \
	 SIGNAL_BIT(33))

/* The processes of which any one can end a wait. */
struct releasers {
	pid_list pids;
	bool all_ends; /* every open file that matters was found */
	bool all_references; /* and nothing else refers to those: no message, no unseen process */
};

static void releasers_free(struct releasers *releasers)
{
	vec_free(&releasers->pids);
}

static int by_ids(const void *left, const void *right)
{
	const struct thread_look *a = left, *b = right;

	return compare(a->sleeper.pid, b->sleeper.pid) ?: compare(a->sleeper.tid, b->sleeper.tid);
}

static uint64_t shared_by(const struct descriptor_look *descriptor)
{
	return descriptor->pipe ?: descriptor->file;
}

static int by_shared(const void *left, const void *right)
{
	const struct descriptor_look *a = left, *b = right;

	return compare(shared_by(a), shared_by(b)) ?: compare(a->file, b->file);
}

static int by_number(const void *a, const void *b)
{
	return compare(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The index of the first item that is not below `key`. */
static size_t lower_bound(const void *key, const void *items, size_t count, size_t size,
			  int (*order)(const void *, const void *))
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (order((const char *)items + middle * size, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static size_t index_of(const thread_looks *threads, uint32_t pid, uint32_t tid)
{
	const struct thread_look key = { .sleeper = { .pid = pid, .tid = tid } };

	return lower_bound(&key, threads->at, threads->len, sizeof(key), by_ids);
}

static const struct thread_look *find(const thread_looks *threads, uint32_t pid, uint32_t tid)
{
	size_t i = index_of(threads, pid, tid);

	return i < threads->len && threads->at[i].sleeper.pid == pid &&
			       threads->at[i].sleeper.tid == tid ?
		       &threads->at[i] :
		       NULL;
}

void survey_sort(struct survey *survey)
{
	vec_sort(&survey->earlier, by_ids);
	vec_sort(&survey->threads, by_ids);
	vec_sort(&survey->descriptors, by_shared);
	vec_each(thread, &survey->threads) {
		const struct descriptor_look key = {
			.file = thread->borrowed_file,
			.pipe = thread->other_ends ? thread->shared : 0,
		};
		descriptor_looks *all = &survey->descriptors;
		size_t i = lower_bound(&key, all->at, all->len, sizeof(key), by_shared);

		/* A call that is under way has a reference of its own, but lets nobody else in. */
		for (; key.file && i < all->len && all->at[i].file == key.file; i++)
			all->at[i].references--;
	}
}

void survey_free(struct survey *survey)
{
	vec_free(&survey->earlier);
	vec_free(&survey->threads);
	vec_free(&survey->descriptors);
}

const struct thread_look *survey_thread(const struct survey *survey, uint32_t pid, uint32_t tid)
{
	return find(&survey->threads, pid, tid);
}

bool survey_is_steady(const struct survey *survey, const struct thread_look *thread)
{
	const struct thread_look *earlier =
		find(&survey->earlier, thread->sleeper.pid, thread->sleeper.tid);

	return earlier && thread->release && !earlier->on_cpu && !thread->on_cpu &&
	       earlier->switches == thread->switches && earlier->release == thread->release &&
	       earlier->holder_tid == thread->holder_tid && earlier->shared == thread->shared;
}

static bool can_release(const struct descriptor_look *descriptor, enum release release)
{
	return release == RELEASE_BY_SHARERS ||
	       (release == RELEASE_BY_WRITERS ? descriptor->writes : descriptor->reads);
}

static void drop_repeats(pid_list *pids)
{
	size_t kept = 0;

	vec_sort(pids, by_number);
	vec_each(pid, pids)
		if (!kept || pids->at[kept - 1] != *pid)
			pids->at[kept++] = *pid;
	pids->len = kept;
}

static struct releasers sharers_of(const struct survey *survey, const struct thread_look *thread)
{
	const descriptor_looks *all = &survey->descriptors;
	const struct descriptor_look key = { .pipe = thread->shared };
	size_t i = lower_bound(&key, all->at, all->len, sizeof(key), by_shared), files = 0;
	struct releasers releasers = { .all_references = true };

	while (i < all->len && shared_by(&all->at[i]) == thread->shared) {
		const struct descriptor_look *first = &all->at[i];
		bool matters = can_release(first, thread->release);
		size_t count = 0;

		for (; i < all->len && all->at[i].file == first->file; i++, count++)
			if (matters)
				vec_push(&releasers.pids, all->at[i].pid);
		files += matters;
		releasers.all_references &= !matters || first->references <= count;
	}
	releasers.all_ends = files == (thread->other_ends ?: 1);
	drop_repeats(&releasers.pids);
	return releasers;
}

static struct releasers releasers_of(const struct survey *survey, const struct thread_look *thread)
{
	struct releasers releasers = { .all_ends = true, .all_references = true };

	if (thread->shared)
		return sharers_of(survey, thread);
	if (thread->holder_pid)
		vec_push(&releasers.pids, thread->holder_pid);
	return releasers;
}

static const struct thread_look *first_alive(const struct survey *survey, uint32_t pid)
{
	const struct thread_look *leader = survey_thread(survey, pid, pid);
	const thread_looks *threads = &survey->threads;

	if (leader && !leader->ended)
		return leader;
	for (size_t i = index_of(threads, pid, 0);
	     i < threads->len && threads->at[i].sleeper.pid == pid; i++)
		if (!threads->at[i].ended)
			return &threads->at[i];
	return NULL;
}

/* Each process that shares a locked file holds that lock, so any of them may be named. */
const struct thread_look *survey_holder(const struct survey *survey,
					const struct thread_look *thread)
{
	cleanup_with(releasers_free) struct releasers releasers = releasers_of(survey, thread);

	if (thread->release == RELEASE_BY_THREAD)
		return survey_thread(survey, thread->holder_pid, thread->holder_tid);
	if (thread->holder_pid)
		return first_alive(survey, thread->holder_pid);
	if (!releasers.pids.len || !releasers.all_ends ||
	    (thread->release != RELEASE_BY_SHARERS && releasers.pids.len > 1))
		return NULL;
	return first_alive(survey, releasers.pids.at[0]);
}

/* Whether only those releasers can end the wait: no timer, no signal handler and no stranger. */
static bool is_endless(const struct thread_look *thread, const struct releasers *releasers)
{
	if (thread->timed || thread->named_pipe || !releasers->all_ends ||
	    !releasers->all_references || thread->caught_signals & SIGNAL_BIT(SIGALRM))
		return false;
	vec_each(pid, &releasers->pids)
		if (*pid == thread->sleeper.pid && thread->release == RELEASE_BY_WRITERS &&
		    thread->caught_signals & ~SIGNALS_OF_NO_WORK)
			return false;
	return true;
}

/*
 * Node i of the graph is thread i. If that is the first of its process, node count + i is the
 * process, which can go on if any of its threads can. With `surely`, a node has releasers only if
 * they are sure to be all.
 */
static node_list edges_of_thread(const struct survey *survey, const struct thread_look *thread,
				 bool surely)
{
	cleanup_with(releasers_free) struct releasers releasers = releasers_of(survey, thread);
	const struct thread_look *holder;
	const thread_looks *threads = &survey->threads;
	node_list edges = {};

	if (surely && !(survey_is_steady(survey, thread) && is_endless(thread, &releasers)))
		return edges;
	if (thread->release == RELEASE_BY_THREAD) {
		holder = survey_holder(survey, thread);
		if (holder)
			vec_push(&edges, holder - threads->at);
		return edges;
	}
	vec_each(pid, &releasers.pids) {
		if (first_alive(survey, *pid)) {
			vec_push(&edges, threads->len + index_of(threads, *pid, 0));
		} else if (surely) {
			edges.len = 0;
			break;
		}
	}
	return edges;
}

static node_list edges_of_process(const thread_looks *threads, size_t first, bool surely)
{
	uint32_t pid = threads->at[first].sleeper.pid;
	node_list edges = {};
	size_t i;

	if (first && threads->at[first - 1].sleeper.pid == pid)
		return edges;
	for (i = first; i < threads->len && threads->at[i].sleeper.pid == pid; i++)
		if (!threads->at[i].ended)
			vec_push(&edges, i);
	if (surely && i - first != threads->at[first].threads)
		edges.len = 0;
	return edges;
}

static wait_for_graph graph_of(const struct survey *survey, bool surely)
{
	wait_for_graph graph = {};

	vec_each(thread, &survey->threads)
		vec_push(&graph, edges_of_thread(survey, thread, surely));
	for (size_t i = 0; i < survey->threads.len; i++)
		vec_push(&graph, edges_of_process(&survey->threads, i, surely));
	return graph;
}

/* For each node, whether a target leads to it. The caller frees it. */
static bool *reached_from_targets(const struct survey *survey)
{
	cleanup_with(wait_for_graph_free) wait_for_graph graph = graph_of(survey, false);
	bool *reached = xcalloc(graph.len + 1, sizeof(*reached));
	node_list pending = {};

	for (size_t i = 0; i < survey->threads.len; i++)
		if (survey->threads.at[i].traced)
			vec_push(&pending, i);
	while (pending.len) {
		size_t node = pending.at[--pending.len];

		if (reached[node])
			continue;
		reached[node] = true;
		vec_each(next, &graph.at[node])
			vec_push(&pending, *next);
	}
	vec_free(&pending);
	return reached;
}

pid_list survey_awaited(const struct survey *survey, bool *needs_descriptors)
{
	autofree bool *reached = reached_from_targets(survey);
	pid_list pids = {};

	*needs_descriptors = false;
	vec_each(thread, &survey->threads) {
		struct releasers releasers;

		if (!reached[thread - survey->threads.at] || !thread->release)
			continue;
		*needs_descriptors |= thread->shared != 0;
		releasers = releasers_of(survey, thread);
		vec_each(pid, &releasers.pids)
			vec_push(&pids, *pid);
		if (thread->release == RELEASE_BY_NOBODY)
			vec_push(&pids, thread->sleeper.pid);
		releasers_free(&releasers);
	}
	drop_repeats(&pids);
	return pids;
}

static void keep_below(node_list *nodes, size_t limit)
{
	size_t kept = 0;

	vec_each(node, nodes)
		if (*node < limit)
			nodes->at[kept++] = *node;
	nodes->len = kept;
}

knot_list survey_deadlocks(const struct survey *survey)
{
	cleanup_with(wait_for_graph_free) wait_for_graph graph = graph_of(survey, true);
	cleanup_with(knots_free) knot_list all = knots_of(&graph);
	autofree bool *reached = reached_from_targets(survey);
	knot_list knots = {};

	vec_each(knot, &all) {
		if (!reached[knot->members.at[0]])
			continue;
		keep_below(&knot->members, survey->threads.len);
		keep_below(&knot->cycle, survey->threads.len);
		vec_push(&knots, *knot);
		*knot = (struct knot){};
	}
	return knots;
}
