#include "perf/data/header.h"

#include "base/hash.h"

#define MAX_EVENTS 65536
#define MAX_IDS (1 << 22)
#define BUILD_ID_HAS_SIZE (1 << 15)

struct perf_event_id {
	uint64_t id;
	struct perf_event *event;
	UT_hash_handle hh;
};

struct perf_event *perf_header_event(const struct perf_header *header, uint64_t id)
{
	struct perf_event_id *ids = header->ids, *known = hash_find(ids, &id);

	return known ? known->event : NULL;
}

struct cursor perf_header_feature(const struct perf_header *header, enum perf_feature feature)
{
	return (struct cursor){ .at = header->features[feature].data,
				.left = header->features[feature].size };
}

const char *perf_header_text(const struct perf_header *header, enum perf_feature feature)
{
	struct cursor bytes = perf_header_feature(header, feature);
	const char *text = take_string(&bytes);

	return bytes.overrun ? NULL : text;
}

struct cursor perf_header_build_id(const struct perf_header *header, const char *path)
{
	struct cursor list = perf_header_feature(header, PERF_FEATURE_BUILD_ID);

	while (list.left) {
		struct cursor entry = {}, id = { .left = PERF_BUILD_ID_SIZE };
		struct perf_event_header head;
		uint8_t size;

		take_into(&list, &head, sizeof(head));
		entry.left = head.size - sizeof(head);
		entry.at = take_bytes(&list, entry.left);
		if (!entry.at)
			break;
		take_u32(&entry); /* a pid */
		id.at = take_bytes(&entry, id.left);
		size = (uint8_t)take_u32(&entry);
		if (head.misc & BUILD_ID_HAS_SIZE)
			id.left = MIN(size, id.left);
		if (streq(take_text(&entry, entry.left), path) && !entry.overrun)
			return id;
	}
	return (struct cursor){};
}

bool perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
	struct perf_event *event;

	if (attr.left < PERF_ATTR_SIZE_VER0 || header->events.len == MAX_EVENTS ||
	    HASH_COUNT(header->ids) + ids.left / sizeof(uint64_t) > MAX_IDS)
		return false;
	event = xnew(struct perf_event);
	take_into(&attr, &event->attr, MIN(attr.left, sizeof(event->attr)));
	vec_push(&header->events, event);
	while (ids.left >= sizeof(uint64_t)) {
		uint64_t id = take_u64(&ids);
		struct perf_event_id *known;

		if (perf_header_event(header, id))
			continue;
		known = xnew(struct perf_event_id);
		known->id = id;
		known->event = event;
		hash_add(header->ids, id, known);
	}
	return true;
}

static void set_name(struct perf_event *event, const char *name)
{
	if (event && !event->name && *name)
		event->name = xstrdup(name);
}

/* The descriptions stand in the order of the attributes, which serves for those without ids. */
static bool name_events(struct perf_header *header, struct cursor bytes)
{
	uint32_t count = take_u32(&bytes), attr_size = take_u32(&bytes);

	for (uint32_t i = 0; i < count && !bytes.overrun; i++) {
		const char *name;
		size_t ids;

		take_bytes(&bytes, attr_size);
		ids = take_u32(&bytes);
		name = take_string(&bytes);
		if (ids) {
			set_name(perf_header_event(header, take_u64(&bytes)), name);
			take_bytes(&bytes, (ids - 1) * sizeof(uint64_t));
		} else if (i < header->events.len) {
			set_name(header->events.at[i], name);
		}
	}
	return !bytes.overrun;
}

bool perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor bytes)
{
	if (feature >= PERF_FEATURE_BITS || !bytes.left)
		return !bytes.overrun;
	free(header->features[feature].data);
	header->features[feature].data = xmemdup(bytes.at, bytes.left);
	header->features[feature].size = bytes.left;
	return feature != PERF_FEATURE_EVENT_DESC || name_events(header, bytes);
}

static bool add_piped_event(struct perf_header *header, struct cursor body)
{
	struct cursor attr = body, size_field = body;

	take_u32(&size_field);
	attr.left = take_u32(&size_field) ?: PERF_ATTR_SIZE_VER0;
	return take_bytes(&body, attr.left) && perf_header_add_event(header, attr, body);
}

bool perf_header_update(struct perf_header *header, uint32_t type, struct cursor body)
{
	uint64_t which;

	switch (type) {
	case PERF_TOOL_ATTR:
		return add_piped_event(header, body);
	case PERF_TOOL_FEATURE:
		which = take_u64(&body);
		return perf_header_add_feature(header, which, body);
	case PERF_TOOL_EVENT_UPDATE:
		if (take_u64(&body) == PERF_EVENT_UPDATE_NAME) {
			which = take_u64(&body);
			set_name(perf_header_event(header, which), take_text(&body, body.left));
		}
		return !body.overrun;
	default:
		return true;
	}
}

void perf_header_free(struct perf_header *header)
{
	vec_each(event, &header->events) {
		free((*event)->name);
		free(*event);
	}
	vec_free(&header->events);
	hash_free(header->ids, free);
	for (size_t i = 0; i < PERF_FEATURE_BITS; i++)
		free(header->features[i].data);
	*header = (struct perf_header){};
}
