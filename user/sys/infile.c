#include "sys/infile.h"

#include <fcntl.h>
#include <iconv.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

#define MAX_SIZE ((size_t)1 << 30)
#define CHUNK ((size_t)1 << 16)
#define QUOTED 40 /* bytes of a line, in a message */

struct infile_state {
	gzFile source; /* zlib passes on unchanged what is not in gzip */
	size_t size_on_disk;
	iconv_t utf16; /* NULL for UTF-8 */
	char raw[CHUNK + 1]; /* read, but not yet in the text */
	size_t raw_size;
	size_t room; /* of the text */
	size_t at, line; /* where the search for objects stands */
	long open_lists; /* around that place */
	bool started, ended, keeps_all;
	/* Why the text ended early. It is told when the reader gets that far. */
	const char *fault, *fault_remedy;
};

int infile_error(const struct infile *file, size_t line, const char *format, ...)
{
	autofree char *message = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&message, format, arguments) < 0)
		out_of_memory();
	va_end(arguments);
	return log_error(-EINVAL, "%s, line %zu: %s", file->name, line, message);
}

int infile_open(struct infile *file, const char *path, const char *remedy)
{
	const bool piped = streq(path, "-");
	autoclose int fd = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat info;

	*file = (struct infile){ .name = piped ? "standard input" : path,
				 .remedy = remedy,
				 .text = xstrdup(""),
				 .state = xnew(struct infile_state) };
	if (fd < 0 || fstat(fd, &info))
		return log_error(-errno, "cannot read %s: %m; %s", file->name, remedy);
	file->state->line = 1;
	file->state->size_on_disk = S_ISREG(info.st_mode) ? info.st_size : 0;
	file->state->source = gzdopen(fd, "r");
	if (!file->state->source)
		out_of_memory();
	take_fd(&fd);
	return 0;
}

void infile_close(struct infile *file)
{
	if (file->state && file->state->source)
		gzclose(file->state->source);
	if (file->state && file->state->utf16)
		iconv_close(file->state->utf16);
	free(take_ptr(file->state));
	free(take_ptr(file->text));
}

static void end_early(struct infile_state *state, const char *fault, const char *remedy)
{
	state->ended = true;
	if (state->fault)
		return;
	state->fault = fault;
	state->fault_remedy = remedy;
}

static void look_at_start(struct infile_state *state)
{
	static const struct {
		const char *magic, *fault, *remedy;
	} foreign[] = {
		{ "PERFILE2", "this is not text, but a perf.data",
		  "read it with bpfprof spe report or bpfprof throttle -i" },
		{ "\x28\xb5\x2f\xfd", "this is compressed with zstd", "unpack it, or use gzip" },
		{ "\xfd\x37zXZ", "this is compressed with xz", "unpack it, or use gzip" },
		{ "PK\x03\x04", "this is a zip archive", "unpack it, or use gzip" },
		{ "<!DOCTYPE html", "this is an HTML page", NULL },
		{ "<?xml", "this is XML, such as an SVG picture", NULL },
	};

	state->started = true;
	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++) {
		if (after_prefix(state->raw, foreign[i].magic)) {
			end_early(state, foreign[i].fault, foreign[i].remedy);
			state->raw_size = 0;
		}
	}
	/* PowerShell saves a command's output so. */
	if (!after_prefix(state->raw, "\xff\xfe") && !after_prefix(state->raw, "\xfe\xff"))
		return;
	state->utf16 = iconv_open("UTF-8", "UTF-16");
	if (state->utf16 == (iconv_t)-1) {
		state->utf16 = NULL;
		state->raw_size = 0;
		end_early(state, "this build cannot read UTF-16", "save it as UTF-8");
	}
}

/* Moves the raw bytes to the text, but for a character whose end is yet to be read. */
static void decode(struct infile *file)
{
	struct infile_state *state = file->state;
	size_t room = 2 * CHUNK;
	char *from = state->raw, *start, *to;

	if (file->size + room >= state->room) {
		state->room = MAX(MIN(2 * state->room, MAX_SIZE), file->size) + room + 1;
		file->text = xreallocarray(file->text, state->room, 1);
	}
	start = to = file->text + file->size;
	if (!state->utf16) {
		to = mempcpy(to, from, state->raw_size);
		state->raw_size = 0;
	} else if (iconv(state->utf16, &from, &state->raw_size, &to, &room) == (size_t)-1 &&
		   (errno != EINVAL || state->ended)) {
		end_early(state, "this is not valid UTF-16", "save it as UTF-8");
	}
	memmove(state->raw, from, state->raw_size);
	*to = 0;
	file->size += strlen(start);
	if (file->text + file->size == to)
		return;
	if (gzdirect(state->source))
		end_early(state, "this is not text, or is UTF-16 without a byte order mark", NULL);
	else
		end_early(state, "what is in this gzip file is not text",
			  "open a pprof profile with go tool pprof, and unpack an archive");
}

