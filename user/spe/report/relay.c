#include "spe/report/relay.h"

#include <semaphore.h>
#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/thread.h"

/* A thread that has to wait is slow to wake, so each needs a lead on the other. */
#define LOTS 32
/* Waking the decoder takes the taker's time, so it gets lots back by the group. */
#define GROUP 8
_Static_assert(LOTS % GROUP == 0 && LOTS > GROUP, "the lots are several whole groups");

/* The lots go round. An empty one is the last. */
struct relay {
	struct spe_recording *recording;
	struct spe_progress progress;
	sem_t filled, emptied;
	atomic_int refusal; /* the taker's error */
	int result;
	struct captured_log said; /* by the decoder, for the taker's thread to say */
	struct spe_lot *filling;
	struct spe_lot lots[LOTS];
};

static struct spe_lot *lot_after(struct relay *relay, struct spe_lot *lot)
{
	return lot + 1 == relay->lots + LOTS ? relay->lots : lot + 1;
}

static bool begins_group(const struct relay *relay, const struct spe_lot *lot)
{
	return (lot - relay->lots) % GROUP == 0;
}

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue;
}

static void pass_on(struct relay *relay)
{
	sem_post(&relay->filled);
	relay->filling = lot_after(relay, relay->filling);
	if (begins_group(relay, relay->filling))
		await(&relay->emptied);
	relay->filling->count = 0;
}

/* Afterwards, the lot that is being filled can take a record of the present chunk. */
static int make_room(struct relay *relay, const struct spe_recording *recording)
{
	struct spe_lot *lot = relay->filling;

	if (lot->count && (lot->count == SPE_LOT_RECORDS || lot->cpu != recording->chunk.cpu ||
			   lot->tid != recording->chunk.tid)) {
		pass_on(relay);
		lot = relay->filling;
		if (relay->refusal)
			return relay->refusal;
	}
	lot->cpu = recording->chunk.cpu;
	lot->tid = recording->chunk.tid;
	lot->has_source_names = recording->has_source_names;
	return 0;
}

static int add_span(void *context, const struct spe_recording *recording,
		    const struct spe_span *span)
{
	struct relay *relay = context;
	int err = make_room(relay, recording);

	if (!err && span->kind == SPE_SPAN_RECORD)
		relay->filling->records[relay->filling->count++] = span->record;
	return err;
}

static int skim(void *context, struct spe_recording *recording, struct cursor *bytes)
{
	struct relay *relay = context;
	int err = make_room(relay, recording);
	struct spe_lot *lot = relay->filling;

	if (!err)
		lot->count +=
			spe_decoder_skim(&recording->decoder, bytes, lot->records + lot->count,
					 SPE_LOT_RECORDS - lot->count);
	return err;
}

static int decode_all(void *context)
{
	struct relay *relay = context;
	const struct spe_visitor visitor = { NULL, add_span, relay, relay->progress, skim };

	return spe_recording_decode(relay->recording, &visitor);
}

static void decode(void *context)
{
	struct relay *relay = context;

	relay->result = log_collect(&relay->said, decode_all, relay);
	if (relay->filling->count)
		pass_on(relay);
	sem_post(&relay->filled);
}

int spe_relay(struct spe_recording *recording, struct spe_progress progress,
	      int (*take)(void *context, const struct spe_lot *lot), void *context)
{
	autofree struct relay *relay = xnew(struct relay);
	pthread_t decoder;
	int err;

	relay->recording = recording;
	relay->progress = progress;
	relay->filling = relay->lots;
	sem_init(&relay->filled, 0, 0);
	sem_init(&relay->emptied, 0, LOTS / GROUP - 1);
	err = thread_start(&decoder, "bpfprof-decode", decode, relay);
	if (err)
		return log_error(err,
				 "cannot start a thread: %m; raise ulimit -u, or the pids limit");
	for (struct spe_lot *lot = relay->lots; await(&relay->filled), lot->count;
	     lot = lot_after(relay, lot)) {
		err = err ?: take(context, lot);
		if (err)
			relay->refusal = err;
		if (begins_group(relay, lot + 1))
			sem_post(&relay->emptied);
	}
	pthread_join(decoder, NULL);
	if (!err && relay->said.error[0])
		log_error(-EINVAL, "%s", relay->said.error);
	return err ?: relay->result;
}
