/*
 * Makes the kernel work. The arguments are steps, each a word and its value, done in order:
 *
 *	cpu N		stay on this CPU
 *	file PATH	the file of the steps that follow
 *	everywhere N	on two CPUs at once: N short timers, N packets, N wakeups of each other
 *	flood N		N loopback UDP packets, each of which is one NET_RX softirq
 *	relay MS	pump data through a TCP relay
 *	reads N		N direct reads, one at a time
 *	syncs N		N writes, each synced by a work item, aio_fsync_work
 *	backlog N	queue N such items, and then keep every worker off the CPU
 *	starve N	N bursts of packets, after each of which ksoftirqd is kept off the CPU
 *	leds N		N changes of the console's LEDs, which a tasklet makes
 *
 * It prints one object: its pid, its times, and what the steps measured.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/aio_abi.h>
#include <linux/kd.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../workload.h"

#define BLOCK 4096
#define BATCH 100
#define HOLD_OFF_NS (50 * MS)
#define SEGMENTS 32

static const char *path;
static char buffer[16 * BLOCK] __attribute__((aligned(BLOCK)));

static void stay_on(long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	MUST(sched_setaffinity(0, sizeof(set), &set) == 0);
}

static void be_real_time(bool on)
{
	MUST(sched_setscheduler(0, on ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){ on }) ==
	     0);
}

static void spin(int64_t ns)
{
	for (int64_t end = now_ns() + ns; now_ns() < end;)
		continue;
}

static int bound_socket(int type, struct sockaddr_in *address)
{
	socklen_t size = sizeof(*address);
	int fd = socket(AF_INET, type, 0);

	*address = (struct sockaddr_in){ .sin_family = AF_INET };
	address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	MUST(fd >= 0 && bind(fd, address, size) == 0 && getsockname(fd, address, &size) == 0);
	return fd;
}

static int socket_to_itself(void)
{
	struct sockaddr_in address;
	int fd = bound_socket(SOCK_DGRAM, &address);

	MUST(connect(fd, &address, sizeof(address)) == 0);
	return fd;
}

static void bounce(int fd, long packets)
{
	char byte = 0;

	for (long i = 0; i < packets; i++)
		MUST(send(fd, &byte, 1, 0) == 1 && recv(fd, &byte, 1, 0) == 1);
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Tells the time of a packet in the median batch, which rare disturbances do not move. */
static void flood(long packets)
{
	long batches = packets / BATCH;
	double *times = calloc(batches + 1, sizeof(*times));
	int fd = socket_to_itself();

	MUST(times);
	for (long i = 0; i < batches; i++) {
		int64_t start = now_ns();

		bounce(fd, BATCH);
		times[i] = (double)(now_ns() - start) / BATCH;
	}
	bounce(fd, packets % BATCH);
	qsort(times, batches, sizeof(*times), by_value);
	printf("\"packet_ns\": %.1f, ", times[batches / 2]);
	free(times);
}

struct side {
	long cpu, count;
	int in, out;
};

static void *keep_cpu_busy(void *argument)
{
	const struct side *side = argument;
	int fd = socket_to_itself();
	char byte = 0;

	stay_on(side->cpu);
	prctl(PR_SET_TIMERSLACK, 1);
	bounce(fd, side->count);
	for (long i = 0; i < side->count; i++) {
		usleep(side->cpu == i % 2 ? 50 : 150);
		MUST(write(side->out, &byte, 1) == 1 && read(side->in, &byte, 1) == 1);
	}
	return NULL;
}

