#include "saved/saved.h"

#include <ctype.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "saved/readers.h"
#include "saved/frames.h"

#define MAX_SIZE ((size_t)1 << 30)
#define FIRST_READ ((size_t)1 << 16)

int saved_error(const struct saved *saved, size_t line, const char *format, ...)
{
	autofree char *message = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&message, format, arguments) < 0)
		out_of_memory();
	va_end(arguments);
	return log_error(-EINVAL, "%s, line %zu: %s", saved->name, line, message);
}

const char *saved_name(const struct saved *saved, const char *text, size_t length)
{
	autofree char *bytes = NULL;
	size_t size = 0;

	if (!memchr(text, '\\', length))
		return intern_bytes(saved->pool, text, length);
	bytes = xcalloc(length, 1);
	for (const char *at = text, *end = text + length; at < end; size++) {
		bool escaped = end - at >= 4 && at[0] == '\\' && at[1] == 'x' &&
			       isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3]);
		long byte = escaped ? strtol((char[]){ at[2], at[3], 0 }, NULL, 16) : 0;

		bytes[size] = (char)(byte ?: *at);
		at += byte ? 4 : 1;
	}
	return intern_bytes(saved->pool, bytes, size);
}

struct parsed_frame {
	const char *text;
	const struct stack_frame *frames[2]; /* as the user's, and as the kernel's */
	UT_hash_handle hh;
};

static const struct stack_frame *parse_once(struct saved *saved, const char *text, bool kernel)
{
	struct parsed_frame *known = hash_find(saved->frames, &text);

	if (!known) {
		known = xnew(struct parsed_frame);
		known->text = text;
		hash_add(saved->frames, text, known);
	}
	if (!known->frames[kernel])
		known->frames[kernel] = frame_parse(saved->pool, text, kernel);
	return known->frames[kernel];
}

const struct stack *saved_stack(struct saved *saved, const char *const *texts, size_t depth,
				bool kernel)
{
	autofree const struct stack_frame **frames = xcalloc(depth + 1, sizeof(*frames));

	for (size_t i = 0; i < depth; i++)
		frames[i] = parse_once(saved, texts[i], kernel);
	return stack_intern(saved->pool, frames, depth);
}

struct party saved_party(struct saved *saved, const char *name)
{
	const struct stack *none = stack_intern(saved->pool, NULL, 0);

	return (struct party){ intern(saved->pool, name), none, none, 0, 0 };
}

bool saved_add(struct saved *saved, struct wait_identity *who, struct hop *hops, size_t hop_count,
	       const struct wait_times *times)
{
	if (total_ns(times) > INT64_MAX - saved->total_ns)
		return false;
	saved->total_ns += total_ns(times);
	who->waker = hop_count ? hops[0].waker : saved_party(saved, "");
	who->waker_kind = hop_count ? hops[0].waker_kind : WAKER_NONE;
	who->chain = NULL;
	for (size_t i = hop_count; i > 1; i--) {
		hops[i - 1].next = who->chain;
		who->chain = intern_bytes(saved->pool, &hops[i - 1], sizeof(*hops));
	}
	profile_add(&saved->profile, who, times);
	return true;
}

static int too_large(const struct saved *saved)
{
	return log_error(-EFBIG,
			 "%s is larger than 1 GiB; split it by lines, or save less with --top",
			 saved->name);
}

static bool is_utf16(const char *data)
{
	return after_prefix(data, "\xff\xfe") || after_prefix(data, "\xfe\xff");
}

/* Stops early at a NUL, which no text has, so that a recording or a device is refused at once. */
static int read_all(struct saved *saved, int fd)
{
	size_t size = 0, room = 0;
	ssize_t got;

	do {
		if (size == room) {
			room = MIN(room * 2 ?: FIRST_READ, MAX_SIZE + 1);
			saved->data = xreallocarray(saved->data, room + 1, 1);
		}
		got = read(fd, saved->data + size, room - size);
		if (got < 0)
			return log_error(-errno, "cannot read %s: %m; name a saved report",
					 saved->name);
		size += got;
		saved->data[size] = 0;
		if (size > MAX_SIZE)
			return too_large(saved);
	} while (got && (is_utf16(saved->data) || !memchr(saved->data + size - got, 0, got)));
	saved->text = saved->data;
	saved->end = saved->data + size;
	return 0;
}

/* PowerShell saves a command's output so. */
static int convert_utf16(struct saved *saved)
{
	size_t left = saved->end - saved->text, room = left * 2;
	autofree char *original = take_ptr(saved->data);
	char *from = original, *to = saved->data = xcalloc(room + 1, 1);
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	bool failed = converter == (iconv_t)-1;

	if (!failed) {
		failed = iconv(converter, &from, &left, &to, &room) == (size_t)-1;
		iconv_close(converter);
	}
	if (failed)
		return log_error(-EILSEQ, "cannot read %s as UTF-16; save it as UTF-8",
				 saved->name);
	saved->text = saved->data;
	saved->end = to;
	return 0;
}

static int refuse_binary(const struct saved *saved)
{
	const char *remedy = "name a JSON report or a folded file";
	size_t line = 1;

	if (after_prefix(saved->text, "\x1f\x8b"))
		return log_error(-EINVAL,
				 "%s is compressed; pipe a report or a folded file through zcat to "
				 "-i -, and open a pprof profile with go tool pprof",
				 saved->name);
	if (after_prefix(saved->text, "PERFILE2"))
		remedy = "read perf.data with bpfprof spe report or bpfprof throttle -i";
	for (const char *at = saved->text; *at; at++)
		line += *at == '\n';
	return saved_error(saved, line, "this is not text; %s", remedy);
}

static int load(struct saved *saved)
{
	bool piped = streq(saved->path, "-");
	autoclose int fd = piped ? dup(STDIN_FILENO) : open(saved->path, O_RDONLY | O_CLOEXEC);
	struct stat info;
	int err;

	saved->name = piped ? "standard input" : saved->path;
	if (fd < 0 || fstat(fd, &info))
		return log_error(-errno, "cannot read %s: %m; name a saved report", saved->name);
	if (S_ISREG(info.st_mode) && (size_t)info.st_size > MAX_SIZE)
		return too_large(saved);
	err = read_all(saved, fd);
	if (!err && is_utf16(saved->text))
		err = convert_utf16(saved);
	if (err)
		return err;
	return saved->text + strlen(saved->text) < saved->end ? refuse_binary(saved) : 0;
}

/* A thread's name may start with a brace, but hardly with a brace and a quote. */
static bool looks_like_json(const char *text)
{
	text += strspn(text, " \t\r\n[");
	return *text == '{' && strchr("\"}", text[1 + strspn(text + 1, " \t\r\n")]);
}

int saved_read(struct saved *saved)
{
	int err = load(saved);

	if (err)
		return err;
	saved->text = after_prefix(saved->text, UTF8_BOM) ?: saved->text;
	saved->folded = !looks_like_json(saved->text);
	report_init(&saved->report, NULL, 0, 0);
	saved->report.last = true;
	return saved->folded ? read_folded(saved) : read_json(saved);
}

void saved_free(struct saved *saved)
{
	report_free(&saved->report);
	profile_clear(&saved->profile);
	numbering_free(&saved->remarks);
	hash_free(saved->frames, free);
	free(saved->data);
}
