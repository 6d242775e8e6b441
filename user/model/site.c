#include "model/site.h"

#include "base/util.h"

/* clang-format off */
static const char *const runtime_prefixes[] = {
	"__", "_start", "_IO_", "_dl_", "[", "futex_", "lll_", "pthread_", "sem_", "new_sem_", "do_futex_",
	"epoll_", "clock_nanosleep", "new_do_write", "libc.so", "libc-", "libpthread", "ld-linux",
	"std::", "core::", "<std::", "runtime.", "runtime/", "syscall.", "internal/", "sync.",
	"time.Sleep", NULL,
};

static const char *const runtime_files[] = {
	"libc.so", "libc-", "libpthread", "ld-", "libstdc++", "libc++", "libgcc_s", "libstd-",
	"[vdso]", NULL,
};

static const char *const libc_calls[] = {
	"accept", "accept4", "close", "connect", "fdatasync", "flock", "fcntl", "fcntl64", "fsync",
	"ioctl", "msync", "nanosleep", "open", "open64", "openat", "pause", "poll", "ppoll", "pread",
	"pread64", "pselect", "pwrite", "pwrite64", "read", "readv", "recv", "recvfrom", "recvmsg",
	"sched_yield", "select", "send", "sendmsg", "sendto", "sigsuspend", "sigtimedwait", "sigwait",
	"sleep", "syscall", "usleep", "wait", "wait4", "waitid", "waitpid", "write", "writev", NULL,
};

static const char *const scheduler_prefixes[] = {
	"__schedule", "schedule", "io_schedule", "preempt_schedule", "__cond_resched",
	"finish_task_switch", "try_to_wake_up", "wake_up_", "__wake_up", "default_wake_function", NULL,
};
/* clang-format on */

static bool is_libc_call(const char *name)
{
	const char *const *call = libc_calls;

	while (*call && !streq(name, *call))
		call++;
	return *call;
}

/* By its file where that is known, and by its name, for code that is linked statically. */
static bool is_runtime(const struct stack_frame *frame)
{
	const struct code_file *file = frame->place.file;

	if (frame->kind == FRAME_SCRIPT)
		return frame->origin == ORIGIN_RUNTIME;
	return (file && starts_with_any(basename(file->path), runtime_files)) ||
	       starts_with_any(frame->name, runtime_prefixes) ||
	       (frame_is_function(frame) && is_libc_call(frame->name));
}

bool is_own_function(const struct stack_frame *frame)
{
	return frame_is_function(frame) && !frame->inlined && !is_runtime(frame);
}

size_t own_depth(const struct stack *user)
{
	size_t depth = 0;

	for (size_t i = 0; i < user->depth; i++)
		depth += !user->frames[i]->inlined && !is_runtime(user->frames[i]);
	return depth;
}

/*
 * The innermost of the program's own script functions, or else of its packages', or else of the
 * runtime's. NULL in a native stack.
 */
static const struct stack_frame *own_script(const struct stack *user)
{
	const struct stack_frame *best = NULL;

	for (size_t i = 0; i < user->depth; i++)
		if (user->frames[i]->kind == FRAME_SCRIPT &&
		    (!best || user->frames[i]->origin < best->origin))
			best = user->frames[i];
	return best;
}

const char *own_function(const struct stack *user)
{
	const struct stack_frame *script = own_script(user);
	const char *called = NULL;
	bool left_runtime = false;

	if (script)
		return script->name;
	for (size_t i = 0; i < user->depth; i++) {
		const struct stack_frame *frame = user->frames[i];
		bool runtime = is_runtime(frame);

		left_runtime |= !runtime;
		if (!frame_is_function(frame) || frame->inlined)
			continue;
		if (!runtime)
			return frame->name;
		if (!left_runtime)
			called = frame->name;
	}
	return left_runtime ? called : NULL;
}

const struct stack_frame *site_of(const struct party *party)
{
	const struct stack *user = party->user, *kernel = party->kernel;

	if (own_script(user))
		return own_script(user);
	for (size_t i = 0; i < user->depth; i++)
		if (!is_runtime(user->frames[i]))
			return user->frames[i];
	if (user->depth)
		return user->frames[0];
	for (size_t i = 0; i < kernel->depth; i++)
		if (!starts_with_any(kernel->frames[i]->name, scheduler_prefixes))
			return kernel->frames[i];
	return kernel->depth ? kernel->frames[0] : NULL;
}
