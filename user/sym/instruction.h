/* As much of an instruction as it takes to follow code and its stack. arch/NAME/decode.c reads
 * them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum flow {
	FLOW_ON,
	FLOW_PADDING, /* goes on too, but starts no function */
	FLOW_CALL,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_STOP, /* a trap, or no instruction at all */
};

enum stack_effect {
	SP_ADD, /* the stack pointer grows by `amount`, which is 0 for most instructions */
	SP_LOST, /* it is set to something that only the running program knows */
	FP_FROM_SP, /* the frame pointer becomes the stack pointer plus `amount` */
};

/* The registers that a rule restores. */
enum tracked {
	TRACKED_NONE,
	TRACKED_FP,
	TRACKED_AUX,
	TRACKED_LINK,
	TRACKED_COUNT,
};

struct instruction {
	uint8_t size, flow, effect;
	bool is_direct; /* its target lies `distance` bytes from its start */
	int32_t distance, amount;
	/* It stores or loads these two words, `at` bytes above the stack pointer that it found. */
	uint8_t moved[2];
	bool loads;
	int32_t at;
};

/* The EM_* of the files whose code arch_decode() reads. */
extern const int arch_machine;

/* The instruction at `code + at`. It has at least one byte, and ends at or before `size`. */
struct instruction arch_decode(const uint8_t *code, size_t at, size_t size);
