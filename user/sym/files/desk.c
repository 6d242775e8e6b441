#include "sym/files/desk.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sys/caps.h"

#define THREAD_STACK_SIZE (256U << 10)
#define SOCKET 3

static struct desk *all_desks;

struct parcel {
	char byte;
	struct iovec contents;
	struct msghdr message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *wrap(struct parcel *parcel)
{
	*parcel = (struct parcel){
		.contents = { &parcel->byte, 1 },
		.message = { .msg_iov = &parcel->contents,
			     .msg_iovlen = 1,
			     .msg_control = parcel->control,
			     .msg_controllen = sizeof(parcel->control) },
	};
	return &parcel->message;
}

bool desks_send_descriptor(int socket, int fd)
{
	struct parcel parcel;
	struct msghdr *message = wrap(&parcel);
	struct cmsghdr *header = (struct cmsghdr *)parcel.control;

	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	header->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	return sendmsg(socket, message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

static int receive_descriptor(void)
{
	struct parcel parcel;
	struct msghdr *message = wrap(&parcel);
	int fd = -EMFILE;

	if (recvmsg(SOCKET, message, MSG_DONTWAIT) == 1 && CMSG_FIRSTHDR(message))
		memcpy(&fd, CMSG_DATA((struct cmsghdr *)parcel.control), sizeof(fd));
	return fd;
}

bool desks_shun(const struct desk *desks, uint64_t device)
{
	for (const struct desk *desk = desks; desk < desks + DESKS && desk->tid; desk++)
		if (desk->given_up && desk->device == device)
			return true;
	return false;
}

/* A call that was given up takes no further step, so its desk goes on naming the culprit. */
static bool may_begin(void *context, const struct file_place *place)
{
	struct desk *desk = context;

	if (desk->given_up)
		return false;
	desk->device = place->device;
	desk->mount = place->mount;
	return !desks_shun(all_desks, place->device);
}

static void answer(struct desk *desk)
{
	struct call *call = &desk->call;
	autoclose int sent = call->kind == CALL_DRAIN ? receive_descriptor() : -EBADF;

	if (call->kind == CALL_DRAIN)
		call->fd = sent;
	call_perform(call, desk->data, may_begin, desk);
}

static void *work_at(void *desk);

static bool staff(struct desk *desk)
{
	pthread_attr_t attributes;
	pthread_t thread;
	int error;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	error = pthread_create(&thread, &attributes, work_at, desk);
	pthread_attr_destroy(&attributes);
	return !error;
}

/* A thread starts the next one before its first call, so there is always one to spare. */
static void *work_at(void *context)
{
	struct desk *desk = context;

	desk->tid = gettid();
	for (bool has_spare = desk == all_desks + DESKS - 1;;) {
		TEMP_FAILURE_RETRY(sem_wait(&desk->asked));
		has_spare = has_spare || staff(desk + 1);
		answer(desk);
		sem_post(&desk->answered);
	}
	return NULL;
}

static void keep_only_socket(int socket)
{
	dup2(socket, SOCKET);
	/* Older seccomp profiles refuse close_range. Nothing has a high number yet. */
	if (close_range(SOCKET + 1, ~0U, 0) < 0)
		for (int fd = SOCKET + 1; fd < FD_SETSIZE; fd++)
			close(fd);
	/* Stand-ins that take no writing, so that no message can land in a file. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		close(fd);
		open("/", O_PATH);
	}
}

void desks_serve(struct desk *desks, int socket, const cap_value_t *keep, size_t count)
{
	sigset_t all;

	/* Ctrl-C reaches the whole process group, and the report that follows needs names. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, "bpfprof-reader");
	keep_only_socket(socket);
	all_desks = desks;
	if ((keep && caps_confine(keep, count)) || !staff(desks))
		_exit(STATUS_FAILED);
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = SOCKET }, 1, -1));
	_exit(STATUS_DONE);
}
