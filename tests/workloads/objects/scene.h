/* A scene is a thread, named after it, that makes one wait. Its truth says on what. */
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "../workload.h"

struct scene {
	const char *name;
	void (*wait)(struct scene *scene);
	int own, other; /* descriptors; a byte written to `other` ends the wait */
	void (*release)(struct scene *scene); /* in place of that byte */
	pthread_t thread;
	_Atomic int tid;
};

/* `more` is further members of the object, each after a comma. */
static inline __attribute__((format(printf, 4, 5))) void
expect(const char *scene, const char *kind, const char *more, const char *name, ...)
{
	va_list arguments;

	printf("{\"scene\": \"%s\", \"object\": {\"kind\": \"%s\"%s, \"name\": \"", scene, kind,
	       more);
	va_start(arguments, name);
	vprintf(name, arguments);
	va_end(arguments);
	puts("\"}}");
}

static inline void await_sleep(pid_t tid)
{
	char path[64], text[256];

	snprintf(path, sizeof(path), "/proc/%d/wchan", tid);
	for (;;) {
		int file = open(path, O_RDONLY);
		ssize_t size = read(file, text, sizeof(text));

		MUST(size >= 0 && !close(file));
		if (size > 1)
			return;
		usleep(20);
	}
}

static inline void *play(void *argument)
{
	struct scene *scene = argument;

	prctl(PR_SET_NAME, scene->name);
	scene->tid = gettid();
	scene->wait(scene);
	return NULL;
}

static inline void scene_begin(struct scene *scene)
{
	MUST(!pthread_create(&scene->thread, NULL, play, scene));
	while (!scene->tid)
		usleep(1000);
	await_sleep(scene->tid);
}

static inline void scene_end(struct scene *scene)
{
	await_sleep(scene->tid);
	if (scene->release)
		scene->release(scene);
	else
		MUST(write(scene->other, "", 1) == 1);
	MUST(!pthread_join(scene->thread, NULL));
}

/* A network of its own, where every port is free. */
static inline void enter_own_network(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int control;

	MUST(!unshare(CLONE_NEWNET));
	control = socket(AF_INET, SOCK_DGRAM, 0);
	MUST(!ioctl(control, SIOCSIFFLAGS, &request) && !close(control));
}

struct endpoint {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
		struct sockaddr_un local;
	};
	socklen_t size;
};

static inline struct endpoint inet_at(const char *address, int port)
{
	struct endpoint at = { .v4 = { AF_INET, htons(port) }, .size = sizeof(at.v4) };

	if (inet_pton(AF_INET, address, &at.v4.sin_addr) == 1)
		return at;
	at = (struct endpoint){ .v6 = { AF_INET6, htons(port) }, .size = sizeof(at.v6) };
	MUST(inet_pton(AF_INET6, address, &at.v6.sin6_addr) == 1);
	return at;
}

/* An abstract name starts with @. */
static inline struct endpoint unix_at(const char *path)
{
	struct endpoint at = { .local = { AF_UNIX }, .size = sizeof(sa_family_t) + strlen(path) };

	strncpy(at.local.sun_path, path, sizeof(at.local.sun_path) - 1);
	if (path[0] == '@')
		at.local.sun_path[0] = 0;
	return at;
}

static inline int bound_to(struct endpoint at, int type)
{
	int own = socket(at.any.sa_family, type, 0);

	MUST(!bind(own, &at.any, at.size));
	return own;
}

static inline int listening_at(struct endpoint at, int backlog)
{
	int own = bound_to(at, SOCK_STREAM);

	MUST(!listen(own, backlog));
	return own;
}

static inline int connected_to(struct endpoint at, int type)
{
	int own = socket(at.any.sa_family, type, 0);

	MUST(!connect(own, &at.any, at.size));
	return own;
}
