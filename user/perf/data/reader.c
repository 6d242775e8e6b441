#include "perf/data/reader.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "perf/data/unpack.h"

#define NO_END UINT64_MAX
#define MAX_SECTION ((uint64_t)32 << 20)
#define SWAPPED_MAGIC "2ELIFREP"

static int damaged(struct perf_reader *reader, uint64_t offset, const char *what)
{
	if (!reader->told) {
		log_error(-EBADMSG,
			  "%s is damaged at offset %" PRIu64 ": %s; copy or record it again to "
			  "get more than what comes before",
			  reader->input.name, offset, what);
		reader->damage_offset = offset;
	}
	reader->told = true;
	return -EBADMSG;
}

/* NULL if the file does not hold it. */
static void *read_section(struct perf_reader *reader, struct perf_section section)
{
	const struct input *input = &reader->input;
	autofree void *data = NULL;

	if (section.size > MIN(input->size, MAX_SECTION) ||
	    section.offset > input->size - section.size)
		return NULL;
	data = xreallocarray(NULL, section.size + 1, 1);
	if (pread(input->fd, data, section.size, (off_t)section.offset) != (ssize_t)section.size)
		return NULL;
	return take_ptr(data);
}

static int read_events(struct perf_reader *reader, const struct perf_file_header *file)
{
	autofree void *table = read_section(reader, file->attrs);
	struct cursor entries = { .at = table, .left = file->attrs.size };

	if (!table || file->attr_size <= sizeof(struct perf_section) || !entries.left ||
	    entries.left % file->attr_size)
		return damaged(reader, MIN(file->attrs.offset, reader->input.size),
			       "its list of events is cut or malformed");
	while (entries.left) {
		uint64_t offset = file->attrs.offset + file->attrs.size - entries.left;
		struct cursor attr = { .left = file->attr_size - sizeof(struct perf_section) };
		autofree void *ids = NULL;
		struct perf_section where;

		attr.at = take_bytes(&entries, attr.left);
		take_into(&entries, &where, sizeof(where));
		ids = read_section(reader, where);
		if (!ids || !perf_header_add_event(&reader->header, attr,
						   (struct cursor){ ids, where.size, false }))
			return damaged(reader, offset, "an event is cut or malformed");
	}
	return 0;
}

static bool read_feature(struct perf_reader *reader, unsigned int feature, uint64_t entry_offset)
{
	autofree struct perf_section *section =
		read_section(reader, (struct perf_section){ entry_offset, sizeof(*section) });
	uint64_t file_size = reader->input.size;
	autofree void *data = NULL;

	reader->damage_offset = MIN(entry_offset, file_size);
	if (!section || section->offset > file_size)
		return false;
	reader->damage_offset = section->offset;
	if (section->size > file_size - section->offset)
		return false;
	/* The index of traces grows with the file, and one who reads in order has no use for it. */
	if (feature == PERF_FEATURE_AUXTRACE)
		return true;
	/* Of all that is used, only these two are lists. */
	if (section->size > MAX_SECTION)
		return feature != PERF_FEATURE_BUILD_ID && feature != PERF_FEATURE_EVENT_DESC;
	data = read_section(reader, *section);
	return data && perf_header_add_feature(&reader->header, feature,
					       (struct cursor){ data, section->size, false });
}

static void read_features(struct perf_reader *reader, const struct perf_file_header *file)
{
	uint64_t entry_offset = reader->data_end;

	for (unsigned int feature = 0; feature < PERF_FEATURE_BITS; feature++) {
		if (!(file->features[feature / 64] >> (feature % 64) & 1))
			continue;
		if (!read_feature(reader, feature, entry_offset)) {
			reader->late_damage = "the descriptions after its records are cut, "
					      "malformed or over 32 MiB";
			return;
		}
		entry_offset += sizeof(struct perf_section);
	}
}

static int open_file_form(struct perf_reader *reader, const struct perf_file_header *file)
{
	int err = input_make_seekable(&reader->input) ?: read_events(reader, file);

	if (err)
		return err;
	if (file->features[0] >> PERF_FEATURE_DIR_FORMAT & 1)
		return log_error(-EINVAL,
				 "%s is only one part of a recording; record without --threads",
				 reader->input.name);
	reader->data_start = file->data.offset;
	if (file->data.offset < sizeof(*file) ||
	    __builtin_add_overflow(file->data.offset, file->data.size, &reader->data_end))
		return damaged(reader, offsetof(struct perf_file_header, data),
			       "its header is malformed");
	if (file->data.size) {
		read_features(reader, file);
	} else {
		reader->data_end = NO_END;
		reader->damage_offset = reader->input.size;
		reader->late_damage = "its recorder did not live to finish it";
	}
	return 0;
}

