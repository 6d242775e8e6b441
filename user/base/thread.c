#include "base/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#define STACK_SIZE (1 << 20)

struct birth {
	const char *name;
	void (*work)(void *context);
	void *context;
	sem_t ready;
};

static void *run_thread(void *argument)
{
	struct birth *birth = argument;
	void (*work)(void *context) = birth->work;
	void *context = birth->context;
	cap_t none = cap_init();

	prctl(PR_SET_NAME, birth->name);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	cap_set_proc(none);
	cap_free(none);
	sem_post(&birth->ready);
	work(context);
	return NULL;
}

int thread_start(pthread_t *thread, const char *name, void (*work)(void *context), void *context)
{
	struct birth birth = { .name = name, .work = work, .context = context };
	pthread_attr_t attributes;
	sigset_t all, own;
	int err;

	sem_init(&birth.ready, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &own);
	err = pthread_create(thread, &attributes, run_thread, &birth);
	while (!err && sem_wait(&birth.ready) && errno == EINTR)
		continue;
	pthread_sigmask(SIG_SETMASK, &own, NULL);
	pthread_attr_destroy(&attributes);
	sem_destroy(&birth.ready);
	return -err;
}
