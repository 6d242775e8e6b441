#include "sym/files/files.h"

#include <limits.h>

#include "base/util.h"
#include "sym/files/reader.h"

#define REMOTE (1 << 30) /* the bit that marks a descriptor of the reader */
#define WINDOWS 8
#define WINDOW_SIZE (32U << 10)

struct remote_file {
	struct file_place place;
	pid_t pid; /* of a process that knows its mount */
	bool is_open; /* for reading; otherwise it only names its file */
	char *path; /* where the reader no longer knows it; otherwise NULL */
};

/* A call to the reader costs two wakeups, so small reads are served from larger ones. */
struct window {
	int handle; /* 0 while empty */
	uint64_t offset, size;
	struct stat after;
	char bytes[WINDOW_SIZE];
};

static VEC(struct remote_file) remote_files; /* by the reader's descriptor */
static VEC(int) unclosed;
static struct window windows[WINDOWS];
static size_t windows_filled;
static _Thread_local unsigned int setbacks;

static unsigned int setback_mask(int error)
{
	return (error == -ETIMEDOUT) << SETBACK_HUNG | (error == -EPIPE) << SETBACK_NO_READER |
	       (error == -EMFILE || error == -ENFILE) << SETBACK_NO_DESCRIPTORS |
	       (error == -ENOMEM) << SETBACK_NO_MEMORY;
}

bool file_is_setback(int error)
{
	return setback_mask(error);
}

int file_note_error(int error)
{
	setbacks |= setback_mask(error);
	return error;
}

unsigned int file_setbacks(void)
{
	return setbacks;
}

unsigned int file_take_setbacks(void)
{
	unsigned int taken = setbacks;

	setbacks = 0;
	return taken;
}

static int64_t result_of(const struct call *call)
{
	return call->result < 0 ? file_note_error((int)call->result) : call->result;
}

static struct remote_file *remote_file(int handle)
{
	return handle & REMOTE ? &remote_files.at[handle & ~REMOTE] : NULL;
}

static void perform(int handle, struct call *call, char *data)
{
	const struct remote_file *file = handle < 0 ? NULL : remote_file(handle);

	call->fd = handle & ~REMOTE;
	if (handle < 0) {
		call->result = handle;
	} else if (file) {
		call->place = file->place;
		reader_call(call, data, file->pid);
	} else {
		call_perform(call, data, NULL, NULL);
	}
}

static int64_t ask(int handle, struct call *call, char *data)
{
	perform(handle, call, data);
	return result_of(call);
}

static int adopt(const struct call *call, pid_t pid)
{
	if (call->result < 0)
		return (int)result_of(call);
	while (remote_files.len <= (size_t)call->result)
		vec_push(&remote_files, (struct remote_file){});
	remote_files.at[call->result] = (struct remote_file){ .place = call->place, .pid = pid };
	return (int)call->result | REMOTE;
}

static int open_from(int handle, enum call_kind kind, const char *path)
{
	autofree char *steps = xstrdup(path);
	struct call call = { .kind = kind };
	int result = (int)ask(handle, &call, steps);

	return result >= 0 && handle & REMOTE ? adopt(&call, remote_file(handle)->pid) : result;
}

int file_resolve(const char *path, pid_t pid)
{
	struct call call = { .kind = CALL_RESOLVE, .fd = -EBADF };
	autofree char *steps = xstrdup(path);

	if (!reader_pid()) {
		call_perform(&call, steps, NULL, NULL);
		return (int)result_of(&call);
	}
	reader_call(&call, steps, pid);
	return adopt(&call, pid);
}

int file_resolve_inside(int root, const char *path)
{
	return open_from(root, CALL_RESOLVE, path);
}

int file_resolve_child(int directory, const char *name)
{
	return open_from(directory, CALL_CHILD, name);
}

int file_reopen(int handle)
{
	struct call call = { .kind = CALL_REOPEN };
	char path[PATH_MAX] = "";
	int result = (int)ask(handle, &call, path);

	if (result < 0 || !remote_file(handle))
		return result;
	result = adopt(&call, remote_file(handle)->pid);
	remote_file(result)->is_open = true;
	remote_file(result)->path = *path ? xstrdup(path) : NULL;
	return result;
}

int file_open_regular(int handle)
{
	autoclose_file int named = handle;

	return file_reopen(named);
}