static int check_magic(const struct input *input, struct cursor start)
{
	const size_t size = sizeof(PERF_FILE_MAGIC) - 1;

	if (!start.left)
		return log_error(-EINVAL, "%s is empty; name a perf.data file with -i",
				 input->name);
	if (start.left >= size && !memcmp(start.at, SWAPPED_MAGIC, size))
		return log_error(-EINVAL, "%s is from a big-endian machine; read it with perf",
				 input->name);
	if (memcmp(start.at, PERF_FILE_MAGIC, MIN(size, start.left)) != 0)
		return log_error(-EINVAL,
				 "%s is not a perf.data file: offset 0 lacks " PERF_FILE_MAGIC
				 "; name one with -i (a bare SPE buffer needs --raw)",
				 input->name);
	return 0;
}

int perf_reader_open(struct perf_reader *reader, const char *path, enum perf_passes passes)
{
	struct perf_file_header file = {};
	struct cursor start;
	int err;

	*reader = (struct perf_reader){ .data_start = PERF_PIPE_HEADER_SIZE, .data_end = NO_END };
	err = input_open(&reader->input, path);
	err = err ?: input_peek(&reader->input, sizeof(file), &start);
	err = err ?: check_magic(&reader->input, start);
	if (err)
		return err;
	memcpy(&file, start.at, MIN(start.left, sizeof(file)));
	if (file.size == PERF_PIPE_HEADER_SIZE)
		err = passes == PERF_READ_AGAIN ? input_make_seekable(&reader->input) : 0;
	else if (start.left < sizeof(file))
		err = damaged(reader, start.left, "it ends within its header");
	else if (file.size < sizeof(file))
		err = damaged(reader, sizeof(file.magic), "its header is malformed");
	else
		err = open_file_form(reader, &file);
	reader->unread = reader->data_start;
	return err;
}

void perf_reader_close(struct perf_reader *reader)
{
	perf_header_free(&reader->header);
	input_close(&reader->input);
	unpacker_free(take_ptr(reader->unpacker));
}

void perf_reader_rewind(struct perf_reader *reader)
{
	input_seek(&reader->input, 0);
	unpacker_free(take_ptr(reader->unpacker));
	reader->unread = reader->data_start;
	reader->trace_left = 0;
	reader->error = 0;
}

static int cut_short(struct perf_reader *reader, uint64_t offset)
{
	return damaged(reader, offset, "it is cut short");
}

static int reach_end(struct perf_reader *reader)
{
	if (reader->unpacker && unpacker_is_within_record(reader->unpacker))
		return damaged(reader, reader->record_offset, "a compressed record has no end");
	if (reader->late_damage)
		return damaged(reader, reader->damage_offset, reader->late_damage);
	return reader->header.events.len ? 0 : cut_short(reader, reader->input.offset);
}

static bool is_plausible(const void *bytes)
{
	struct perf_event_header head;

	memcpy(&head, bytes, sizeof(head));
	return head.type && head.type <= PERF_TOOL_LAST_PLAUSIBLE && head.size >= sizeof(head) &&
	       (head.type >= PERF_TOOL_ATTR || head.size % sizeof(uint64_t) == 0);
}

/* The next record as it stands in the file. */
static int next_stored(struct perf_reader *reader, const void **record)
{
	struct input *input = &reader->input;
	struct perf_event_header head;
	struct cursor bytes;
	int err = input_skip(input, reader->unread + reader->trace_left);

	reader->unread = reader->trace_left = 0;
	if (err)
		return err < 0 ? err : cut_short(reader, input->offset);
	if (input->offset == reader->data_end)
		return reach_end(reader);
	err = input_peek(input, sizeof(head), &bytes);
	if (err || (!bytes.left && reader->data_end == NO_END))
		return err ?: reach_end(reader);
	reader->record_offset = input->offset;
	if (bytes.left < sizeof(head))
		return cut_short(reader, input->offset);
	memcpy(&head, bytes.at, sizeof(head));
	if (!is_plausible(&head) || head.size > reader->data_end - input->offset)
		return damaged(reader, input->offset, "no record starts there");
	err = input_peek(input, head.size, &bytes);
	if (err || bytes.left < head.size)
		return err ?: cut_short(reader, input->offset);
	reader->unread = head.size;
	*record = bytes.at;
	return 1;
}

