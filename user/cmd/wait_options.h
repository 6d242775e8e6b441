/* What offwake, why and wall share: their options, and the way that they are run. */
#pragma once

#include "waits/collector.h"

enum {
	KEY_STATE = 256,
	KEY_STORAGE,
	KEY_IDLE,
	KEY_TOP,
	KEY_LINES,
	KEY_UNWIND,
	KEY_DEBUG_DIR,
	KEY_SYMFS,
	KEY_SELF_CHECK,
	KEY_CHAIN,
	KEY_PATH,
	KEY_OBJECTS,
	KEY_NO_OBJECTS,
	KEY_HIST,
	KEY_RUNTIMES,
};

/* clang-format off */
#define THREAD_OPTIONS \
	{ "user-threads-only", 'u', NULL, 0, "Not those of kernel threads", 1 }, \
	{ "kernel-threads-only", 'k', NULL, 0, "Only those of kernel threads", 1 }, \
	{ "idle", KEY_IDLE, NULL, 0, "When tracing everything, idle threads' too", 1 }

#define LENGTH_OPTIONS \
	{ "min-block-time", 'm', "US", 0, "At least so many microseconds long", 1 }, \
	{ "max-block-time", 'M', "US", 0, "At most so many microseconds long", 1 }

#define HIST_OPTION { "hist", KEY_HIST, NULL, 0, "Give each row the distribution of its waits", 12 }

#define STACK_OPTIONS \
	{ .doc = "Stacks:", .group = 2 }, \
	{ "lines", KEY_LINES, NULL, 0, "Add source file and line to each frame", 2 }, \
	{ "unwind", KEY_UNWIND, "HOW", 0, "auto, fp (frame pointers), copy (in the loader)", 2 }, \
	{ "runtimes", KEY_RUNTIMES, "WHICH", 0, "all (Python, Java, node, Go), or none", 2 }, \
	{ "debug-dir", KEY_DEBUG_DIR, "DIR", 0, "Look for debug files there too", 2 }, \
	{ "symfs", KEY_SYMFS, "DIR", 0, "Look for programs and libraries under there", 2 }, \
	{ "stack-storage-size", KEY_STORAGE, "N", 0, "Distinct stacks, and rows (32768 or more)", 2 }, \
	{ "self-check", KEY_SELF_CHECK, NULL, OPTION_HIDDEN, NULL, 2 }

#define PROFILE_OPTIONS \
	{ "user-stacks-only", 'U', NULL, 0, "No kernel stacks", 2 }, \
	{ "kernel-stacks-only", 'K', NULL, 0, "No user stacks", 2 }, \
	{ "objects", KEY_OBJECTS, NULL, 0, "Name the file, socket or lock of each wait", 2 }, \
	{ "folded", 'f', NULL, 0, "The same as --format folded", 12 }, \
	{ "delimited", 'd', NULL, 0, "In folded, put - between user and kernel frames", 12 }, \
	{ "top", KEY_TOP, "N", 0, "Only the N largest (in text: 20)", 12 }
/* clang-format on */

/* The value of --runtimes. */
int parse_runtimes(const char *value, bool *native_only);
/* Completes `line` with the parser of all these options. Returns as a command's main() does. */
int run_waits(struct command_line line, struct waits_settings settings, int argc, char **argv);
int probe_waits(struct waits_settings settings, const struct run_options *options);
/* Also the agent's. */
int wall_probe(const struct run_options *options);
