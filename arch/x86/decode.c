/* The length of any x86-64 instruction, and the meaning of the few that move the stack or jump. */
#include <elf.h>
#include <string.h>

#include "base/util.h"
#include "sym/instruction.h"

#define MAX_SIZE 15

const int arch_machine = EM_X86_64;

enum {
	RBX = 3,
	RSP = 4,
	RBP = 5
};
enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};

/*
 * What follows each opcode, 16 to a line:
 *
 *	.  nothing	m  ModRM		p  it is a prefix	x  it is invalid
 *	b  a byte	B  ModRM and a byte	w  two bytes		e  three bytes
 *	z  2 or 4 bytes	Z  ModRM and those	v  2, 4 or 8 bytes	a  an address
 */
static const char one_byte[] = "mmmmbzxxmmmmbzx."
			       "mmmmbzxxmmmmbzxx"
			       "mmmmbzpxmmmmbzpx"
			       "mmmmbzpxmmmmbzpx"
			       "pppppppppppppppp"
			       "................"
			       "xx.mppppzZbB...."
			       "bbbbbbbbbbbbbbbb"
			       "BZxBmmmmmmmmmmmm"
			       "..........x....."
			       "aaaa....bz......"
			       "bbbbbbbbvvvvvvvv"
			       "BBw...BZe.w..bx."
			       "mmmmxxx.mmmmmmmm"
			       "bbbbbbbbzzxb...."
			       "p.pp..mm......mm";
static const char after_0f[] = "mmmmx.....x.xm.B"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmxxxxmmmmmmmm"
			       "......x.mxBxxxxx"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm"
			       "BBBBmmm.mmmmmmmm"
			       "zzzzzzzzzzzzzzzz"
			       "mmmmmmmmmmmmmmmm"
			       "...mBmmm...mBmmm"
			       "mmmmmmmmmmBmmmmm"
			       "mmBmBBBm........"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm";

struct fields {
	const uint8_t *next;
	uint8_t rex, map, opcode; /* map 0 has the opcodes of one byte, and 1 those after 0F */
	bool narrow, short_address, is_vector;
	int reg, rm; /* rm is negative for an operand in memory */
	bool on_stack; /* that operand is `displacement` bytes above %rsp */
	int32_t displacement, immediate;
};

static int32_t take_number(struct fields *fields, size_t size)
{
	uint32_t value = 0;
	unsigned int spare = 32 - 8 * MIN(size, sizeof(value));

	memcpy(&value, fields->next, MIN(size, sizeof(value)));
	fields->next += size;
	return size ? (int32_t)(value << spare) >> spare : 0;
}

/* Returns the byte that follows them. */
static uint8_t take_prefixes(struct fields *fields)
{
	uint8_t byte = *fields->next++;

	for (int count = 1; one_byte[byte] == 'p' && count < MAX_SIZE; count++) {
		fields->narrow |= byte == 0x66;
		fields->short_address |= byte == 0x67;
		fields->rex = byte >> 4 == 4 ? byte : 0;
		byte = *fields->next++;
	}
	return byte;
}

/* Returns the opcode's letter in the tables. */
static char take_opcode(struct fields *fields)
{
	uint8_t byte = take_prefixes(fields);

	fields->is_vector = byte == 0xc4 || byte == 0xc5 || byte == 0x62;
	if (fields->is_vector) {
		fields->map = byte == 0xc5 ? 1 : *fields->next & 7;
		fields->next += byte == 0xc5 ? 1 : byte == 0xc4 ? 2 : 3;
	} else if (byte == 0x0f) {
		fields->map = *fields->next == 0x38 ? 2 : *fields->next == 0x3a ? 3 : 1;
		fields->next += fields->map > 1;
	} else {
		fields->opcode = byte;
		return one_byte[byte];
	}
	fields->opcode = *fields->next++;
	if (fields->map == 1)
		return after_0f[fields->opcode];
	return (char)(!fields->map ? 'x' : fields->map == 3 ? 'B' : 'm');
}

