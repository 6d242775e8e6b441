#include "agent/push/pusher.h"

#include <utlist.h>

#include "abi/types.h"
#include "base/cleanup.h"
#include "base/gzip.h"
#include "base/thread.h"
#include "base/util.h"
#include "out/style.h"

/* Profiles that wait to be encoded are large, and requests that wait to be sent are small. */
#define MOST_UNENCODED_BYTES (2 * KEPT_BYTES)
#define MOST_QUEUED_BYTES (8 << 20)
#define MOST_QUEUED 360
#define FIRST_PAUSE_NS NS_PER_S
#define LONGEST_PAUSE_NS (60 * NS_PER_S)
#define LONGEST_RETRY_AFTER_S 3600
#define TIME_TO_FINISH_S 1
/* libcurl looks once a second whether to give up, but may be stuck in looking up a name. */
#define TIME_TO_GIVE_UP_S 2

struct request {
	char *body;
	size_t size;
	struct request *next;
};

struct pusher {
	const struct protocol *protocol;
	pthread_t thread;
	bool running;
	_Atomic uint64_t give_up_ns;

	/* The thread's own. */
	struct client *client;
	struct containers containers;
	struct request *requests; /* oldest first */
	uint64_t pause_ns, retry_at_ns;
	long told_status; /* of the failure that was last told; -1 after a success */

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t work;
	VEC(struct kept *) profiles;
	size_t unencoded_bytes, queued;
	struct push_counts counts;
	bool told_full;
};

int pusher_open(struct pusher **pusher, struct client_settings settings)
{
	struct pusher *self = *pusher = xnew(struct pusher);

	self->protocol = settings.protocol;
	self->give_up_ns = UINT64_MAX;
	self->told_status = -1;
	pthread_mutex_init(&self->lock, NULL);
	pthread_cond_init(&self->work, NULL);
	settings.give_up_ns = &self->give_up_ns;
	return client_open(&self->client, &settings);
}

static struct request *encode(struct pusher *self, const struct report *report)
{
	cleanup_with(services_free) struct services services =
		services_of(report, &self->containers);
	struct request *request = xnew(struct request);
	FILE *out = words_begin(&request->body, &request->size);

	self->protocol->write(out, report, &services);
	words_end(out, "");
	if (self->protocol->gzip) {
		autofree char *plain = request->body;

		request->body = gzip_bytes(plain, &request->size);
	}
	return request;
}

/* All the functions down to work() are called with the lock, and let go of it for what is slow. */
static void count_fate(struct pusher *self, enum push_fate fate)
{
	self->counts.profiles[fate]++;
	if (fate == PUSH_QUEUE_FULL && !self->told_full)
		log_warning(
			"%s: its queue is full, so profiles are being dropped; bring the receiver "
			"back, or lengthen --push-interval",
			self->protocol->name);
	if (fate != PUSH_REFUSED)
		self->told_full = fate == PUSH_QUEUE_FULL;
}

static void remove_oldest(struct pusher *self, enum push_fate fate)
{
	struct request *request = self->requests;

	self->requests = request->next;
	self->counts.queued_bytes -= request->size;
	self->queued--;
	count_fate(self, fate);
	free(request->body);
	free(request);
}

static void encode_oldest(struct pusher *self)
{
	struct kept *profile = self->profiles.at[0];
	size_t bytes = kept_bytes(profile);
	struct request *request;

	memmove(self->profiles.at, self->profiles.at + 1, --self->profiles.len * sizeof(profile));
	pthread_mutex_unlock(&self->lock);
	request = encode(self, &profile->report);
	kept_free(profile);
	pthread_mutex_lock(&self->lock);
	self->unencoded_bytes -= bytes;
	LL_APPEND(self->requests, request);
	self->counts.queued_bytes += request->size;
	self->queued++;
	while (self->requests &&
	       (self->counts.queued_bytes > MOST_QUEUED_BYTES || self->queued > MOST_QUEUED))
		remove_oldest(self, PUSH_QUEUE_FULL);
}

/* Each kind of failure is told once. After that the counters speak, until a push succeeds. */
static void tell_failure(struct pusher *self, long status, const char *why, bool retries)
{
	const char *name = self->protocol->name;

	if (status == self->told_status || self->give_up_ns != UINT64_MAX)
		return;
	self->told_status = status;
	if (!status)
		log_warning("%s: cannot push: %s; it is tried again, but check --%s and --push-ca",
			    name, why, name);
	else if (retries)
		log_warning(
			"%s: the receiver answers %ld: %.200s; it is tried again, but check the "
			"receiver's load",
			name, status, why);
	else
		log_warning("%s: the receiver answers %ld, and profiles are dropped: %.200s; check "
			    "--%s, "
			    "--%s-headers, and that it takes profiles",
			    name, status, why, name, name);
}

