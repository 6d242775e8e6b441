#include "perf/data/writer.h"

#include <limits.h>

/* perf refuses attributes that are longer than it knows, even if the rest is zero. */
#define ATTR_SIZE PERF_ATTR_SIZE_VER7
#define TRAILER_WORDS 4
#define STRING_ALIGNMENT 64
#define AUXTRACE_RECORD_SIZE (sizeof(struct perf_event_header) + sizeof(struct perf_auxtrace))

void perf_write_bytes(struct perf_writer *writer, const void *bytes, size_t size)
{
	if (size)
		fwrite(bytes, 1, size, writer->out);
	writer->offset += size;
}

static void put_u32(struct perf_writer *writer, uint32_t value)
{
	perf_write_bytes(writer, &value, sizeof(value));
}

static void put_u64(struct perf_writer *writer, uint64_t value)
{
	perf_write_bytes(writer, &value, sizeof(value));
}

static void put_zeros(struct perf_writer *writer, size_t count)
{
	while (count--)
		perf_write_bytes(writer, "", 1);
}

static void put_string(struct perf_writer *writer, const char *text)
{
	size_t length = strlen(text), padded = roundup(length + 1, STRING_ALIGNMENT);

	put_u32(writer, padded);
	perf_write_bytes(writer, text, length);
	put_zeros(writer, padded - length);
}

static void put_attr(struct perf_writer *writer, const struct perf_event_attr *attr)
{
	struct perf_event_attr copy = *attr;

	copy.size = ATTR_SIZE;
	perf_write_bytes(writer, &copy, ATTR_SIZE);
}

static void put_ids(struct perf_writer *writer, const perf_ids *ids)
{
	perf_write_bytes(writer, ids->at, ids->len * sizeof(*ids->at));
}

void perf_write_record(struct perf_writer *writer, const struct perf_made_record *record)
{
	const struct perf_origin *origin = &record->origin;
	const uint64_t trailer[TRAILER_WORDS] = { origin->pid | (uint64_t)origin->tid << 32,
						  origin->time, origin->cpu, origin->id };
	size_t length = record->text ? strnlen(record->text, PATH_MAX - 1) : 0;
	size_t padded = record->text ? roundup(length + 1, sizeof(uint64_t)) : 0;
	size_t trailer_size = record->type < PERF_TOOL_ATTR ? sizeof(trailer) : 0;
	const struct perf_event_header head = {
		.type = record->type,
		.misc = record->misc,
		.size = sizeof(head) + record->size + padded + trailer_size,
	};

	perf_write_bytes(writer, &head, sizeof(head));
	perf_write_bytes(writer, record->fields, record->size);
	perf_write_bytes(writer, record->text, length);
	put_zeros(writer, padded - length);
	perf_write_bytes(writer, trailer, trailer_size);
}

void perf_write_trace(struct perf_writer *writer, struct perf_auxtrace chunk, struct cursor first,
		      struct cursor second)
{
	chunk.size = roundup(first.left + second.left, sizeof(uint64_t));
	vec_push(&writer->traces, writer->offset);
	perf_write_record(writer, &(struct perf_made_record){ PERF_TOOL_AUXTRACE, .fields = &chunk,
							      .size = sizeof(chunk) });
	perf_write_bytes(writer, first.at, first.left);
	perf_write_bytes(writer, second.at, second.left);
	put_zeros(writer, chunk.size - first.left - second.left);
}

/* The features have the names too, but a file that is cut loses those. */
static void put_name_record(struct perf_writer *writer, const struct perf_written_event *event)
{
	const uint64_t fields[] = { PERF_EVENT_UPDATE_NAME, event->ids->len ? *event->ids->at : 0 };

	if (event->ids->len)
		perf_write_record(writer, &(struct perf_made_record){
						  PERF_TOOL_EVENT_UPDATE, .fields = fields,
						  .size = sizeof(fields), .text = event->name });
}