static void take_modrm(struct fields *fields)
{
	uint8_t modrm = *fields->next++, mode = modrm >> 6, base = modrm & 7;

	fields->reg = (modrm >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
	fields->rm = mode == 3 ? base | (fields->rex & REX_B ? 8 : 0) : -1;
	if (mode == 3)
		return;
	if (base == RSP) {
		fields->on_stack = *fields->next == 0x24 && !(fields->rex & (REX_B | REX_X));
		base = *fields->next++ & 7;
	}
	fields->displacement = take_number(fields, mode == 1 ? 1 : mode || base == RBP ? 4 : 0);
}

static size_t immediate_size(const struct fields *fields, char letter)
{
	size_t full = fields->narrow && !(fields->rex & REX_W) ? 2 : 4;

	/* Of the operations that share F6 and F7, only `test` has an immediate. */
	if (!fields->map && (fields->opcode | 1) == 0xf7 && fields->reg % 8 < 2)
		return fields->opcode == 0xf6 ? 1 : full;
	if (letter == 'v' && (fields->rex & REX_W))
		return 8;
	if (letter == 'a')
		return fields->short_address ? 4 : 8;
	if (strchr("zZv", letter))
		return full;
	return strchr("bB", letter) ? 1 : letter == 'w' ? 2 : letter == 'e' ? 3 : 0;
}

static enum flow flow_after_0f(uint8_t opcode)
{
	if (opcode >> 4 == 8)
		return FLOW_BRANCH;
	return opcode == 0x1f ? FLOW_PADDING : opcode == 0x0b ? FLOW_STOP : FLOW_ON;
}

static enum flow flow_of(const struct fields *fields)
{
	uint8_t opcode = fields->opcode;

	if (fields->is_vector || fields->map > 1)
		return FLOW_ON;
	if (fields->map)
		return flow_after_0f(opcode);
	if (opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2)
		return FLOW_BRANCH;
	if (opcode == 0xe8 || (opcode == 0xff && fields->reg % 8 == 2))
		return FLOW_CALL;
	if (opcode == 0xe9 || opcode == 0xeb || (opcode == 0xff && fields->reg % 8 == 4))
		return FLOW_JUMP;
	if (opcode == 0xc2 || opcode == 0xc3)
		return FLOW_RETURN;
	if (opcode == 0xcc || opcode == 0xf4)
		return FLOW_STOP;
	return opcode == 0x90 && !fields->rex ? FLOW_PADDING : FLOW_ON;
}

static enum tracked tracked_as(int number)
{
	return number == RBP ? TRACKED_FP : number == RBX ? TRACKED_AUX : TRACKED_NONE;
}

static struct instruction pushing(int number)
{
	return (struct instruction){ .amount = -8, .moved = { tracked_as(number) }, .at = -8 };
}

static struct instruction popping(int number)
{
	return (struct instruction){ .amount = 8, .moved = { tracked_as(number) }, .loads = true };
}

/* mov and lea between 64-bit operands. */
static struct instruction moving(const struct fields *fields)
{
	bool stores = fields->opcode == 0x89, is_lea = fields->opcode == 0x8d;
	int to = stores ? fields->rm : fields->reg, from = stores ? fields->reg : fields->rm;

	if (is_lea ? fields->on_stack : from == RSP) {
		if (to == RSP || to == RBP)
			return (struct instruction){ .effect = to == RSP ? SP_ADD : FP_FROM_SP,
						     .amount = fields->displacement };
	} else if (to == RSP) {
		return (struct instruction){ .effect = SP_LOST };
	} else if (fields->on_stack) {
		return (struct instruction){ .moved = { tracked_as(fields->reg) },
					     .loads = !stores,
					     .at = fields->displacement };
	}
	return (struct instruction){};
}

/* Arithmetic on 64-bit operands. */
static struct instruction computing(const struct fields *fields)
{
	int opcode = fields->opcode, operation = fields->reg % 8;
	bool with_immediate = (opcode == 0x81 || opcode == 0x83) && fields->rm == RSP;

	if (with_immediate && (operation == 0 || operation == 5) && fields->immediate > INT32_MIN)
		return (struct instruction){ .amount = operation ? -fields->immediate :
								   fields->immediate };
	/* Any other arithmetic on %rsp but a comparison. */
	if ((with_immediate && operation != 7) ||
	    (opcode < 0x38 && opcode % 8 == 1 && fields->rm == RSP) ||
	    (opcode < 0x38 && opcode % 8 == 3 && fields->reg == RSP))
		return (struct instruction){ .effect = SP_LOST };
	return (struct instruction){};
}

/* For the opcodes of one byte. */
static struct instruction effect_of(const struct fields *fields)
{
	int opcode = fields->opcode, operation = fields->reg % 8;
	int in_opcode = (opcode & 7) | (fields->rex & REX_B ? 8 : 0);

	if (opcode >> 4 == 5)
		return opcode & 8 ? popping(in_opcode) : pushing(in_opcode);
	if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
	    (opcode == 0xff && operation == 6))
		return pushing(-1);
	/* Where there is a frame record, `leave` tells no more than a pop of %rbp. */
	if (opcode == 0x8f || opcode == 0x9d || opcode == 0xc9)
		return popping(opcode == 0xc9 ? RBP : -1);
	if (opcode == 0xb4 && fields->rex == 0x40) /* mov $0, %spl, which aligns it */
		return (struct instruction){ .effect = SP_LOST };
	if (!(fields->rex & REX_W))
		return (struct instruction){};
	if (opcode == 0x89 || opcode == 0x8b || opcode == 0x8d)
		return moving(fields);
	return computing(fields);
}

struct instruction arch_decode(const uint8_t *code, size_t at, size_t size)
{
	uint8_t bytes[3 * MAX_SIZE] = {}; /* room to read on past the longest instruction */
	struct fields fields = { .next = bytes, .rm = -1 };
	size_t room = MIN(size - at, MAX_SIZE), zeros = 0;
	struct instruction instruction = {};
	char letter;

	/* Linkers fill the space between sections with zeros, which may be odd in number. */
	while (at + zeros < size && zeros < UINT8_MAX && !code[at + zeros])
		zeros++;
	if (zeros > 1)
		return (struct instruction){ .size = zeros, .flow = FLOW_STOP };
	memcpy(bytes, code + at, room);
	letter = take_opcode(&fields);
	if (strchr("mBZ", letter))
		take_modrm(&fields);
	fields.immediate = take_number(&fields, immediate_size(&fields, letter));
	if (letter == 'x' || fields.next > bytes + room)
		return (struct instruction){ .size = 1, .flow = FLOW_STOP };
	if (!fields.map)
		instruction = effect_of(&fields);
	instruction.size = fields.next - bytes;
	instruction.flow = flow_of(&fields);
	instruction.is_direct =
		instruction.flow >= FLOW_CALL && instruction.flow <= FLOW_JUMP && letter != 'm';
	instruction.distance = (int32_t)((uint32_t)fields.immediate + instruction.size);
	return instruction;
}
