/*
 * Preloaded into bpfprof, this appends a line for each BPF program that it loads to the file
 * $VERIFIER_TABLE: the object, the program, the instructions that the verifier went through, and
 * the bytes of stack of its deepest chain of calls.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <sys/param.h>

#include "workload.h"

#define LOG_STATISTICS 4
#define LOG_BYTES 65536
#define MAX_FUNCTIONS 256
#define MAX_INSTRUCTIONS 200000
#define FRAME_ALIGNMENT 32 /* as Linux 6.1 counts */

/* A program as the kernel rewrote it, without its dead code. */
static struct {
	struct bpf_insn code[MAX_INSTRUCTIONS];
	struct bpf_func_info functions[MAX_FUNCTIONS];
	long frame_bytes[MAX_FUNCTIONS];
	__u32 length, function_count;
} loaded;

static void read_back(int fd)
{
	struct bpf_prog_info info = {
		.xlated_prog_insns = (uintptr_t)loaded.code,
		.xlated_prog_len = sizeof(loaded.code),
		.func_info = (uintptr_t)loaded.functions,
		.func_info_rec_size = sizeof(*loaded.functions),
		.nr_func_info = MAX_FUNCTIONS,
	};
	__u32 size = sizeof(info);

	MUST(bpf_obj_get_info_by_fd(fd, &info, &size) == 0);
	loaded.length = info.xlated_prog_len / sizeof(*loaded.code);
	loaded.function_count = info.nr_func_info;
	MUST(loaded.length <= MAX_INSTRUCTIONS && loaded.function_count);
}

/* The log has "stack depth 8+64+0", with a number for each function. */
static void read_frames(const char *log)
{
	char *at = strstr(log, "stack depth ");

	MUST(at);
	at += strlen("stack depth");
	for (__u32 i = 0; i < loaded.function_count; i++) {
		MUST(*at == (i ? '+' : ' '));
		loaded.frame_bytes[i] = strtol(at + 1, &at, 10);
	}
}

/* The number of the function that this instruction calls or passes on as a callback, or 0. */
static __u32 callee(const struct bpf_insn *at)
{
	if (at->code == (BPF_JMP | BPF_CALL) && at->src_reg == BPF_PSEUDO_CALL)
		return at->imm;
	if (at->code == (BPF_LD | BPF_IMM | BPF_DW) && at->src_reg == BPF_PSEUDO_FUNC)
		return at[1].imm;
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): the verifier allows no cycle of calls */
static long deepest_stack(__u32 function)
{
	bool is_last = function + 1 == loaded.function_count;
	long below = 0;

	MUST(function < loaded.function_count);
	__u32 end = is_last ? loaded.length : loaded.functions[function + 1].insn_off;
	for (__u32 i = loaded.functions[function].insn_off; i < end; i++) {
		__u32 next = callee(&loaded.code[i]);
		long bytes = next ? deepest_stack(next) : 0;

		below = MAX(below, bytes);
	}
	return below + roundup(MAX(loaded.frame_bytes[function], 1), FRAME_ALIGNMENT);
}

static void add_line(FILE *table, const struct bpf_object *object, struct bpf_program *program)
{
	const char *log = bpf_program__log_buf(program, &(size_t){ 0 });
	const char *processed = strstr(log, "processed ");

	MUST(processed);
	read_back(bpf_program__fd(program));
	read_frames(log);
	fprintf(table, "%s %s %ld %ld\n", bpf_object__name(object), bpf_program__name(program),
		strtol(processed + strlen("processed "), NULL, 10), deepest_stack(0));
}

int bpf_object__load_skeleton(struct bpf_object_skeleton *skeleton)
{
	int (*load)(struct bpf_object_skeleton *) = dlsym(RTLD_NEXT, __func__);
	FILE *table = fopen(getenv("VERIFIER_TABLE") ?: "", "ae");
	struct bpf_object *object = *skeleton->obj;
	struct bpf_program *program;
	int err;

	MUST(load && table);
	bpf_object__for_each_program(program, object) {
		bpf_program__set_log_level(program, LOG_STATISTICS);
		MUST(bpf_program__set_log_buf(program, calloc(1, LOG_BYTES), LOG_BYTES) == 0);
	}
	err = load(skeleton);
	bpf_object__for_each_program(program, object) {
		if (!err && bpf_program__autoload(program))
			add_line(table, object, program);
	}
	MUST(fclose(table) == 0);
	return err;
}