void perf_writer_begin(struct perf_writer *writer)
{
	struct perf_file_header *header = &writer->header;
	uint64_t ids_offset = sizeof(*header);

	put_zeros(writer, sizeof(*header));
	vec_each(event, &writer->events)
		put_ids(writer, event->ids);
	memcpy(header->magic, PERF_FILE_MAGIC, sizeof(header->magic));
	header->size = sizeof(*header);
	header->attr_size = ATTR_SIZE + sizeof(struct perf_section);
	header->attrs =
		(struct perf_section){ writer->offset, writer->events.len * header->attr_size };
	vec_each(event, &writer->events) {
		put_attr(writer, event->attr);
		put_u64(writer, ids_offset);
		put_u64(writer, event->ids->len * sizeof(uint64_t));
		ids_offset += event->ids->len * sizeof(uint64_t);
	}
	header->data.offset = writer->offset;
	vec_each(event, &writer->events)
		put_name_record(writer, event);
}

static void put_descriptions(struct perf_writer *writer)
{
	put_u32(writer, writer->events.len);
	put_u32(writer, ATTR_SIZE);
	vec_each(event, &writer->events) {
		put_attr(writer, event->attr);
		put_u32(writer, event->ids->len);
		put_string(writer, event->name);
		put_ids(writer, event->ids);
	}
}

static void put_feature(struct perf_writer *writer, enum perf_feature feature,
			const struct perf_machine *machine)
{
	switch (feature) {
	case PERF_FEATURE_HOSTNAME:
		return put_string(writer, machine->hostname);
	case PERF_FEATURE_OSRELEASE:
		return put_string(writer, machine->release);
	case PERF_FEATURE_ARCH:
		return put_string(writer, machine->arch);
	case PERF_FEATURE_NRCPUS:
		put_u32(writer, machine->cpus);
		return put_u32(writer, machine->cpus_online);
	case PERF_FEATURE_CPUID:
		return put_string(writer, machine->cpuid ?: "0");
	case PERF_FEATURE_EVENT_DESC:
		return put_descriptions(writer);
	case PERF_FEATURE_PMU_MAPPINGS:
		put_u32(writer, writer->events.len);
		vec_each(event, &writer->events) {
			put_u32(writer, event->attr->type);
			put_string(writer, event->pmu);
		}
		return;
	case PERF_FEATURE_AUXTRACE:
		put_u64(writer, writer->traces.len);
		vec_each(offset, &writer->traces) {
			put_u64(writer, *offset);
			put_u64(writer, AUXTRACE_RECORD_SIZE);
		}
		return;
	default:
		return;
	}
}

static bool overwrite(struct perf_writer *writer, uint64_t offset, const void *bytes, size_t size)
{
	return fseeko(writer->out, (off_t)offset, SEEK_SET) == 0 &&
	       fwrite(bytes, 1, size, writer->out) == size;
}

bool perf_writer_finish(struct perf_writer *writer, const struct perf_machine *machine)
{
	static const enum perf_feature features[] = {
		PERF_FEATURE_HOSTNAME,	   PERF_FEATURE_OSRELEASE, PERF_FEATURE_ARCH,
		PERF_FEATURE_NRCPUS,	   PERF_FEATURE_CPUID,	   PERF_FEATURE_EVENT_DESC,
		PERF_FEATURE_PMU_MAPPINGS, PERF_FEATURE_AUXTRACE,
	};
	struct perf_section sections[ARRAY_SIZE(features)];
	uint64_t table = writer->offset;

	writer->header.data.size = table - writer->header.data.offset;
	put_zeros(writer, sizeof(sections));
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		sections[i].offset = writer->offset;
		put_feature(writer, features[i], machine);
		sections[i].size = writer->offset - sections[i].offset;
		writer->header.features[0] |= UINT64_C(1) << features[i];
	}
	return overwrite(writer, table, sections, sizeof(sections)) &&
	       overwrite(writer, 0, &writer->header, sizeof(writer->header));
}

void perf_writer_free(struct perf_writer *writer)
{
	vec_free(&writer->events);
	vec_free(&writer->traces);
}
