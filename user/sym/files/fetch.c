#include "sym/files/fetch.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <pthread.h>
#include <sys/auxv.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

#define MAX_FETCHES 64
#define TIME_LIMIT_NS (60 * NS_PER_S)

/* Only its thread touches a fetch while that is running. */
struct fetch {
	char *id, *path; /* without an id it is free */
	_Atomic bool is_running;
	int error;
	uint64_t deadline_ns;
};

static struct fetch fetches[MAX_FETCHES];
static pthread_mutex_t fetches_lock = PTHREAD_MUTEX_INITIALIZER;

/* It brings curl and a TLS library with it, so it is loaded only when a server is named. */
static void *library;
#define LOADED(function) ((typeof(function) *)dlsym(library, #function))

static void load_library(void)
{
	/* A static program has no interpreter, and can load only the C library that it was built
	 * with. */
	if (getauxval(AT_BASE))
		library = dlopen("libdebuginfod.so.1", RTLD_NOW);
}

static int is_overdue(debuginfod_client *client, UNUSED long done, UNUSED long total)
{
	const struct fetch *fetch = LOADED(debuginfod_get_user_data)(client);

	return now_ns() > fetch->deadline_ns;
}

static int download(struct fetch *fetch)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	debuginfod_client *client;
	autoclose int fd = -EIO;

	pthread_once(&once, load_library);
	client = library ? LOADED(debuginfod_begin)() : NULL;
	if (!client)
		return -EIO;
	LOADED(debuginfod_set_user_data)(client, fetch);
	LOADED(debuginfod_set_progressfn)(client, is_overdue);
	fd = LOADED(debuginfod_find_debuginfo)(client, (unsigned char *)fetch->id, 0, &fetch->path);
	LOADED(debuginfod_end)(client);
	if (fd >= 0)
		return 0;
	return fd == -ENOENT && now_ns() <= fetch->deadline_ns ? -ENOENT : -EIO;
}

static void *run(void *context)
{
	struct fetch *fetch = context;

	fetch->error = download(fetch);
	fetch->is_running = false;
	return NULL;
}

static void release(struct fetch *fetch)
{
	free(take_ptr(fetch->id));
	free(take_ptr(fetch->path));
}

/* Takes a free place, or else that of a result which nobody has asked for. */
static ssize_t start(const char *id)
{
	struct fetch *place = NULL;
	pthread_t thread;

	for (struct fetch *fetch = fetches; fetch < fetches + MAX_FETCHES; fetch++)
		if (!fetch->id || (!place && !fetch->is_running && now_ns() > fetch->deadline_ns))
			place = fetch;
	if (!place)
		return -EINPROGRESS;
	release(place);
	place->id = xstrdup(id);
	place->deadline_ns = now_ns() + TIME_LIMIT_NS;
	place->is_running = true;
	if (pthread_create(&thread, NULL, run, place)) {
		place->is_running = false;
		release(place);
		return -EIO;
	}
	pthread_detach(thread);
	return -EINPROGRESS;
}

static ssize_t collect(struct fetch *fetch, char *path, size_t size)
{
	ssize_t result;

	if (fetch->is_running)
		return -EINPROGRESS;
	result = fetch->error ?: snprintf(path, size, "%s", fetch->path);
	release(fetch);
	return result < (ssize_t)size ? result : -EIO;
}

ssize_t fetch_poll(char *id_then_path, size_t size)
{
	struct fetch *fetch = fetches;
	ssize_t result;

	pthread_mutex_lock(&fetches_lock);
	while (fetch < fetches + MAX_FETCHES && !(fetch->id && streq(fetch->id, id_then_path)))
		fetch++;
	result = fetch < fetches + MAX_FETCHES ? collect(fetch, id_then_path, size) :
						 start(id_then_path);
	pthread_mutex_unlock(&fetches_lock);
	return result;
}
