#include "sym/files/reader.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sym/files/desk.h"

#define SLICE_NS (5 * NS_PER_MS)
/*
 * Slow calls draw on one allowance, which is renewed after a while without any. A call may take
 * half of what is left. So neither many hung mounts nor one that crawls can hold us up for long.
 */
#define ALLOWANCE_NS (2 * NS_PER_S)
#define RENEW_AFTER_NS (5 * NS_PER_S)
#define SLOW_NS (100 * NS_PER_MS)
#define LEAST_PATIENCE_NS (25 * NS_PER_MS)
/* A file system that was given up is left alone for so long, even if it answers meanwhile. */
#define SHUN_NS (2 * NS_PER_S)
#define EXIT_PATIENCE_NS (200 * NS_PER_MS)

struct hang {
	char *mount;
	uint64_t since_ns;
	bool missed_confining;
};

static struct reader {
	pid_t pid;
	bool dead;
	int socket;
	struct desk *desks;
	struct hang hangs[DESKS]; /* of the desks that are given up */
	uint64_t spent_ns, last_slow_ns, recoveries;
	mount_list hung_mounts;
	const cap_value_t *capabilities;
	size_t capability_count;
	void (*work)(void *context);
	void *context;
} reader;

static int cannot_start(int err)
{
	return log_error(err, "cannot start the process that reads the targets' files: %m; raise "
			      "ulimit -n, -u and -v");
}

