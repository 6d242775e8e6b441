/* The few arm64 instructions that move the stack or jump. */
#include <elf.h>
#include <string.h>

#include "base/util.h"
#include "code_signs.h"
#include "sym/instruction.h"

#define SIZE 4
/* How many instructions may lie between the load of a large frame's size and its use. */
#define CONSTANT_REACH 12

const int arch_machine = EM_AARCH64;

static uint32_t word_at(const uint8_t *code, size_t at)
{
	uint32_t word;

	memcpy(&word, code + at, sizeof(word));
	return word;
}

static int32_t signed_field(uint32_t word, int low, int bits)
{
	return (int32_t)(word << (32 - low - bits)) >> (32 - bits);
}

static struct instruction going(enum flow flow, uint32_t word, int low, int bits)
{
	return (struct instruction){ .flow = flow,
				     .is_direct = true,
				     .distance = signed_field(word, low, bits) * SIZE };
}

static struct instruction flow_of(uint32_t word)
{
	if ((word & 0x7c000000) == 0x14000000) /* b, bl */
		return going(word >> 31 ? FLOW_CALL : FLOW_JUMP, word, 0, 26);
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cc, cbz */
		return going(FLOW_BRANCH, word, 5, 19);
	if ((word & 0x7e000000) == 0x36000000) /* tbz */
		return going(FLOW_BRANCH, word, 5, 14);
	if (arch_ends_in_call((uint64_t)word << 32))
		return (struct instruction){ .flow = FLOW_CALL };
	if ((word & 0xfefff000) == 0xd61f0000) /* br */
		return (struct instruction){ .flow = FLOW_JUMP };
	if ((word & 0xfffff000) == 0xd65f0000) /* ret */
		return (struct instruction){ .flow = FLOW_RETURN };
	if (word >> 16 == 0 || (word & 0xffe0001f) == 0xd4200000) /* udf, brk */
		return (struct instruction){ .flow = FLOW_STOP };
	return (struct instruction){ .flow = word == 0xd503201f ? FLOW_PADDING : FLOW_ON };
}

static enum tracked tracked_as(uint32_t number)
{
	return number == REGISTER_FP   ? TRACKED_FP :
	       number == REGISTER_AUX  ? TRACKED_AUX :
	       number == REGISTER_LINK ? TRACKED_LINK :
					 TRACKED_NONE;
}

/* A load or store at sp. Its mode is 1 if sp moves after it, and 3 if sp moves before it. */
static struct instruction accessing(uint32_t word)
{
	bool is_vector = word >> 26 & 1, is_pair = (word & 0x3a000000) == 0x28000000;
	struct instruction access = { .loads = word >> 22 & 1 };
	uint32_t mode = 0, width = word >> 30;

	if (is_pair) {
		mode = word >> 23 & 3;
		access.at = signed_field(word, 15, 7) * (4 << (is_vector ? width : width / 2));
	} else if ((word & 0x3b200000) == 0x38000000) {
		mode = word >> 10 & 3;
		access.at = signed_field(word, 12, 9);
	} else if ((word & 0x3b000000) == 0x39000000) {
		access.at = (int32_t)(word >> 10 & 0xfff) * 8;
	} else {
		return (struct instruction){};
	}
	if (!is_vector && width == (is_pair ? 2 : 3)) {
		access.moved[0] = tracked_as(word & 31);
		access.moved[1] = is_pair ? tracked_as(word >> 10 & 31) : TRACKED_NONE;
	}
	access.amount = mode % 2 ? access.at : 0;
	access.at = mode == 1 ? 0 : access.at;
	return access;
}

/* add or sub sp, sp, xN. Compilers load xN with `mov xN, #size` for a frame of over 4 KiB. */
static struct instruction adding_register(const uint8_t *code, size_t at)
{
	uint32_t word = word_at(code, at), number = word >> 16 & 31;

	for (size_t back = SIZE; back <= MIN(at, CONSTANT_REACH * SIZE); back += SIZE) {
		uint32_t earlier = word_at(code, at - back);
		int32_t size = (int32_t)(earlier >> 5 & 0xffff);

		if ((earlier & 0xffe0001f) == (0xd2800000 | number))
			return (struct instruction){ .amount = word >> 30 & 1 ? -size : size };
		if ((earlier & 31) == number || flow_of(earlier).flow != FLOW_ON)
			break;
	}
	return (struct instruction){ .effect = SP_LOST };
}

static struct instruction effect_of(const uint8_t *code, size_t at)
{
	uint32_t word = word_at(code, at), to = word & 31, from = word >> 5 & 31;

	if ((word & 0xbf800000) == 0x91000000) { /* add or sub of a constant */
		int32_t amount = (int32_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);

		if (from == REGISTER_SP && (to == REGISTER_SP || to == REGISTER_FP))
			return (struct instruction){
				.effect = to == REGISTER_SP ? SP_ADD : FP_FROM_SP,
				.amount = word >> 30 & 1 ? -amount : amount,
			};
		return (struct instruction){ .effect = to == REGISTER_SP ? SP_LOST : SP_ADD };
	}
	if ((word & 0xbfe0ffff) == 0x8b2063ff)
		return adding_register(code, at);
	/* Any other add or sub of a register, `and` with a constant, and SVE's addvl. */
	if ((word & 0xbfe0001f) == 0x8b20001f || (word & 0xff80001f) == 0x9200001f ||
	    (word & 0xffa0f81f) == 0x0420501f)
		return (struct instruction){ .effect = SP_LOST };
	return from == REGISTER_SP ? accessing(word) : (struct instruction){};
}

struct instruction arch_decode(const uint8_t *code, size_t at, size_t size)
{
	struct instruction instruction;

	if (size - at < SIZE)
		return (struct instruction){ .size = size - at, .flow = FLOW_STOP };
	instruction = flow_of(word_at(code, at));
	if (instruction.flow == FLOW_ON)
		instruction = effect_of(code, at);
	instruction.size = SIZE;
	return instruction;
}
