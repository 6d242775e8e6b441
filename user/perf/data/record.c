#include "perf/data/record.h"

#define TRAILER_FIELDS \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define OLD_TIME_CONV_SIZE offsetof(struct perf_time_conv, cycles)

_Static_assert(offsetof(struct perf_record, mmap) + sizeof(struct perf_mmap) ==
		       sizeof(struct perf_record),
	       "clearing a record's mmap clears all of its union");

static size_t size_of_fields(uint64_t fields)
{
	return __builtin_popcountll(fields) * sizeof(uint64_t);
}

/* Events may differ in layout, but perf sees to it that all have their id in the same place. */
static uint64_t find_id(uint64_t fields, bool sample, struct cursor body)
{
	size_t before = 0, after = 0;

	if (!(fields & PERF_SAMPLE_IDENTIFIER)) {
		if (!(fields & PERF_SAMPLE_ID))
			return 0;
		before = size_of_fields(fields & (PERF_SAMPLE_IP | PERF_SAMPLE_TID |
						  PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
		after = size_of_fields(fields & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
	}
	take_bytes(&body, sample ? before : body.left - after - sizeof(uint64_t));
	return take_u64(&body);
}

static const struct perf_event *find_event(const struct perf_header *header,
					   const struct perf_record *record)
{
	const struct perf_event *first = header->events.at[0];
	bool sample = record->type == PERF_RECORD_SAMPLE;
	uint64_t id;

	if (header->events.len == 1 || !(sample || first->attr.sample_id_all))
		return first;
	id = find_id(first->attr.sample_type, sample, record->body);
	return perf_header_event(header, id) ?: first;
}

static uint64_t take_if(struct cursor *cursor, uint64_t present)
{
	return present ? take_u64(cursor) : 0;
}

/* The stretch that samples and trailers share. Only a sample has an address in it. */
static uint64_t take_origin(struct cursor *cursor, uint64_t fields, struct perf_origin *origin)
{
	uint64_t addr;

	if (fields & PERF_SAMPLE_TID) {
		origin->pid = take_u32(cursor);
		origin->tid = take_u32(cursor);
	}
	origin->time = take_if(cursor, fields & PERF_SAMPLE_TIME);
	addr = take_if(cursor, fields & PERF_SAMPLE_ADDR);
	if (fields & PERF_SAMPLE_ID)
		origin->id = take_u64(cursor);
	origin->stream_id = take_if(cursor, fields & PERF_SAMPLE_STREAM_ID);
	if (fields & PERF_SAMPLE_CPU)
		origin->cpu = (uint32_t)take_u64(cursor);
	return addr;
}

static bool parse_sample(struct perf_record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;
	uint64_t fields = attr->sample_type;
	struct cursor body = record->body;

	record->origin.id = take_if(&body, fields & PERF_SAMPLE_IDENTIFIER);
	record->sample.ip = take_if(&body, fields & PERF_SAMPLE_IP);
	record->sample.addr = take_origin(&body, fields, &record->origin);
	record->sample.period = take_if(&body, fields & PERF_SAMPLE_PERIOD);
	if (!(fields & PERF_SAMPLE_PERIOD) && !attr->freq)
		record->sample.period = attr->sample_period;
	return !body.overrun;
}

static bool cut_trailer(struct perf_record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;
	uint64_t fields = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
	struct cursor trailer = record->body;

	if (record->body.left < size_of_fields(fields))
		return false;
	record->body.left -= size_of_fields(fields);
	take_bytes(&trailer, record->body.left);
	take_origin(&trailer, fields, &record->origin);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		record->origin.id = take_u64(&trailer);
	return true;
}

static void take_mmap(struct cursor *body, struct perf_record *record)
{
	struct perf_mmap *map = &record->mmap;

	map->pid = take_u32(body);
	map->tid = take_u32(body);
	map->start = take_u64(body);
	map->length = take_u64(body);
	map->offset = take_u64(body);
	map->executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	if (record->type == PERF_RECORD_MMAP2) {
		uint8_t size = (uint8_t)take_u32(body);

		take_into(body, map->build_id, sizeof(map->build_id));
		if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
			map->build_id_size = MIN(size, sizeof(map->build_id));
		take_bytes(body,
			   2 * sizeof(uint32_t)); /* prot, which perf may leave 0, and flags */
	}
	map->path = take_text(body, body->left);
}

static void take_time_conv(struct cursor *body, struct perf_time_conv *conv)
{
	conv->cap_zero = 1;
	take_into(body, conv, body->left < sizeof(*conv) ? OLD_TIME_CONV_SIZE : sizeof(*conv));
	body->overrun |= conv->shift >= 64;
}

static bool parse_body(struct perf_record *record)
{
	struct cursor body = record->body;

	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mmap(&body, record);
		break;
	case PERF_RECORD_COMM:
		record->comm.pid = take_u32(&body);
		record->comm.tid = take_u32(&body);
		record->comm.name = take_text(&body, body.left);
		break;
	case PERF_RECORD_LOST:
		take_into(&body, &record->lost, sizeof(record->lost));
		break;
	case PERF_RECORD_LOST_SAMPLES:
		record->lost.id = record->origin.id;
		record->lost.count = take_u64(&body);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		take_into(&body, &record->throttle, sizeof(record->throttle));
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_into(&body, &record->task, sizeof(record->task));
		break;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_into(&body, &record->other, sizeof(record->other));
		break;
	case PERF_RECORD_AUX:
		take_into(&body, &record->aux, sizeof(record->aux));
		break;
	case PERF_TOOL_AUXTRACE:
		take_into(&body, &record->auxtrace, sizeof(record->auxtrace));
		break;
	case PERF_TOOL_TIME_CONV:
		take_time_conv(&body, &record->time_conv);
		break;
	default:
		break;
	}
	return !body.overrun;
}

bool perf_record_parse(const struct perf_header *header, const void *bytes,
		       struct perf_record *record)
{
	struct perf_event_header head;

	memcpy(&head, bytes, sizeof(head));
	/* Member by member, as clearing it whole takes longer than all the rest. */
	record->type = head.type;
	record->misc = head.misc;
	record->offset = 0;
	record->event = NULL;
	record->mmap = (struct perf_mmap){};
	record->body = (struct cursor){ .at = bytes, .left = head.size };
	record->origin = (struct perf_origin){ .pid = PERF_UNKNOWN,
					       .tid = PERF_UNKNOWN,
					       .cpu = PERF_UNKNOWN };
	if (!take_bytes(&record->body, sizeof(head)))
		return false;
	if (head.type >= PERF_TOOL_ATTR)
		return parse_body(record);
	if (!header->events.len)
		return false;
	record->event = find_event(header, record);
	if (head.type == PERF_RECORD_SAMPLE)
		return parse_sample(record);
	return cut_trailer(record) && parse_body(record);
}
