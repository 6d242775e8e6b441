#include "base/outlet.h"

#include <poll.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/thread.h"
#include "base/util.h"

/* Bytes are written in pieces, so that a slow reader can be told from one that has stopped. */
struct pace {
	size_t piece;
	uint64_t patience_ns;
};

static const struct pace of_reader = { 4 << 10, NS_PER_S }, of_file = { 64 << 10, 5 * NS_PER_S };

struct chunk {
	struct chunk *next;
	struct outlet *outlet;
	int (*call)(void *context); /* in place of data */
	size_t size;
	char data[];
};

struct writer {
	pthread_t thread;
	dev_t device;
	ino_t inode;
	struct pace pace;
	pthread_mutex_t lock; /* over what follows, and over the counts of its outlets */
	pthread_cond_t has_work, has_done;
	struct chunk *first, *last;
	unsigned int outlets;
	uint64_t busy_since_ns; /* 0 between two pieces */
};

struct outlet {
	struct writer *writer;
	outlet_put *put;
	void *context;
	size_t chunks, bytes;
	int error;
};

int put_to_descriptor(void *context, const char *data, size_t size)
{
	int fd = *(int *)context;

	while (size) {
		ssize_t written = write(fd, data, size);

		/* Whoever shares the descriptor may have made it non-blocking. */
		if (written < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (written < 0 && errno != EINTR)
			return -errno;
		data += MAX(written, 0);
		size -= MAX(written, 0);
	}
	return 0;
}

/* Called with the lock, which it gives up while it may block. */
static void write_piece(struct writer *writer, const struct chunk *chunk, size_t at, size_t size)
{
	struct outlet *outlet = chunk->outlet;
	int err = outlet->error;

	if (!err) {
		writer->busy_since_ns = now_ns();
		pthread_mutex_unlock(&writer->lock);
		err = chunk->call ? chunk->call(outlet->context) :
				    outlet->put(outlet->context, chunk->data + at, size);
		pthread_mutex_lock(&writer->lock);
		writer->busy_since_ns = 0;
	}
	outlet->error = err;
	outlet->bytes -= size;
}

static void write_first(struct writer *writer)
{
	autofree struct chunk *chunk = writer->first;
	size_t at = 0;

	writer->first = chunk->next;
	do {
		write_piece(writer, chunk, at, MIN(chunk->size - at, writer->pace.piece));
		at += writer->pace.piece;
	} while (at < chunk->size);
	if (--chunk->outlet->chunks == 0)
		pthread_cond_broadcast(&writer->has_done);
}

static void write_all(void *context)
{
	struct writer *writer = context;

	pthread_mutex_lock(&writer->lock);
	while (writer->outlets) {
		if (writer->first)
			write_first(writer);
		else
			pthread_cond_wait(&writer->has_work, &writer->lock);
	}
	pthread_mutex_unlock(&writer->lock);
}

static int writer_start(struct writer **writer, const struct stat *file)
{
	autofree struct writer *fresh = xnew(struct writer);
	int err;

	*fresh = (struct writer){
		.device = file->st_dev,
		.inode = file->st_ino,
		.pace = S_ISREG(file->st_mode) ? of_file : of_reader,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_work = PTHREAD_COND_INITIALIZER,
		.has_done = PTHREAD_COND_INITIALIZER,
		.outlets = 1,
	};
	err = thread_start(&fresh->thread, "bpfprof-write", write_all, fresh);
	if (!err)
		*writer = take_ptr(fresh);
	return err;
}

int outlet_open(struct outlet **outlet, int fd, outlet_put *put, void *context,
		const struct outlet *neighbour)
{
	struct writer *writer = neighbour ? neighbour->writer : NULL;
	struct stat file;
	int err = 0;

	if (fstat(fd, &file))
		return -errno;
	if (writer && writer->device == file.st_dev && writer->inode == file.st_ino) {
		pthread_mutex_lock(&writer->lock);
		writer->outlets++;
		pthread_mutex_unlock(&writer->lock);
	} else {
		err = writer_start(&writer, &file);
	}
	if (err)
		return err;
	*outlet = xnew(struct outlet);
	**outlet = (struct outlet){ .writer = writer, .put = put, .context = context };
	return 0;
}

void outlet_close(struct outlet *outlet)
{
	struct writer *writer = outlet ? outlet->writer : NULL;
	bool is_last;

	if (!writer)
		return;
	pthread_mutex_lock(&writer->lock);
	while (outlet->chunks)
		pthread_cond_wait(&writer->has_done, &writer->lock);
	is_last = --writer->outlets == 0;
	pthread_cond_signal(&writer->has_work);
	pthread_mutex_unlock(&writer->lock);
	if (is_last) {
		pthread_join(writer->thread, NULL);
		free(writer);
	}
	free(outlet);
}

static void enqueue(struct outlet *outlet, const char *data, size_t size, int (*call)(void *))
{
	struct chunk *chunk = xreallocarray(NULL, sizeof(*chunk) + size, 1);
	struct writer *writer = outlet->writer;

	*chunk = (struct chunk){ .outlet = outlet, .call = call, .size = size };
	memcpy(chunk->data, data, size);
	pthread_mutex_lock(&writer->lock);
	*(writer->first ? &writer->last->next : &writer->first) = chunk;
	writer->last = chunk;
	outlet->chunks++;
	outlet->bytes += size;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->has_work);
}

void outlet_add(struct outlet *outlet, const char *data, size_t size)
{
	enqueue(outlet, data, size, NULL);
}

void outlet_call(struct outlet *outlet, int (*last_step)(void *context))
{
	enqueue(outlet, "", 0, last_step);
}

/* The value of `expression`, read under the lock. */
#define locked(outlet, expression) \
	({ \
		pthread_mutex_lock(&(outlet)->writer->lock); \
		typeof(expression) value_ = (expression); \
		pthread_mutex_unlock(&(outlet)->writer->lock); \
		value_; \
	})

size_t outlet_pending(const struct outlet *outlet)
{
	return locked(outlet, outlet->bytes);
}

int outlet_error(const struct outlet *outlet)
{
	return locked(outlet, outlet->error);
}

bool outlet_is_stalled(const struct outlet *outlet)
{
	uint64_t now = now_ns();
	uint64_t since = locked(outlet, outlet->chunks ? outlet->writer->busy_since_ns : 0);

	return since && now > since + outlet->writer->pace.patience_ns;
}

bool outlet_wait(const struct outlet *outlet, uint64_t ns)
{
	struct writer *writer = outlet->writer;
	struct timespec until;
	bool done;

	clock_gettime(CLOCK_MONOTONIC, &until);
	ns += until.tv_nsec;
	until.tv_sec += (time_t)(ns / NS_PER_S);
	until.tv_nsec = (long)(ns % NS_PER_S);
	pthread_mutex_lock(&writer->lock);
	while (outlet->chunks && pthread_cond_clockwait(&writer->has_done, &writer->lock,
							CLOCK_MONOTONIC, &until) == 0)
		continue;
	done = !outlet->chunks;
	pthread_mutex_unlock(&writer->lock);
	return done;
}
