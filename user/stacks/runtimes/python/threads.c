/* A thread's name in Python: `self._name` in its outermost frame, threading.Thread._bootstrap. */
#include "base/cleanup.h"
#include "base/util.h"
#include "stacks/runtimes/python/python.h"

#define MOST_ATTRIBUTES 256
#define MOST_CHARACTERS 64

#define OBJECT_TYPE 8
#define TYPE_FLAGS 168
#define TYPE_DICT_OFFSET 288
#define DICT_KEYS 32
#define DICT_VALUES 40
#define STRING_LENGTH 16
#define STRING_STATE 32
#define IS_STRING (1U << 28)
#define IS_COMPACT 32
#define IS_ASCII 64

struct reading {
	struct remote *remote;
	const struct python_layout *layout;
};

/* The attributes of an object. Where objects of a class share their keys, the values lie apart. */
struct attributes {
	uint64_t keys, values;
};

/* NULL for any other object. */
static char *read_string(const struct reading *reading, uint64_t string)
{
	struct remote *remote = reading->remote;
	uint64_t type = remote_word(remote, string + OBJECT_TYPE);
	size_t count = MIN(remote_word(remote, string + STRING_LENGTH), MOST_CHARACTERS);
	uint8_t state = remote_byte(remote, string + STRING_STATE), width = state >> 2 & 7;
	uint32_t characters[MOST_CHARACTERS];

	if (!(remote_word(remote, type + TYPE_FLAGS) & IS_STRING) || !(state & IS_COMPACT) ||
	    width > sizeof(*characters))
		return NULL;
	string += state & IS_ASCII ? reading->layout->ascii_text : reading->layout->compact_text;
	if (!remote_read(remote, string, characters, count * width))
		return NULL;
	return text_of_characters(characters, count, width);
}

/* From 3.11 on, an object has a dictionary only once somebody has asked for one. */
static struct attributes attributes_of(const struct reading *reading, uint64_t object)
{
	struct remote *remote = reading->remote;
	unsigned int minor = reading->layout->minor;
	uint64_t type = remote_word(remote, object + OBJECT_TYPE), values = 0;
	uint64_t dict = remote_word(
		remote,
		object + (minor < 11 ? remote_word(remote, type + TYPE_DICT_OFFSET) : -24ULL));
	struct attributes attributes;

	if (minor == 11)
		values = remote_word(remote, object - 32);
	else if (minor == 12 && dict & 1)
		values = dict + 1;
	else if (minor >= 13 && !dict)
		values = object + 16;
	if (values)
		attributes =
			(struct attributes){ remote_word(remote, type + (minor == 11 ? 872 : 880)),
					     values };
	else
		attributes = (struct attributes){ remote_word(remote, dict + DICT_KEYS),
						  remote_word(remote, dict + DICT_VALUES) };
	attributes.values += attributes.values && minor >= 13 ? 8 : 0;
	return attributes;
}

/* Each entry ends in its key and its value. The table of indices before them is skipped. */
static uint64_t find_attribute(const struct reading *reading, struct attributes attributes,
			       const char *name)
{
	struct remote *remote = reading->remote;
	uint64_t keys = attributes.keys, count, entry, stride = 24;

	if (reading->layout->minor < 11) {
		uint64_t slots = remote_word(remote, keys + 8);

		count = remote_word(remote, keys + 32);
		entry = keys + 40 + slots * (slots > UINT8_MAX ? 2 : 1);
	} else {
		count = remote_word(remote, keys + 24);
		entry = keys + 32 + (1ULL << (remote_byte(remote, keys + 9) & 31));
		stride = remote_byte(remote, keys + 10) ? 16 : 24;
	}
	for (uint64_t i = 0; i < MIN(count, MOST_ATTRIBUTES); i++) {
		uint64_t end = entry + (i + 1) * stride;
		autofree char *key = read_string(reading, remote_word(remote, end - 16));

		if (key && streq(key, name))
			return remote_word(remote,
					   attributes.values ? attributes.values + 8 * i : end - 8);
	}
	return 0;
}

char *python_thread_name(const struct installation *installation, struct remote *remote,
			 uint64_t identity)
{
	const struct reading reading = { remote, &installation->table.layout.python };
	uint64_t code = remote_word(remote, identity + reading.layout->code) & ~3ULL;
	uint64_t self = remote_word(remote, identity + reading.layout->locals) & ~3ULL;
	autofree char *root =
		read_string(&reading, remote_word(remote, code + reading.layout->name));
	char *name;

	if (!root || !(streq(root, "_bootstrap") || streq(root, "Thread._bootstrap")))
		return NULL;
	name = read_string(&reading,
			   find_attribute(&reading, attributes_of(&reading, self), "_name"));
	/* The target in "Thread-9 (serve)" would be cut at another letter than in Thread-10. */
	if (name && after_prefix(name, "Thread-"))
		name[strcspn(name, " ")] = '\0';
	return name;
}
