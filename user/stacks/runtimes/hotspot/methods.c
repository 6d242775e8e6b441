/* From a HotSpot frame to its methods. All of this lies outside the Java heap, and never moves. */
#include "base/cleanup.h"
#include "base/util.h"
#include "stacks/runtimes/hotspot/hotspot.h"

#define LONGEST_SYMBOL 512
#define MOST_INLINED 128
#define MOST_LINES 65536
#define HAS_LINE_TABLE 1
#define WIDE_LINE_ENTRY 0xff
/* In a PcDesc. */
#define PLACE_OFFSET 0
#define PLACE_SCOPE 4

struct reading {
	struct remote *remote;
	const struct hotspot_layout *layout;
	const struct hotspot *own;
	bool lines;
	struct script_code *code;
};

/* Up to five bytes, of which a low one is the last. From version 20 on, none is zero. */
static uint32_t take_number(const struct reading *reading, uint64_t *at)
{
	uint32_t excluded = reading->own->major >= 20, number = 0;

	for (unsigned int i = 0; i < 5; i++) {
		uint32_t byte = remote_byte(reading->remote, (*at)++);

		number += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return number;
}

static uint32_t take_signed(const struct reading *reading, uint64_t *at)
{
	uint32_t number = take_number(reading, at);

	return number >> 1 ^ -(number & 1);
}

/* The table follows the bytecode. Its entries are steps, and need not be in order. */
static uint32_t line_at(const struct reading *reading, uint64_t body, uint32_t position)
{
	struct remote *remote = reading->remote;
	uint64_t at = body + reading->layout->const_method_bytes +
		      remote_short(remote, body + reading->layout->code_size);
	uint32_t start = 0, line = 0, best_start = 0, best = 0;

	if (!(remote_short(remote, body + reading->own->flags) & HAS_LINE_TABLE))
		return 0;
	for (unsigned int i = 0, byte; i < MOST_LINES && (byte = remote_byte(remote, at++)); i++) {
		start += byte == WIDE_LINE_ENTRY ? take_signed(reading, &at) : byte >> 3;
		line += byte == WIDE_LINE_ENTRY ? take_signed(reading, &at) : byte & 7;
		if (start == position)
			return line;
		if (start < position && start >= best_start) {
			best_start = start;
			best = line;
		}
	}
	return best;
}

static char *read_symbol(const struct reading *reading, uint64_t symbol)
{
	size_t length = remote_short(reading->remote, symbol + reading->own->symbol_length);
	char *text = xcalloc(MIN(length, LONGEST_SYMBOL) + 1, 1);

	remote_read(reading->remote, symbol + reading->own->symbol_text, text,
		    MIN(length, LONGEST_SYMBOL));
	/* No name has a zero in it. One that was freed has malloc's own key in place of its length.
	 */
	reading->remote->failed |= strlen(text) != MIN(length, LONGEST_SYMBOL);
	return text;
}

static char *read_constant(const struct reading *reading, uint64_t pool, uint16_t index)
{
	return read_symbol(reading, remote_word(reading->remote,
						pool + reading->own->pool_bytes + 8ULL * index));
}

/* As in a stack trace, where a hidden class has a slash before its number. */
static void spell_as_in_java(char *name)
{
	for (; *name; name++)
		*name = (char)(*name == '/' ? '.' : after_prefix(name, "+0x") ? '/' : *name);
}

static enum frame_origin origin_of(const char *class)
{
	return starts_with_any(class, PREFIXES("java.", "javax.", "jdk.", "sun.", "com.sun.")) ?
		       ORIGIN_RUNTIME :
		       ORIGIN_PROGRAM;
}

static void add_method(const struct reading *reading, uint64_t method, uint32_t position)
{
	const struct hotspot_layout *layout = reading->layout;
	struct remote *remote = reading->remote;
	uint64_t body = remote_word(remote, method + layout->const_method);
	uint64_t pool = remote_word(remote, body + layout->constants);
	uint64_t holder = remote_word(remote, pool + layout->pool_holder);
	autofree char *class =
		read_symbol(reading, remote_word(remote, holder + layout->class_name));
	autofree char *name =
		read_constant(reading, pool, remote_short(remote, body + layout->name_index));
	struct script_function function = {};
	uint16_t source = 0;

	spell_as_in_java(class);
	function.name = xasprintf("%s.%s", class, name);
	function.origin = origin_of(class);
	if (reading->lines && position != HOTSPOT_NOWHERE)
		source = remote_short(remote, (reading->own->major == 11 ? holder : pool) +
						      reading->own->source_index);
	if (source) {
		function.file = read_constant(reading, pool, source);
		function.line = line_at(reading, body, position);
	}
	vec_push(&reading->code->functions, function);
}

/* A class may have been unloaded, and another may have taken its memory. */
static bool is_same_method(const struct reading *reading, const struct hotspot_facts *facts)
{
	const struct hotspot_layout *layout = reading->layout;
	struct remote *remote = reading->remote;
	uint64_t body = remote_word(remote, facts->address + layout->const_method);
	uint64_t pool = remote_word(remote, body + layout->constants);
	uint64_t name = remote_word(remote, remote_word(remote, pool + layout->pool_holder) +
						    layout->class_name);

	return hotspot_method_check(body, name, remote_short(remote, body + layout->name_index)) ==
		       facts->check &&
	       (!facts->class_hash ||
		facts->class_hash == remote_short(remote, name + layout->symbol_hash));
}

/* Where the scope of the call that returns to `position` is recorded, or 0. */
static uint32_t find_scope(const struct reading *reading, uint64_t blob, uint64_t base,
			   uint32_t position)
{
	const struct hotspot *own = reading->own;
	struct remote *remote = reading->remote;
	uint32_t first = remote_int(remote, blob + own->places);
	uint32_t low = 0,
		 high = (remote_int(remote, blob + own->places_end) - first) / own->place_bytes;

	while (low < high && position != HOTSPOT_NOWHERE) {
		uint32_t middle = low + (high - low) / 2;
		uint64_t place = base + first + (uint64_t)middle * own->place_bytes;
		int32_t offset = remote_int(remote, place + PLACE_OFFSET);

		if (offset == (int32_t)position)
			return remote_int(remote, place + PLACE_SCOPE);
		if (offset < (int32_t)position)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

/*
 * Each scope names its method, its position plus one, and the scope that it is inlined in. Away
 * from a call nothing says what was inlined, so there only the method itself is named.
 */
static void add_compiled(const struct reading *reading, uint64_t blob, uint32_t position)
{
	const struct hotspot *own = reading->own;
	struct remote *remote = reading->remote;
	bool is_apart = reading->layout->has_offsets;
	uint64_t base = is_apart ? remote_word(remote, blob + own->immutable_data) : blob;
	uint64_t scopes = is_apart ? base + remote_int(remote, blob + own->scopes) :
				     remote_word(remote, blob + own->scopes);
	uint64_t metadata = (is_apart ? remote_word(remote, blob + own->mutable_data) : blob) +
			    remote_int(remote, blob + own->metadata);
	uint32_t scope = find_scope(reading, blob, base, position);

	if (!scope)
		add_method(reading, remote_word(remote, blob + own->method), HOTSPOT_NOWHERE);
	while (scope && !remote->failed) {
		uint64_t at = scopes + scope;
		uint32_t index, place;

		scope = take_number(reading, &at);
		index = take_number(reading, &at);
		place = take_number(reading, &at);
		add_method(reading, remote_word(remote, metadata + 8ULL * (index - 1)),
			   MAX(place, 1) - 1);
		remote->failed |= reading->code->functions.len > MOST_INLINED;
	}
}

void hotspot_describe(struct installation *installation, struct remote *remote,
		      const union script_facts *any, UNUSED size_t size, bool lines,
		      struct script_code *code)
{
	const struct reading reading = { remote, &installation->table.layout.hotspot,
					 installation->own, lines, code };
	const struct hotspot_facts *facts = &any->hotspot;

	if (code->functions.len)
		return;
	if (facts->form == HOTSPOT_INTERPRETED && is_same_method(&reading, facts))
		add_method(&reading, facts->address, facts->position);
	if (facts->form == HOTSPOT_COMPILED &&
	    remote_number(remote, facts->address + reading.layout->compile_id, 4) == facts->check)
		add_compiled(&reading, facts->address, facts->position);
	if (remote->failed)
		script_code_clear(code);
}
