#include "agent/history/historian.h"

#include <malloc.h>
#include <utlist.h>

#include "agent/history/store.h"
#include "base/cleanup.h"
#include "base/thread.h"

#define MOST_WAITING_BYTES (12 << 20)
#define MOST_WAITING_PIECES 30
/* Its disk is taken to be hung once one job has lasted so long. */
#define HUNG_NS (10 * NS_PER_S)
#define TIME_TO_FINISH_S 2

enum fate {
	FATE_WRITTEN,
	FATE_FAILED,
	FATE_BEHIND,
	FATES,
};

static const struct metric pieces_metric = {
	.name = "history_writes_total",
	.help = "Stretches of time on their way into the history. All but those written are gaps.",
	.labels = { "result" },
};

static const struct metric trimmed_metric = {
	.name = "history_trims_total",
	.help = "Times that detail, stalls or steps went before their time, to keep to the size.",
};

static const struct metric bytes_metric = {
	.name = "history_bytes",
	.type = METRIC_GAUGE,
	.help = "The room that the history takes.",
};

static const struct metric busy_metric = {
	.name = "history_busy_seconds",
	.type = METRIC_GAUGE,
	.help = "For how long the write or read that is under way has lasted.",
};

struct historian {
	struct store store; /* the thread's, while that runs */
	pthread_t thread;
	bool running;
	bool told_behind; /* the collecting thread's */
	bool told_failure; /* the thread's */

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t work;
	struct exchange *exchange; /* NULL once the orders are no longer its to touch */
	struct step_piece *pieces;
	struct order *orders;
	size_t waiting_bytes, waiting_pieces;
	bool stopping;
	uint64_t busy_since_ns; /* 0 while it rests */
	uint64_t fates[FATES], bytes, trimmed;
};

int historian_open(struct historian **historian, const char *directory, struct retention retention)
{
	struct historian *self = *historian = xnew(struct historian);
	int err = store_open(&self->store, directory, retention);

	pthread_mutex_init(&self->lock, NULL);
	pthread_cond_init(&self->work, NULL);
	self->bytes = err ? 0 : db_bytes(&self->store.db);
	return err;
}

struct job {
	struct historian *self;
	struct step_piece *piece;
	bool kept;
	struct question question;
	bool navigable;
	struct answer *answer;
};

static int run_job(void *context)
{
	struct job *job = context;
	struct store *store = &job->self->store;

	return job->piece ? store_add(store, job->piece, &job->kept) :
			    history_answer(&store->dictionary, &job->question, job->navigable,
					   &job->answer);
}

/* It is called with the lock, and does the job without it. */
static int run_unlocked(struct job *job, struct captured_log *said)
{
	struct historian *self = job->self;
	uint64_t bytes;
	int err;

	self->busy_since_ns = now_ns();
	pthread_mutex_unlock(&self->lock);
	err = log_collect(said, run_job, job);
	bytes = db_bytes(&self->store.db);
	db_recover(&self->store.db);
	piece_free(job->piece);
	malloc_trim(0); /* or the largest job would set the memory for good */
	pthread_mutex_lock(&self->lock);
	self->busy_since_ns = 0;
	self->bytes = bytes ?: self->bytes;
	self->trimmed = self->store.upkeep.trimmed;
	return err;
}

/* A failure is told once. After that the counter speaks, until a write succeeds. */
static void write_piece(struct historian *self)
{
	struct job job = { .self = self, .piece = self->pieces };
	size_t bytes = piece_bytes(job.piece);
	struct captured_log said;
	int err;

	LL_DELETE(self->pieces, job.piece);
	err = run_unlocked(&job, &said);
	self->waiting_bytes -= bytes;
	self->waiting_pieces--;
	self->fates[job.kept ? FATE_WRITTEN : FATE_FAILED]++;
	if (err && !self->told_failure && self->exchange)
		log_warning("history: %s", said.error);
	else if (!err && self->told_failure && self->exchange)
		log_info("The history is being written again.");
	self->told_failure = err;
}

