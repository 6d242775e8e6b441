#include "saved/saved.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "saved/readers.h"
#include "saved/frames.h"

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

/* Where a kernel stack starts, on x86 and on arm64. */
static bool enters_kernel(const char *name)
{
	static const char *const entries[] = {
		"entry_SYSCALL",	"entry_INT80", "do_syscall_64",
		"ret_from_fork",	"asm_exc_",    "asm_sysvec_",
		"asm_common_interrupt", "el0t_",       "el0_"
	};

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (after_prefix(name, entries[i]))
			return true;
	return has_suffix(name, "_[k]");
}

struct saved_word *saved_word(struct saved *saved, const char *text, size_t length)
{
	struct saved_word *word;

	HASH_FIND(hh, saved->words, text, length, word);
	if (!word) {
		word = xcalloc(1, sizeof(*word) + length);
		memcpy(word->spelling, text, length);
		word->name = saved_name(saved, text, length);
		word->enters_kernel = enters_kernel(word->name);
		HASH_ADD_KEYPTR(hh, saved->words, word->spelling, length, word);
	}
	return word;
}

const struct stack *saved_stack(struct saved *saved, struct saved_word *const *words, size_t depth,
				bool kernel)
{
	autofree const struct stack_frame **frames = xcalloc(depth + 1, sizeof(*frames));

	for (size_t i = 0; i < depth; i++) {
		if (!words[i]->frames[kernel])
			words[i]->frames[kernel] = frame_parse(saved->pool, words[i]->name, kernel);
		frames[i] = words[i]->frames[kernel];
	}
	return stack_intern(saved->pool, frames, depth);
}

struct party saved_party(struct saved *saved, const char *name)
{
	const struct stack *none = stack_intern(saved->pool, NULL, 0);

	return (struct party){ intern(saved->pool, name), none, none, 0, 0 };
}

struct wait_row *saved_add(struct saved *saved, struct wait_identity *who, struct hop *hops,
			   size_t hop_count, const struct wait_times *times)
{
	if (total_ns(times) > INT64_MAX - saved->total_ns)
		return NULL;
	saved->total_ns += total_ns(times);
	who->waker = hop_count ? hops[0].waker : saved_party(saved, "");
	who->waker_kind = hop_count ? hops[0].waker_kind : WAKER_NONE;
	who->chain = NULL;
	for (size_t i = hop_count; i > 1; i--) {
		hops[i - 1].next = who->chain;
		who->chain = intern_bytes(saved->pool, &hops[i - 1], sizeof(*hops));
	}
	return profile_add(&saved->profile, who, times);
}

/* A thread's name may start with a brace, but hardly with a brace and a quote. */
static bool looks_like_json(const char *text)
{
	const char *start = after_prefix(text, UTF8_BOM) ?: text;

	start += strspn(start, " \t\r\n[");
	if (*start == '{' && strchr("\"}", start[1 + strspn(start + 1, " \t\r\n")]))
		return true;
	/* Something else may have come first, such as a message from stderr. */
	start = strstr(text, "\"schema\":");
	while (start && start > text && strchr(" \t{", start[-1]))
		start--;
	return start && start > text && start[-1] == '\n';
}

int saved_read(struct saved *saved)
{
	int err = infile_open(&saved->file, saved->path, "name a JSON report or a folded file");

	err = err ?: infile_read_all(&saved->file);
	if (err)
		return err;
	saved->folded = !looks_like_json(saved->file.text);
	report_init(&saved->report, NULL, 0, 0);
	saved->report.last = true;
	return saved->folded ? read_folded(saved) : read_json(saved);
}

void saved_free(struct saved *saved)
{
	report_free(&saved->report);
	profile_clear(&saved->profile);
	numbering_free(&saved->remarks);
	hash_free(saved->words, free);
	profile_clear(&saved->earlier);
	infile_close(&saved->file);
}