void file_close_at(int *handle)
{
	struct call call = { .kind = CALL_CLOSE };
	int closing = take_fd(handle);

	if (closing < 0)
		return;
	if (remote_file(closing) && !remote_file(closing)->is_open)
		call.kind = CALL_LET_GO;
	perform(closing, &call, NULL);
	if (!remote_file(closing))
		return;
	free(take_ptr(remote_file(closing)->path));
	for (struct window *window = windows; window < windows + WINDOWS; window++)
		if (window->handle == closing)
			window->handle = 0;
	if (call.unasked)
		vec_push(&unclosed, closing);
}

void file_finish_closing(void)
{
	typeof(unclosed) handles = unclosed;

	unclosed = (typeof(unclosed)){};
	vec_each(handle, &handles)
		file_close_at(handle);
	vec_free(&handles);
}

void file_forget_reader(void)
{
	vec_free(&unclosed);
	vec_free(&remote_files);
}

int file_stat(int handle, struct stat *about)
{
	struct call call = { .kind = CALL_STAT };
	int error = (int)ask(handle, &call, NULL);

	*about = call.about;
	return error;
}

struct file_place file_place(int handle)
{
	return remote_file(handle) ? remote_file(handle)->place : call_identify(handle);
}

int64_t file_system_type(int handle)
{
	return ask(handle, &(struct call){ .kind = CALL_SYSTEM_TYPE }, NULL);
}

int file_path(int handle, char *path, size_t size)
{
	const char *kept = handle >= 0 && remote_file(handle) ? remote_file(handle)->path : NULL;
	int64_t length;

	if (kept)
		return snprintf(path, size, "%s", kept) < 0 ? -errno : 0;
	length = ask(handle, &(struct call){ .kind = CALL_PATH, .size = size - 1 }, path);
	path[MAX(length, 0)] = '\0';
	return (int)MIN(length, 0);
}

static ssize_t read_fully(int handle, uint64_t offset, char *to, size_t size, struct stat *after)
{
	size_t done = 0;

	do {
		struct call call = { .kind = CALL_READ,
				     .offset = offset + done,
				     .size = MIN(size - done, READER_DATA_SIZE) };
		int64_t got = ask(handle, &call, to + done);

		if (got < 0)
			return got;
		*after = call.about;
		done += got;
		if (!got || offset + done == (uint64_t)after->st_size)
			break;
	} while (done < size);
	return (ssize_t)done;
}

static ssize_t read_through_window(int handle, uint64_t offset, char *to, size_t size,
				   struct stat *after)
{
	struct window *window = windows;

	while (window < windows + WINDOWS && (window->handle != handle || offset < window->offset ||
					      offset + size > window->offset + window->size))
		window++;
	if (window == windows + WINDOWS) {
		ssize_t got;

		window = &windows[windows_filled++ % WINDOWS];
		window->offset = offset - offset % (WINDOW_SIZE / 2);
		got = read_fully(handle, window->offset, window->bytes, WINDOW_SIZE,
				 &window->after);
		window->handle = got < 0 ? 0 : handle;
		if (got < 0)
			return got;
		window->size = got;
	}
	offset -= window->offset;
	size = offset < window->size ? MIN(size, window->size - offset) : 0;
	memcpy(to, window->bytes + offset, size);
	*after = window->after;
	return (ssize_t)size;
}

ssize_t file_read(int handle, uint64_t offset, void *to, size_t size, struct stat *after)
{
	struct stat unwanted;

	if (handle >= 0 && handle & REMOTE && size <= WINDOW_SIZE / 2)
		return read_through_window(handle, offset, to, size, after ?: &unwanted);
	return read_fully(handle, offset, to, size, after ?: &unwanted);
}

int file_drain(int fd, struct file_place place, pid_t pid)
{
	struct call call = { .kind = CALL_DRAIN, .fd = fd, .place = place };

	if (reader_pid())
		reader_call(&call, NULL, pid);
	else
		call_perform(&call, NULL, NULL, NULL);
	return (int)MIN(result_of(&call), 0);
}

int file_download(const char *build_id, char **path)
{
	struct call call = { .kind = CALL_FETCH, .size = PATH_MAX };
	char data[PATH_MAX];

	snprintf(data, sizeof(data), "%s", build_id);
	if (reader_pid())
		reader_call(&call, data, 0);
	else
		call_perform(&call, data, NULL, NULL);
	if (call.result < 0)
		return (int)call.result;
	*path = xstrndup(data, call.result);
	return 0;
}