int reader_start(void)
{
	struct desk *desks = mmap(NULL, DESKS * sizeof(*desks), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int ends[2] = { -EBADF, -EBADF }, err;
	pid_t pid = -1;

	if (desks == MAP_FAILED)
		return cannot_start(-errno);
	for (struct desk *desk = desks; desk < desks + DESKS; desk++) {
		sem_init(&desk->asked, true, 0);
		sem_init(&desk->answered, true, 0);
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
		pid = fork();
	err = -errno;
	if (pid == 0)
		desks_serve(desks, ends[1]);
	close_at(&ends[1]);
	if (pid < 0) {
		close_at(&ends[0]);
		munmap(desks, DESKS * sizeof(*desks));
		return cannot_start(err);
	}
	reader = (struct reader){ .pid = pid, .socket = ends[0], .desks = desks };
	return 0;
}

void mount_list_free(mount_list mounts)
{
	vec_each(mount, &mounts)
		free(*mount);
	vec_free(&mounts);
}

/* A reader with a thread that is stuck cannot be reaped, and is left to init. */
void reader_stop(void)
{
	uint64_t deadline = now_ns() + EXIT_PATIENCE_NS;

	if (!reader.pid)
		return;
	close(reader.socket);
	while (waitpid(reader.pid, NULL, WNOHANG) == 0 && now_ns() < deadline)
		usleep(200);
	munmap(reader.desks, DESKS * sizeof(*reader.desks));
	for (size_t i = 0; i < DESKS; i++)
		free(reader.hangs[i].mount);
	mount_list_free(reader.hung_mounts);
	reader = (struct reader){};
}

pid_t reader_pid(void)
{
	return reader.pid;
}

void reader_while_waiting(void (*work)(void *context), void *context)
{
	reader.work = work;
	reader.context = context;
}

void reader_pause(void)
{
	usleep(SLICE_NS / 1000);
	if (reader.work)
		reader.work(reader.context);
}

/* A thread that only lacks a CPU says nothing about the file system. */
static bool is_runnable(const struct desk *desk)
{
	autofree char *path = xasprintf("/proc/%d/task/%d/stat", reader.pid, desk->tid);
	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	char line[128] = "";

	return fd >= 0 && read(fd, line, sizeof(line) - 1) > 0 && strstr(line, ") R ");
}

static bool answers_within_slice(struct desk *desk)
{
	uint64_t until = now_ns() + SLICE_NS;
	const struct timespec time = { (time_t)(until / NS_PER_S), (long)(until % NS_PER_S) };

	return sem_clockwait(&desk->answered, CLOCK_MONOTONIC, &time) == 0;
}

static uint64_t patience_ns(void)
{
	if (now_ns() - reader.last_slow_ns > RENEW_AFTER_NS)
		reader.spent_ns = 0;
	return MAX((ALLOWANCE_NS - MIN(reader.spent_ns, ALLOWANCE_NS)) / 2, LEAST_PATIENCE_NS);
}

static bool has_died(void)
{
	reader.dead = poll(&(struct pollfd){ .fd = reader.socket }, 1, 0) > 0;
	return reader.dead;
}

static bool await_answer(struct desk *desk)
{
	uint64_t patience = patience_ns(), blocked_ns = 0, looked_ns = now_ns();
	bool answered;

	while (!(answered = answers_within_slice(desk)) && blocked_ns < patience) {
		uint64_t now = now_ns();

		if (has_died())
			return false;
		/* After a longer gap we have not run, and the reader may not have either. */
		if (desk->tid ? !is_runnable(desk) : desk != reader.desks)
			blocked_ns += MIN(now - looked_ns, SLOW_NS);
		looked_ns = now;
		if (reader.work)
			reader.work(reader.context);
	}
	if (blocked_ns >= MIN(SLOW_NS, patience)) {
		reader.spent_ns += blocked_ns;
		reader.last_slow_ns = now_ns();
	}
	return answered;
}

static bool opens_file(const struct call *call)
{
	return call->kind == CALL_RESOLVE || call->kind == CALL_CHILD || call->kind == CALL_REOPEN;
}

static void ask(struct desk *desk, const struct call *call)
{
	desk->call = *call;
	sem_post(&desk->asked);
}

static void ask_to_confine(struct desk *desk)
{
	memcpy(desk->data, reader.capabilities, reader.capability_count * sizeof(cap_value_t));
	ask(desk, &(struct call){ .kind = CALL_CONFINE, .size = reader.capability_count });
}

static void blame(const char *mount)
{
	vec_each(known, &reader.hung_mounts)
		if (streq(*known, mount))
			return;
	vec_push(&reader.hung_mounts, xstrdup(mount));
}

/* Takes back the desks whose calls have ended after all, once what those opened is closed. */
static void take_back_desks(void)
{
	for (size_t i = 0; i < DESKS; i++) {
		struct desk *desk = &reader.desks[i];
		struct hang *hang = &reader.hangs[i];

		if (!hang->mount || now_ns() - hang->since_ns < SHUN_NS ||
		    sem_trywait(&desk->answered) < 0)
			continue;
		if (opens_file(&desk->call) && desk->call.result >= 0) {
			ask(desk,
			    &(struct call){ .kind = CALL_CLOSE, .fd = (int)desk->call.result });
			continue;
		}
		if (hang->missed_confining) {
			hang->missed_confining = false;
			ask_to_confine(desk);
			continue;
		}
		desk->given_up = false;
		blame(hang->mount);
		free(take_ptr(hang->mount));
		reader.recoveries++;
	}
}

uint64_t reader_recoveries(void)
{
	if (reader.pid)
		take_back_desks();
	return reader.recoveries;
}

static void give_up(struct desk *desk, pid_t pid)
{
	struct hang *hang = &reader.hangs[desk - reader.desks];

	desk->given_up = true;
	hang->since_ns = now_ns();
	hang->mount = mount_name(
		&(struct file_place){ .device = desk->device, .mount = desk->mount }, pid);
	log_debug("%s does not answer", hang->mount);
}

static struct desk *free_desk(void)
{
	take_back_desks();
	for (struct desk *desk = reader.desks; desk < reader.desks + DESKS; desk++)
		if (!desk->given_up)
			return desk;
	return NULL;
}

void reader_call(struct call *call, char *data, pid_t pid)
{
	struct desk *desk;

	call->result = -EPIPE;
	if (!reader.pid || reader.dead)
		return;
	desk = free_desk();
	call->result = -ETIMEDOUT;
	call->unasked = !desk || (call->kind != CALL_RESOLVE && call->kind != CALL_LET_GO &&
				  desks_shun(reader.desks, call->place.device));
	if (call->unasked)
		return;
	if (call->kind == CALL_DRAIN && !desks_send_descriptor(reader.socket, call->fd)) {
		call->result = -errno;
		return;
	}
	if (opens_file(call) || call->kind == CALL_FETCH)
		snprintf(desk->data, sizeof(desk->data), "%s", data);
	ask(desk, call);
	if (!await_answer(desk)) {
		if (reader.dead)
			call->result = -EPIPE;
		else
			give_up(desk, pid);
		return;
	}
	*call = desk->call;
	if ((call->kind == CALL_READ || call->kind == CALL_PATH || call->kind == CALL_FETCH) &&
	    call->result > 0)
		memcpy(data, desk->data, call->result);
	if (call->kind == CALL_REOPEN)
		snprintf(data, PATH_MAX, "%.*s", PATH_MAX - 1, desk->data);
}

/* Unlike a call to a file system, this one is sure to be answered while the reader lives. */
static int confine(struct desk *desk)
{
	ask_to_confine(desk);
	while (!answers_within_slice(desk))
		if (has_died())
			return 0;
	return (int)desk->call.result;
}

int reader_confine(const cap_value_t *keep, size_t count)
{
	int err = 0;

	reader.capabilities = keep;
	reader.capability_count = count;
	for (size_t i = 0; reader.pid && !err && i < DESKS && (!i || reader.desks[i].staffed);
	     i++) {
		if (reader.desks[i].given_up)
			reader.hangs[i].missed_confining = true;
		else
			err = confine(&reader.desks[i]);
	}
	return err;
}

mount_list reader_take_hung_mounts(void)
{
	mount_list mounts;

	for (size_t i = 0; i < DESKS; i++)
		if (reader.hangs[i].mount)
			blame(reader.hangs[i].mount);
	mounts = reader.hung_mounts;
	reader.hung_mounts = (mount_list){};
	return mounts;
}
