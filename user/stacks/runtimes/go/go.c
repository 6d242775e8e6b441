/* Tells Go's version, and what its threads and goroutines wait for. */
#include "stacks/runtimes/go/go.h"

#include <stdio.h>

#include "base/util.h"

#define OLDEST 19
#define NEWEST 26
#define BUILD_INFO "\xff Go buildinf:"
#define BUILD_INFO_VERSION 33 /* after a header of 32 bytes, and the version's length */
#define BUILD_INFO_REACH (256U << 10)
#define NEAR_THE_LEAF 8

/* The build's record is aligned to 16 bytes, near the start of the variables. */
static enum recognition read_version(const struct go *go, const struct candidate *candidate,
				     char *version)
{
	char info[BUILD_INFO_VERSION + VERSION_SIZE];

	for (uint64_t at = go->data - go->data % 16;
	     at < go->data + MIN(go->data_size, BUILD_INFO_REACH); at += 16) {
		if (!candidate_read(candidate, at, info, sizeof(info)))
			return RUNTIME_IS_UNREADABLE;
		if (memcmp(info, BUILD_INFO, strlen(BUILD_INFO)) != 0)
			continue;
		snprintf(version, VERSION_SIZE, "%.*s",
			 MIN(MAX((uint8_t)info[BUILD_INFO_VERSION - 1], 2) - 2, VERSION_SIZE - 2),
			 info + BUILD_INFO_VERSION + strlen("go"));
		return RUNTIME_IS_KNOWN;
	}
	snprintf(version, VERSION_SIZE, "of an unknown version");
	return RUNTIME_IS_UNKNOWN;
}

static enum recognition recognise(struct installation *found, const struct candidate *candidate)
{
	struct code_segment text, data;
	enum recognition outcome;
	struct go *go = found->own;
	unsigned long minor;

	if (!candidate->file || !objfile_is_go(candidate->file) ||
	    !objfile_segment(candidate->file, 0, &text) ||
	    !objfile_variables(candidate->file, &data))
		return RUNTIME_IS_OTHER;
	*go = (struct go){ .text = text.address,
			   .text_size = text.size,
			   .text_offset = text.offset,
			   .data = data.address,
			   .data_size = data.size };
	outcome = read_version(go, candidate, found->version);
	if (outcome != RUNTIME_IS_KNOWN)
		return outcome;
	minor = after_prefix(found->version, "1.") ? strtoul(found->version + 2, NULL, 10) : 0;
	/* 1.23 added a member before the status, and 1.25 took one from the saved registers. */
	go->frame_pointer = minor < 25 ? 104 : 96;
	go->status = minor == 23 || minor == 24 ? 152 : 144;
	go->id = go->status + 8;
	return minor >= OLDEST && minor <= NEWEST ? RUNTIME_IS_KNOWN : RUNTIME_IS_UNKNOWN;
}

/* The scheduler's own sleeps. One that began for the collector goes on until there is work. */
static enum frame_wait judge(const struct arrangement *stack)
{
	if (arrangement_has(stack, NEAR_THE_LEAF, PREFIXES("runtime.stopTheWorldWithSema")))
		return WAITS_FOR_SAFEPOINT;
	if (arrangement_has(stack, NEAR_THE_LEAF,
			    PREFIXES("runtime.findRunnable", "runtime.stopm", "runtime.stoplockedm",
				     "runtime.sysmon", "runtime.templateThread",
				     "os/signal.signal_recv")))
		return WAITS_FOR_WORK;
	return WAITS_UNSAID;
}

/* The numbers of the runtime's own reasons change with each release, but these names do not. */
enum frame_wait go_reason(const struct stack *stack)
{
	static const struct {
		const char *prefix;
		enum frame_wait reason;
	} signs[] = {
		{ "sync.(*Mutex).", WAITS_FOR_LOCK },
		{ "sync.(*RWMutex).", WAITS_FOR_LOCK },
		{ "internal/sync.(*Mutex).", WAITS_FOR_LOCK },
		{ "internal/poll.(*fdMutex).", WAITS_FOR_LOCK },
		{ "runtime.chansend", WAITS_FOR_CHANNEL_ROOM },
		{ "runtime.chanrecv", WAITS_FOR_CHANNEL },
		{ "runtime.selectgo", WAITS_FOR_SELECT },
		{ "runtime.block", WAITS_FOR_SELECT },
		{ "runtime.netpollblock", WAITS_FOR_NETWORK },
		{ "time.Sleep", WAITS_FOR_TIME },
		{ "runtime.gcParkAssist", WAITS_FOR_SAFEPOINT },
	};
	const char *root = stack->depth >= 2 ? stack->frames[stack->depth - 2]->name : "";

	if (after_prefix(root, "runtime.") && !streq(root, "runtime.main") &&
	    stack_is_complete(stack))
		return WAITS_UNSAID;
	for (size_t i = 0; i < MIN(stack->depth, NEAR_THE_LEAF); i++)
		for (size_t k = 0; k < ARRAY_SIZE(signs); k++)
			if (after_prefix(stack->frames[i]->name, signs[k].prefix))
				return signs[k].reason;
	return WAITS_FOR_CONDITION;
}

const struct runtime go_runtime = {
	.name = "Go",
	.known_versions = "1.19 to 1.26",
	.file_names = PREFIXES(NULL),
	.own_size = sizeof(struct go),
	.recognise = recognise,
	.judge = judge,
};