static void fill_order(struct historian *self)
{
	struct order *order = self->orders;
	struct job job = { .self = self,
			   .question = question_copy(&order->question),
			   .navigable = order_is_navigable(order) };
	struct captured_log said;

	LL_DELETE(self->orders, order);
	run_unlocked(&job, &said);
	question_free(&job.question);
	if (!self->exchange)
		return answer_free(job.answer);
	order->answer = job.answer;
	if (!job.answer)
		order->refusal = xstrdup(said.error);
	mailbox_post(&self->exchange->to_renderer, order);
}

static void work(void *context)
{
	struct historian *self = context;

	pthread_mutex_lock(&self->lock);
	while (self->exchange && (self->pieces || self->orders || !self->stopping)) {
		if (self->pieces)
			write_piece(self);
		else if (self->orders)
			fill_order(self);
		else
			pthread_cond_wait(&self->work, &self->lock);
	}
	pthread_mutex_unlock(&self->lock);
	store_close(&self->store);
}

int historian_start(struct historian *self, struct exchange *exchange)
{
	int err;

	self->exchange = exchange;
	err = thread_start(&self->thread, "historian", work, self);
	self->running = !err;
	return err ? log_error(err, "cannot start a thread: %m; raise the limit on tasks") : 0;
}

void historian_stop(struct historian *self)
{
	struct timespec deadline;

	if (!self->running)
		return;
	pthread_mutex_lock(&self->lock);
	self->stopping = true;
	pthread_cond_signal(&self->work);
	pthread_mutex_unlock(&self->lock);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += TIME_TO_FINISH_S;
	self->running = pthread_timedjoin_np(self->thread, NULL, &deadline);
	if (!self->running)
		return;
	pthread_mutex_lock(&self->lock);
	self->exchange = NULL;
	if (self->waiting_pieces)
		log_warning(
			"the history's disk does not answer, so its last %zu steps may be lost; "
			"check that disk",
			self->waiting_pieces);
	pthread_mutex_unlock(&self->lock);
	pthread_detach(self->thread);
}

/* A thread that is stuck keeps all that it has. */
void historian_close(struct historian *self)
{
	if (!self || self->running)
		return;
	store_close(&self->store);
	free(self);
}

void historian_add(struct historian *self, struct step_piece *piece)
{
	size_t bytes = piece_bytes(piece);
	bool has_room;

	pthread_mutex_lock(&self->lock);
	has_room = !self->waiting_pieces || (self->waiting_pieces < MOST_WAITING_PIECES &&
					     self->waiting_bytes + bytes <= MOST_WAITING_BYTES);
	if (has_room) {
		LL_APPEND(self->pieces, piece);
		self->waiting_bytes += bytes;
		self->waiting_pieces++;
		pthread_cond_signal(&self->work);
	} else {
		self->fates[FATE_BEHIND]++;
	}
	pthread_mutex_unlock(&self->lock);
	if (!has_room && !self->told_behind)
		log_warning("history: its disk does not answer, or is too slow, so steps are being "
			    "dropped; check that disk, or move --data-dir to another");
	self->told_behind = !has_room;
	if (!has_room)
		piece_free(piece);
}

static uint64_t busy_ns(const struct historian *self)
{
	return self->busy_since_ns ? now_ns() - self->busy_since_ns : 0;
}

void historian_ask(struct historian *self, struct order *order)
{
	pthread_mutex_lock(&self->lock);
	LL_APPEND(self->orders, order);
	pthread_cond_signal(&self->work);
	pthread_mutex_unlock(&self->lock);
}

bool historian_is_stuck(struct historian *self)
{
	bool stuck;

	pthread_mutex_lock(&self->lock);
	stuck = busy_ns(self) >= HUNG_NS || (self->told_behind && self->waiting_pieces > 1);
	pthread_mutex_unlock(&self->lock);
	return stuck;
}

void historian_export(struct historian *self, struct metrics *metrics)
{
	static const char *const fates[FATES] = { "written", "failed", "behind" };

	pthread_mutex_lock(&self->lock);
	for (enum fate fate = 0; fate < FATES; fate++)
		series_of(metrics, &pieces_metric, LABELS(fates[fate]))->value =
			(double)self->fates[fate];
	series_of(metrics, &trimmed_metric, NULL)->value = (double)self->trimmed;
	series_of(metrics, &bytes_metric, NULL)->value = (double)self->bytes;
	series_of(metrics, &busy_metric, NULL)->value = seconds(busy_ns(self));
	pthread_mutex_unlock(&self->lock);
}
