#include "sym/files/desk.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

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

/*
 * A call that a FUSE server has taken cannot be ended, even by our exit, and would keep the user
 * from unmounting. So, given CAP_SYS_ADMIN, the file is opened through a mount of our own. Its path
 * would be lost with that, and is left in `path`.
 */
static void move_to_own_mount(int fd, char *path)
{
	struct call naming = { .kind = CALL_PATH, .fd = fd, .size = PATH_MAX - 1 };
	autoclose int copy = (int)syscall(SYS_open_tree, fd, "",
					  AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	if (copy < 0)
		return;
	call_perform(&naming, path, NULL, NULL);
	path[MAX(naming.result, 0)] = '\0';
	dup2(copy, fd);
}

static void answer(struct desk *desk)
{
	struct call *call = &desk->call;
	autoclose int sent = call->kind == CALL_DRAIN ? receive_descriptor() : -EBADF;

	if (call->kind == CALL_DRAIN)
		call->fd = sent;
	if (call->kind == CALL_REOPEN && mount_is_own_fuse(&call->place))
		move_to_own_mount(call->fd, desk->data);
	call_perform(call, desk->data, may_begin, desk);
}

static void *work_at(void *context);

static void staff(struct desk *desk)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	desk->staffed = pthread_create(&thread, &attributes, work_at, desk) == 0;
	pthread_attr_destroy(&attributes);
}

/* A thread starts the next one before its first call, so there is always one to spare. */
static void *work_at(void *context)
{
	struct desk *desk = context;

	desk->tid = gettid();
	for (;;) {
		struct call *call = &desk->call;

		TEMP_FAILURE_RETRY(sem_wait(&desk->asked));
		if (call->kind == CALL_CONFINE) {
			call->result = caps_confine((const cap_value_t *)desk->data, call->size);
		} else {
			if (desk < all_desks + DESKS - 1 && !desk[1].staffed)
				staff(desk + 1);
			answer(desk);
		}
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

void desks_serve(struct desk *desks, int socket)
{
	sigset_t all;

	/* Ctrl-C reaches the whole process group, and the report that follows needs names. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, "bpfprof-reader");
	mallopt(M_ARENA_MAX, 1); /* or each thread would reserve 64 MiB */
	keep_only_socket(socket);
	all_desks = desks;
	staff(desks);
	if (!desks->staffed)
		_exit(STATUS_FAILED);
	caps_confine(NULL, 0); /* each thread has its own, and this one only waits */
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = SOCKET }, 1, -1));
	_exit(STATUS_DONE);
}
