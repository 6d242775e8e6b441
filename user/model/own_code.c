#include "model/own_code.h"

#include "base/util.h"

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (after_prefix(name, *prefixes))
			return true;
	return false;
}

/* By its file, or by its name where it is linked statically. */
static bool is_runtime(const struct stack *stack, size_t frame)
{
	static const char *const files[] = { "libc.so",	  "libc-",  "libpthread", "ld-",
					     "libstdc++", "libc++", "libgcc_s",	  "libstd-",
					     "[vdso]",	  NULL };
	static const char *const names[] = {
		"__",	    "_start", "std::",	    "<std::",	 "core::",   "runtime.", "runtime/",
		"syscall.", "sync.",  "time.Sleep", "internal/", "pthread_", NULL
	};
	const struct code_file *file = stack->places ? stack->places[frame].file : NULL;

	return (file && starts_with_any(basename(file->path), files)) ||
	       starts_with_any(stack->frames[frame], names);
}

static bool has_name(const char *frame)
{
	return frame[0] != '[' && !strstr(frame, "+0x");
}

const char *own_function(const struct stack *user)
{
	const char *called = NULL;
	bool left_runtime = false;

	for (size_t i = 0; i < user->depth; i++) {
		bool runtime = is_runtime(user, i);

		left_runtime |= !runtime;
		if (!has_name(user->frames[i]) || (user->places && user->places[i].inlined))
			continue;
		if (!runtime)
			return user->frames[i];
		if (!left_runtime)
			called = user->frames[i];
	}
	return left_runtime ? called : NULL;
}
