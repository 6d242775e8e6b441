/* CPython's three formats of line table. Each function returns 0 for a place without a line. */
#include "base/util.h"
#include "stacks/runtimes/python/python.h"

#define NO_LINE_IN_3_10 (-128)

enum location_form {
	LOCATION_SAME_LINE = 10, /* and the two after it, for one and two lines on */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG,
	LOCATION_NONE,
};

/* Pairs of steps, in bytes of code and in lines. */
static uint32_t line_in_3_9(const uint8_t *table, size_t size, uint32_t line, uint32_t offset)
{
	uint64_t start = 0;

	for (size_t i = 0; i + 1 < size && (start += table[i]) <= offset; i += 2)
		line += (int8_t)table[i + 1];
	return line;
}

/* Pairs of the length of a range and the step to its line. */
static uint32_t line_in_3_10(const uint8_t *table, size_t size, uint32_t line, uint64_t offset)
{
	uint64_t end = 0;

	for (size_t i = 0; i + 1 < size; i += 2) {
		bool has_line = (int8_t)table[i + 1] != NO_LINE_IN_3_10;

		line += has_line ? (int8_t)table[i + 1] : 0;
		end += table[i];
		if (offset < end)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits to a byte, the lowest first. The number's own lowest bit is its sign. */
static uint32_t signed_varint(const uint8_t *at, const uint8_t *end)
{
	uint32_t number = 0;

	for (unsigned int shift = 0; at < end && shift < 32; shift += 6) {
		number |= (uint32_t)(*at & 63) << shift;
		if (!(*at++ & 64))
			break;
	}
	return number & 1 ? -(number >> 1) : number >> 1;
}

/* Only the first byte of an entry has its top bit set. It has the form, and a count of words. */
static uint32_t line_in_3_11(const uint8_t *table, size_t size, uint32_t line, uint32_t offset)
{
	uint64_t end = 0;

	for (size_t i = 0; i < size; i++) {
		unsigned int form = table[i] >> 3 & 15;

		if (!(table[i] & 128))
			continue;
		if (form == LOCATION_NO_COLUMNS || form == LOCATION_LONG)
			line += signed_varint(table + i + 1, table + size);
		else if (form >= LOCATION_SAME_LINE && form != LOCATION_NONE)
			line += form - LOCATION_SAME_LINE;
		end += 2ULL * ((table[i] & 7) + 1);
		if (offset < end)
			return form == LOCATION_NONE ? 0 : line;
	}
	return 0;
}

/* A negative position is that of a frame which has not begun. */
uint32_t python_line_at(const struct installation *installation, const struct script_code *code,
			uint32_t position)
{
	unsigned int minor = installation->table.layout.python.minor;
	uint32_t first = code->functions.at[0].line;

	if ((int32_t)position < 0)
		return first;
	if (minor == 9)
		return line_in_3_9(code->table.at, code->table.len, first, position);
	if (minor == 10)
		return line_in_3_10(code->table.at, code->table.len, first, 2ULL * position);
	return line_in_3_11(code->table.at, code->table.len, first, position);
}