/* Two kinds of record are followed by bytes that their size does not count. */
static bool note_payload(struct perf_reader *reader, const struct perf_record *record)
{
	struct cursor body = record->body;

	if (record->type == PERF_TOOL_AUXTRACE)
		reader->trace_left = record->auxtrace.size;
	else if (record->type == PERF_TOOL_TRACING_DATA)
		reader->trace_left = take_u32(&body);
	return reader->trace_left <= reader->data_end - reader->input.offset - reader->unread;
}

static bool feed_unpacker(struct perf_reader *reader, const struct perf_record *record)
{
	struct cursor piece = record->body;

	if (record->type == PERF_TOOL_COMPRESSED2) {
		uint64_t size = take_u64(&piece);

		if (piece.overrun || size > piece.left)
			return false;
		piece.left = size;
	}
	reader->unpacker = reader->unpacker ?: unpacker_new();
	unpacker_feed(reader->unpacker, piece);
	return true;
}

static bool is_compressed(const struct perf_record *record)
{
	return record->type == PERF_TOOL_COMPRESSED || record->type == PERF_TOOL_COMPRESSED2;
}

static bool take_in_stored(struct perf_reader *reader, const struct perf_record *record)
{
	if (is_compressed(record))
		return feed_unpacker(reader, record);
	if (reader->record_offset > reader->header_read_to) {
		if (!perf_header_update(&reader->header, record->type, record->body))
			return false;
		reader->header_read_to = reader->record_offset;
	}
	return note_payload(reader, record);
}

static int next_record(struct perf_reader *reader, struct perf_record *record)
{
	const void *bytes = NULL;
	int unpacked = reader->unpacker ? unpacker_next(reader->unpacker, &bytes) : 0;

	if (unpacked < 0 || (unpacked && !is_plausible(bytes)))
		return damaged(reader, reader->record_offset, "it cannot be decompressed");
	if (!unpacked) {
		int found = next_stored(reader, &bytes);

		if (found <= 0)
			return found;
	}
	if (!perf_record_parse(&reader->header, bytes, record) ||
	    (!unpacked && !take_in_stored(reader, record)))
		return damaged(reader, reader->record_offset, "a record is malformed");
	record->offset = reader->record_offset;
	return 1;
}

int perf_reader_next(struct perf_reader *reader, struct perf_record *record)
{
	int result;

	do
		result = reader->error ?: next_record(reader, record);
	while (result > 0 && is_compressed(record));
	reader->error = MIN(result, 0);
	return result;
}

/* Over the kernel's records that are in the window, and that an earlier pass has taken apart. */
static void pass_sound_records(struct perf_reader *reader)
{
	const struct input *input = &reader->input;
	struct perf_event_header head;

	while (!reader->unpacker && !reader->trace_left &&
	       reader->unread + sizeof(head) <= input->end - input->start &&
	       input->offset + reader->unread <= reader->header_read_to) {
		memcpy(&head, input->window + input->start + reader->unread, sizeof(head));
		if (head.type >= PERF_TOOL_ATTR || !is_plausible(&head))
			return;
		reader->unread += head.size;
	}
}

int perf_reader_next_trace(struct perf_reader *reader, struct perf_record *record)
{
	int result;

	do {
		pass_sound_records(reader);
		result = perf_reader_next(reader, record);
	} while (result > 0 && record->type != PERF_TOOL_AUXTRACE);
	return result;
}

int perf_reader_trace(struct perf_reader *reader, size_t used, struct cursor *bytes)
{
	size_t want = MIN(reader->trace_left - used, INPUT_WINDOW);
	int err = input_skip(&reader->input, reader->unread + used);

	reader->unread = 0;
	reader->trace_left -= used;
	err = err < 0 ? err : input_peek(&reader->input, want, bytes);
	if (err)
		return reader->error = err;
	bytes->left = MIN(bytes->left, reader->trace_left);
	return bytes->left == reader->trace_left || bytes->left < want;
}