static void everywhere(long count)
{
	int there[2], back[2];
	struct side sides[2];
	pthread_t threads[2];

	MUST(pipe(there) == 0 && pipe(back) == 0);
	sides[0] = (struct side){ 0, count, back[0], there[1] };
	sides[1] = (struct side){ 1, count, there[0], back[1] };
	for (int i = 0; i < 2; i++)
		MUST(pthread_create(&threads[i], NULL, keep_cpu_busy, &sides[i]) == 0);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static void connect_pair(int ends[2])
{
	struct sockaddr_in address;
	int listener = bound_socket(SOCK_STREAM, &address);

	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	MUST(listen(listener, 1) == 0 && connect(ends[0], &address, sizeof(address)) == 0);
	ends[1] = accept(listener, NULL, NULL);
	MUST(ends[1] >= 0);
}

static void pass_block(const int ends[2])
{
	MUST(send(ends[0], buffer, BLOCK, 0) == BLOCK);
	MUST(recv(ends[1], buffer, BLOCK, MSG_WAITALL) == BLOCK);
}

static void relay(long ms)
{
	int to_relay[2], to_sink[2];

	connect_pair(to_relay);
	connect_pair(to_sink);
	for (int64_t end = now_ns() + ms * MS; now_ns() < end;) {
		pass_block(to_relay);
		pass_block(to_sink);
	}
}

static int open_file(int flags)
{
	int fd = open(path, flags, 0600);

	MUST(fd >= 0);
	return fd;
}

static void reads(long count)
{
	int fd = open_file(O_RDONLY | O_DIRECT);

	for (long i = 0; i < count; i++)
		MUST(pread(fd, buffer, BLOCK, i * BLOCK) == BLOCK);
}

static void queue_sync(aio_context_t context, int fd)
{
	struct iocb request = { .aio_lio_opcode = IOCB_CMD_FSYNC, .aio_fildes = fd };

	MUST(syscall(SYS_io_submit, context, 1, &(struct iocb *){ &request }) == 1);
}

static void await_sync(aio_context_t context)
{
	struct io_event event;

	MUST(syscall(SYS_io_getevents, context, 1, 1, &event, NULL) == 1 && event.res == 0);
}

static void syncs(long count)
{
	int fd = open_file(O_WRONLY | O_CREAT);
	aio_context_t context = 0;

	MUST(syscall(SYS_io_setup, 1, &context) == 0);
	for (long i = 0; i < count; i++) {
		MUST(pwrite(fd, buffer, BLOCK, i % BATCH * BLOCK) == BLOCK);
		queue_sync(context, fd);
		await_sync(context);
	}
}

static void backlog(long count)
{
	int fd = open_file(O_WRONLY | O_CREAT);
	aio_context_t context = 0;
	int64_t start = now_ns();

	MUST(syscall(SYS_io_setup, count, &context) == 0);
	be_real_time(true);
	for (long i = 0; i < count; i++)
		queue_sync(context, fd);
	spin(HOLD_OFF_NS);
	be_real_time(false);
	for (long i = 0; i < count; i++)
		await_sync(context);
	printf("\"held_ns\": %lld, \"backlog_ns\": %" PRId64 ", ", HOLD_OFF_NS, now_ns() - start);
}

/* A loopback device of our own, which cuts a large send into packets before it queues them. */
static void use_segmenting_loopback(void)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
		struct rtattr attribute;
		uint32_t segments;
	} request = {
		.header = { .nlmsg_len = sizeof(request),
			    .nlmsg_type = RTM_SETLINK,
			    .nlmsg_flags = NLM_F_REQUEST },
		.link = { .ifi_index = 1, .ifi_flags = IFF_UP, .ifi_change = IFF_UP },
		.attribute = { RTA_LENGTH(sizeof(uint32_t)), IFLA_GSO_MAX_SEGS },
		.segments = 1,
	};
	int fd;

	MUST(unshare(CLONE_NEWNET) == 0);
	fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
	MUST(fd >= 0 && send(fd, &request, sizeof(request), 0) == sizeof(request));
}

/* With net.core.netdev_budget and dev_weight at 1, most of a burst is left to ksoftirqd. */
static void starve(long bursts)
{
	int fd;

	use_segmenting_loopback();
	fd = socket_to_itself();
	MUST(setsockopt(fd, SOL_UDP, UDP_SEGMENT, &(int){ 1 }, sizeof(int)) == 0);
	be_real_time(true);
	for (long i = 0; i < bursts; i++) {
		MUST(send(fd, buffer, SEGMENTS, 0) == SEGMENTS);
		spin(HOLD_OFF_NS);
		for (int packet = 0; packet < SEGMENTS; packet++)
			MUST(recv(fd, buffer, 1, 0) == 1);
	}
	be_real_time(false);
}

static void leds(long count)
{
	int fd = open_file(O_WRONLY | O_NOCTTY);

	for (long i = 0; i < count; i++) {
		MUST(ioctl(fd, KDSETLED, i % 2) == 0);
		usleep(1000);
	}
}

static void do_step(const char *word, const char *value)
{
	static const struct {
		const char *word;
		void (*run)(long);
	} steps[] = {
		{ "cpu", stay_on },	{ "everywhere", everywhere }, { "flood", flood },
		{ "relay", relay },	{ "reads", reads },	      { "syncs", syncs },
		{ "backlog", backlog }, { "starve", starve },	      { "leds", leds },
	};

	if (strcmp(word, "file") == 0) {
		path = value;
		return;
	}
	for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++) {
		if (strcmp(word, steps[i].word) == 0) {
			steps[i].run(strtol(value, NULL, 10));
			return;
		}
	}
	errno = EINVAL;
	workload_die(word);
}

int main(int argc, char **argv)
{
	int64_t start, cpu_start;

	gate("ready");
	start = now_ns();
	cpu_start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	printf("{\"pid\": %d, ", getpid());
	for (int i = 1; i + 1 < argc; i += 2)
		do_step(argv[i], argv[i + 1]);
	printf("\"cpu_ns\": %" PRId64 ", \"elapsed_ns\": %" PRId64 "}\n",
	       clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_start, now_ns() - start);
	gate("done");
	return 0;
}
