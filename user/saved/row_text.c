#include "saved/row_text.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

#define BLANKS " \t\r\n"

/* From an opening quote to the closing one, or to the end of the text. */
static const char *end_of_string(const char *at)
{
	for (at++; *(at += strcspn(at, "\"\\")) == '\\' && at[1];)
		at += 2;
	return at;
}

/* `at` is a member's name. Returns what follows the bracket if its value is the list of rows. */
static const char *start_of_rows(const char *at)
{
	at = after_prefix(at, "\"rows\"");
	at = at ? after_prefix(at + strspn(at, BLANKS), ":") : NULL;
	return at ? after_prefix(at + strspn(at, BLANKS), "[") : NULL;
}

static bool find_rows(const struct json_piece *piece, struct row_text *rows)
{
	const char *end = piece->text + piece->size;
	long depth = 0;

	*rows = (struct row_text){};
	for (const char *at = piece->text; at < end && (at += strcspn(at, "\"[]{}")) < end; at++) {
		if (*at == '"') {
			rows->at = rows->at ?: depth == 1 ? start_of_rows(at) : NULL;
			at = end_of_string(at);
			continue;
		}
		depth += *at == '[' || *at == '{' ? 1 : -1;
		if (rows->at && depth == 1) {
			rows->end = at;
			return true;
		}
	}
	return false;
}

json_t *parse_without_rows(const struct json_piece *piece, struct row_text *rows)
{
	autofree char *rest = NULL;
	size_t before, after;

	if (!find_rows(piece, rows))
		return NULL;
	before = rows->at - piece->text;
	after = piece->text + piece->size - rows->end;
	rest = xcalloc(before + after, 1);
	memcpy(mempcpy(rest, piece->text, before), rows->end, after);
	return json_loadb(rest, before + after, JSON_REJECT_DUPLICATES, NULL);
}

json_t *parse_next_row(struct row_text *rows)
{
	json_error_t error;
	json_t *row = NULL;

	rows->at += strspn(rows->at, BLANKS);
	if (rows->at >= rows->end)
		return NULL;
	if (!rows->begun || *rows->at++ == ',')
		row = json_loadb(rows->at, rows->end - rows->at,
				 JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK,
				 &error);
	rows->at = row ? rows->at + error.position : rows->end;
	rows->begun = true;
	rows->broken = !row;
	return row;
}