/* Adds to the text, or ends it. */
static void read_more(struct infile *file)
{
	struct infile_state *state = file->state;
	const int got =
		gzread(state->source, state->raw + state->raw_size, CHUNK - state->raw_size);
	const int cause = errno;
	int code;

	gzerror(state->source, &code);
	if (code == Z_MEM_ERROR)
		out_of_memory();
	state->ended = got <= 0;
	if (got <= 0 && code == Z_ERRNO)
		end_early(state, strerror(cause), NULL);
	else if (got <= 0 && code != Z_OK)
		end_early(state, "the gzip data is cut short or damaged",
			  "copy the file again, or save what is left with zcat");
	state->raw_size += MAX(got, 0);
	if (!state->started)
		look_at_start(state);
	decode(file);
}

/* Moves on to `offset` in the text. */
static void advance(struct infile *file, size_t offset)
{
	struct infile_state *state = file->state;
	const char *at = file->text + state->at, *end = file->text + offset;

	for (; (at = memchr(at, '\n', end - at)); at++)
		state->line++;
	state->at = offset;
}

/* For when the text has ended. */
static int tell_fault(struct infile *file)
{
	const struct infile_state *state = file->state;

	if (!state->fault)
		return 0;
	advance(file, file->size);
	return infile_error(file, state->line, "%s; %s", state->fault,
			    state->fault_remedy ?: file->remedy);
}

int infile_read_all(struct infile *file)
{
	file->state->keeps_all = true;
	while (MAX(file->size, file->state->size_on_disk) <= MAX_SIZE) {
		if (file->state->ended)
			return tell_fault(file);
		read_more(file);
	}
	return log_error(-EFBIG,
			 "%s is larger than 1 GiB; split it by lines, or save less with --top",
			 file->name);
}

void infile_rewind(struct infile *file)
{
	file->state->at = 0;
	file->state->line = 1;
}

/* The byte that is `ahead` of where the search stands, or 0 at the end. */
static char peek(struct infile *file, size_t ahead)
{
	struct infile_state *state = file->state;

	while (state->at + ahead >= file->size) {
		if (state->ended)
			return 0;
		if (!state->keeps_all) {
			file->size -= state->at;
			memmove(file->text, file->text + state->at, file->size + 1);
			state->at = 0;
		}
		read_more(file);
	}
	return file->text[state->at + ahead];
}

/* Up to the brace that closes it, or to a line that ends inside a string. */
static size_t object_size(struct infile *file, size_t max)
{
	size_t size = 0, depth = 0;
	bool quoted = false, escaped = false;

	for (char byte; size <= max && (byte = peek(file, size));) {
		size++;
		if (quoted && byte == '\n')
			break;
		quoted ^= byte == '"' && !escaped;
		escaped = quoted && byte == '\\' && !escaped;
		depth += !quoted && byte == '{';
		if (!quoted && byte == '}' && !--depth)
			break;
	}
	return size;
}

static int refuse_line(struct infile *file)
{
	const char *start;

	peek(file, QUOTED);
	if (file->state->fault)
		return tell_fault(file);
	start = file->text + file->state->at;
	return infile_error(file, file->state->line,
			    "'%.*s' is not a JSON object; if messages from stderr (2>&1) or a "
			    "command's output were saved too, remove them, or else %s",
			    (int)MIN(strcspn(start, "\r\n"), QUOTED), start, file->remedy);
}

int infile_next_object(struct infile *file, size_t max, struct json_piece *piece)
{
	struct infile_state *state = file->state;
	char byte;

	while ((byte = peek(file, 0)) && strchr(" \t\r\n[,]" UTF8_BOM, byte)) {
		state->open_lists += (byte == '[') - (byte == ']');
		advance(file, state->at + 1);
	}
	if (!byte && state->open_lists)
		end_early(state, "the list of objects is not closed, so the file is cut short",
			  NULL);
	if (!byte)
		return tell_fault(file);
	if (byte != '{')
		return refuse_line(file);
	piece->size = object_size(file, max);
	piece->text = file->text + state->at;
	piece->line = state->line;
	if (state->fault && state->at + piece->size == file->size &&
	    piece->text[piece->size - 1] != '}')
		return tell_fault(file);
	advance(file, state->at + piece->size);
	return 1;
}
