#include "waits/hangs/looker.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/numbering.h"
#include "base/util.h"
#include "loader/iterator.h"

/* Each look leads one process further along a chain. */
#define MOST_LOOKS 64
#define NAP_US 10000

struct gathering {
	struct spool *spool;
	thread_looks *threads;
};

static int take_thread(void *context, const void *record)
{
	struct gathering *gathering = context;

	vec_push(gathering->threads, *(const struct thread_look *)record);
	spool_catch_up(gathering->spool);
	return 0;
}

static int take_descriptor(void *context, const void *record)
{
	vec_push((descriptor_looks *)context, *(const struct descriptor_look *)record);
	return 0;
}

static int look_again(const struct looker *looker, bool with_descriptors, struct survey *survey)
{
	struct gathering gathering = { looker->spool, &survey->threads };
	int err = 0;

	vec_free(&survey->earlier);
	survey->earlier = survey->threads;
	survey->threads = (thread_looks){};
	survey->descriptors.len = 0;
	if (with_descriptors)
		err = iterator_run(looker->descriptors,
				   &(struct iterator_reader){ sizeof(struct descriptor_look),
							      take_descriptor,
							      &survey->descriptors });
	err = err   ?:
		      iterator_run(looker->threads,
				   &(struct iterator_reader){ sizeof(struct thread_look),
							      take_thread, &gathering });
	survey_sort(survey);
	return err;
}

/* Returns whether any of them is new. */
static bool blame_awaited(const struct looker *looker, const struct survey *survey,
			  struct numbering *blamed, bool *needs_descriptors)
{
	pid_list pids = survey_awaited(survey, needs_descriptors);
	bool any = false, fresh;

	vec_each(pid, &pids) {
		reach_blame(&looker->reach, *pid);
		number_of(blamed, pid, sizeof(*pid), &fresh);
		any |= fresh;
	}
	vec_free(&pids);
	return any;
}

uint64_t deadlock_began(const struct survey *survey, const struct knot *knot)
{
	uint64_t began = 0;

	vec_each(member, &knot->members)
		began = MAX(began, survey->threads.at[*member].began);
	return began;
}

/* Returns whether there was any to wait for. */
static bool await_young_deadlocks(const struct looker *looker, const struct survey *survey)
{
	cleanup_with(knots_free) knot_list knots = survey_deadlocks(survey);
	uint64_t until = 0;

	vec_each(knot, &knots)
		until = MAX(until, deadlock_began(survey, knot) + DEADLOCK_NS);
	if (now_ns() >= until)
		return false;
	while (now_ns() < until) {
		usleep(NAP_US);
		spool_catch_up(looker->spool);
	}
	return true;
}

int looker_survey(const struct looker *looker, bool patient, struct survey *survey)
{
	cleanup_with(numbering_free) struct numbering blamed = {};
	bool with_descriptors = false, grew = true, needs_descriptors;
	int err = 0;

	survey_free(survey);
	/* A process that is new in one look has its second in the next. */
	for (int looks = 0; looks < MOST_LOOKS && !err; looks++) {
		bool had_grown = grew;

		err = look_again(looker, with_descriptors, survey);
		grew = blame_awaited(looker, survey, &blamed, &needs_descriptors) ||
		       (needs_descriptors && !with_descriptors);
		with_descriptors |= needs_descriptors;
		if (!grew && (!had_grown || !looks))
			break;
	}
	if (!err && patient && await_young_deadlocks(looker, survey))
		err = look_again(looker, with_descriptors, survey);
	return err;
}

bool looker_look_closely(const struct looker *looker, uint32_t tid, struct thread_look *thread)
{
	thread_looks found = {};
	struct gathering gathering = { looker->spool, &found };
	bool exists;

	*looker->takes_stacks = true;
	iterator_run_on(looker->threads, (pid_t)tid,
			&(struct iterator_reader){ sizeof(*thread), take_thread, &gathering });
	*looker->takes_stacks = false;
	exists = found.len;
	if (exists)
		*thread = found.at[0];
	vec_free(&found);
	return exists;
}