/* Chance keeps a fleet from coming back all at once. */
static void put_off(struct pusher *self, uint64_t retry_after_s)
{
	uint64_t now = now_ns();

	self->pause_ns = MIN(2 * self->pause_ns ?: FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
	self->retry_at_ns = now + MAX(self->pause_ns / 2 + mix(0, now) % (self->pause_ns / 2),
				      MIN(retry_after_s, LONGEST_RETRY_AFTER_S) * NS_PER_S);
	self->counts.retries++;
}

static void send_oldest(struct pusher *self)
{
	const struct protocol *protocol = self->protocol;
	autofree char *rejection = NULL;
	struct reply reply;
	bool taken;

	pthread_mutex_unlock(&self->lock);
	reply = client_post(self->client, self->requests->body, self->requests->size);
	pthread_mutex_lock(&self->lock);
	if (!reply.status || protocol->may_retry(reply.status)) {
		tell_failure(self, reply.status, reply.body, true);
		put_off(self, reply.retry_after_s);
		return;
	}
	if (reply.status / 100 == 2 && protocol->rejection)
		rejection = protocol->rejection(reply.body, reply.size);
	taken = reply.status / 100 == 2 && !rejection;
	if (taken)
		self->told_status = -1;
	else
		tell_failure(self, reply.status, rejection ?: reply.body, false);
	self->pause_ns = 0;
	remove_oldest(self, taken ? PUSH_DELIVERED : PUSH_REFUSED);
}

static void rest_for(struct pusher *self, uint64_t ns)
{
	struct timespec until;

	clock_gettime(CLOCK_MONOTONIC, &until);
	ns += until.tv_nsec;
	until = (struct timespec){ until.tv_sec + (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
	pthread_cond_clockwait(&self->work, &self->lock, CLOCK_MONOTONIC, &until);
}

static void work(void *context)
{
	struct pusher *self = context;

	pthread_mutex_lock(&self->lock);
	for (uint64_t now; (now = now_ns()) < self->give_up_ns;) {
		if (self->profiles.len)
			encode_oldest(self);
		else if (self->requests && now >= self->retry_at_ns)
			send_oldest(self);
		else if (self->give_up_ns != UINT64_MAX)
			break;
		else
			rest_for(self, self->requests ? self->retry_at_ns - now : LONGEST_PAUSE_NS);
	}
	pthread_mutex_unlock(&self->lock);
}

int pusher_start(struct pusher *self)
{
	int err = thread_start(&self->thread, self->protocol->name, work, self);

	self->running = !err;
	return err ? log_error(err, "cannot start a thread: %m; raise the limit on tasks") : 0;
}

void pusher_add(struct pusher *self, struct kept *profile)
{
	pthread_mutex_lock(&self->lock);
	if (self->unencoded_bytes + kept_bytes(profile) > MOST_UNENCODED_BYTES ||
	    self->profiles.len >= MOST_QUEUED) {
		count_fate(self, PUSH_QUEUE_FULL);
	} else {
		profile->holders++;
		self->unencoded_bytes += kept_bytes(profile);
		vec_push(&self->profiles, profile);
		pthread_cond_signal(&self->work);
	}
	pthread_mutex_unlock(&self->lock);
}

struct push_counts pusher_counts(struct pusher *self)
{
	struct push_counts counts;

	pthread_mutex_lock(&self->lock);
	counts = self->counts;
	pthread_mutex_unlock(&self->lock);
	return counts;
}

void pusher_stop(struct pusher *self)
{
	pthread_mutex_lock(&self->lock);
	self->give_up_ns = MIN(self->give_up_ns, now_ns() + TIME_TO_FINISH_S * NS_PER_S);
	pthread_cond_signal(&self->work);
	pthread_mutex_unlock(&self->lock);
}

/* A thread that is stuck keeps all that it has. */
void pusher_close(struct pusher *self)
{
	struct timespec deadline;
	bool stuck;

	if (!self)
		return;
	pusher_stop(self);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += TIME_TO_FINISH_S + TIME_TO_GIVE_UP_S;
	stuck = self->running && pthread_timedjoin_np(self->thread, NULL, &deadline);
	pthread_mutex_lock(&self->lock);
	if (self->queued + self->profiles.len)
		log_warning("%s: the last %zu profiles were not delivered; check the receiver",
			    self->protocol->name, self->queued + self->profiles.len);
	pthread_mutex_unlock(&self->lock);
	if (stuck)
		return;
	vec_each(profile, &self->profiles)
		kept_free(*profile);
	vec_free(&self->profiles);
	while (self->requests)
		remove_oldest(self, PUSH_REFUSED);
	containers_free(&self->containers);
	client_close(self->client);
	free(self);
}
