/*
 * planted HOME [REQUESTS [STALLS [MS]]]: a server thread with STALLS slow requests among its quick
 * ones. It waits for them in an `epoll` loop, on a `queue` or in a `read`; or it has a `flood` of
 * them, so that its epoll never sleeps.
 *
 * It prints a line for each request that was slow, whether planted or not. The server worked on it
 * from `from_ns` to `to_ns`. It was idle or at the last one until `sent_ns`, and had the next one
 * at `next_ns`. A queue shows only when the server sleeps there, so the requests from one such
 * sleep to the next count as one. Each planted one comes after a pause, which is no part of it.
 */
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "../why/work.h"

#define SHORT_WAITS 40

enum home {
	EPOLL,
	QUEUE,
	READ,
	FLOOD
};

static enum home home;
static long requests, stalls;
static int64_t stall_ns;
static _Atomic int64_t sent_ns;
static _Atomic pid_t server_tid;
static int asks[2], answers[2], errands[2], results[2], orders[2], epoll;
static pthread_mutex_t cache_lock, queue_lock;
static pthread_cond_t queue_filled;
static bool queued;

static FRAME void parse_everything(void)
{
	compute(stall_ns);
}

static FRAME void back_off(void)
{
	rest(stall_ns);
}

static FRAME void refill_cache(void)
{
	rest(stall_ns);
}

static FRAME void read_cache(void)
{
	put(orders[1]);
	get(results[0]);
	pthread_mutex_lock(&cache_lock);
	pthread_mutex_unlock(&cache_lock);
}

/* It begins once the server waits, so that a late server makes for a longer request. */
static FRAME void *keep_cache(void *unused)
{
	name_thread("refiller");
	while (get(orders[0])) {
		pthread_mutex_lock(&cache_lock);
		put(results[1]);
		await_asleep(server_tid);
		refill_cache();
		pthread_mutex_unlock(&cache_lock);
	}
	return unused;
}

static FRAME void look_up_row(int64_t ns)
{
	rest(ns);
}

static FRAME void *help(void *unused)
{
	int64_t ns;

	name_thread("helper");
	while (read(errands[0], &ns, sizeof(ns)) == sizeof(ns)) {
		look_up_row(ns);
		put(results[1]);
	}
	return unused;
}

static FRAME void ask_helper(int64_t ns)
{
	MUST(write(errands[1], &ns, sizeof(ns)) == sizeof(ns));
	get(results[0]);
}

static FRAME void ask_once(void)
{
	ask_helper(stall_ns);
}

static FRAME void ask_often(void)
{
	for (int i = 0; i < SHORT_WAITS; i++)
		ask_helper(stall_ns / SHORT_WAITS);
}

/* `root` is the function that the first cause ends in. */
static const struct plant {
	void (*stall)(void);
	const char *kind, *root;
} plants[] = {
	{ parse_everything, "busy", "parse_everything" },
	{ back_off, "wait", "back_off" },
	{ read_cache, "wait", "refill_cache" },
	{ ask_once, "wait", "look_up_row" },
	{ ask_often, "busy", "look_up_row" },
};

/* Returns whether a tracer can have seen it. */
static FRAME bool await_request(void)
{
	struct epoll_event event;
	bool slept = false;

	if (home == EPOLL || home == FLOOD)
		MUST(epoll_wait(epoll, &event, 1, -1) == 1);
	if (home == EPOLL || home == READ)
		get(asks[0]);
	if (home != QUEUE)
		return true;
	pthread_mutex_lock(&queue_lock);
	while (!queued) {
		long blocked = times_blocked();

		pthread_cond_wait(&queue_filled, &queue_lock);
		slept |= times_blocked() > blocked;
	}
	queued = false;
	pthread_mutex_unlock(&queue_lock);
	return slept;
}

static const struct plant *plant_of(long request)
{
	long every = requests / (stalls + 1), number = request / every;

	return request % every || !number || number > stalls ? NULL :
							       &plants[number % COUNT_OF(plants)];
}

static FRAME void handle(const struct plant *plant)
{
	if (plant)
		plant->stall();
}

static struct request {
	const struct plant *plant;
	int64_t sent_ns, from_ns, to_ns, next_ns;
} slow[10000];
static size_t slow_count;

static void keep_if_slow(const struct request *request)
{
	if (request->next_ns - request->sent_ns >= stall_ns / 2 && slow_count < COUNT_OF(slow))
		slow[slow_count++] = *request;
}

static FRAME void *serve(void *unused)
{
	struct request last = {};
	int64_t done_ns = now_ns();

	name_thread("server");
	server_tid = gettid();
	for (long request = 0; request < requests; request++) {
		const struct plant *plant = plant_of(request);
		long blocked = plant ? times_blocked() : 0;
		bool was_home = await_request();

		last.next_ns = now_ns();
		if (request && was_home)
			keep_if_slow(&last);
		if (was_home || !request)
			last.sent_ns = plant && times_blocked() > blocked ? sent_ns : done_ns;
		if (was_home || plant) {
			last.from_ns = last.next_ns;
			last.plant = plant;
		}
		handle(plant);
		done_ns = now_ns();
		if (was_home || plant)
			last.to_ns = done_ns;
		if (home == FLOOD)
			compute(10000);
		else
			put(answers[1]);
	}
	/* On a busy CPU it may never have slept at its queue again. */
	last.next_ns = now_ns();
	keep_if_slow(&last);
	return unused;
}

static FRAME void send_requests(void)
{
	for (long request = 0; request < requests && home != FLOOD; request++) {
		if (plant_of(request))
			pause_ns(10 * MS);
		sent_ns = now_ns();
		if (home == QUEUE) {
			pthread_mutex_lock(&queue_lock);
			queued = true;
			pthread_mutex_unlock(&queue_lock);
			pthread_cond_signal(&queue_filled);
		} else {
			put(asks[1]);
		}
		get(answers[0]);
	}
}

int main(int argc, char **argv)
{
	static const char *const homes[] = { "epoll", "queue", "read", "flood" };
	pthread_t server;

	while (home < COUNT_OF(homes) && (argc < 2 || strcmp(argv[1], homes[home]) != 0))
		home++;
	requests = number_argument(argc, argv, 2, 100000);
	stalls = number_argument(argc, argv, 3, 50);
	stall_ns = number_argument(argc, argv, 4, 120) * MS;
	MUST(home < COUNT_OF(homes) && requests > stalls && !pipe(asks) && !pipe(answers) &&
	     !pipe(errands) && !pipe(results) && !pipe(orders));
	epoll = epoll_create1(0);
	MUST(!epoll_ctl(epoll, EPOLL_CTL_ADD, home == FLOOD ? eventfd(1, 0) : asks[0],
			&(struct epoll_event){ .events = EPOLLIN }));
	start_thread_at(keep_cache, NULL);
	start_thread_at(help, NULL);
	gate("ready");
	server = start_thread_at(serve, NULL);
	send_requests();
	pthread_join(server, NULL);
	for (const struct request *at = slow; at < slow + slow_count; at++)
		printf("{\"kind\": \"%s\", \"root\": \"%s\", \"planted_ns\": %" PRId64
		       ", \"sent_ns\": %" PRId64 ", \"from_ns\": %" PRId64 ", \"to_ns\": %" PRId64
		       ", \"next_ns\": %" PRId64 "}\n",
		       at->plant ? at->plant->kind : "", at->plant ? at->plant->root : "",
		       at->plant ? stall_ns : 0, at->sent_ns, at->from_ns, at->to_ns, at->next_ns);
	gate("done");
	return 0;
}
