/*
 * OTLP's profiles over HTTP: a resource for each service, with one profile of time off the CPU. A
 * sample's stack is the sleeper's, and its attributes tell its kind of wait and its waker.
 */
#include <sys/random.h>

#include "agent/push/protocol.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "base/numbering.h"
#include "base/util.h"
#include "model/wait_kind.h"
#include "otlp.pb-c.h"
#include "out/frames.h"
#include "out/protobuf.h"
#include "out/style.h"

#define PROFILE_ID_BYTES 16
#define MOST_ATTRIBUTES 6
/* Addresses are offsets in their files, and each file has a mapping from 0 on. */
#define MAPPING_SPAN (UINT64_C(1) << 40)

/* Entry 0 of each table is empty, so an index is the number that a key has been given. */
struct dictionary {
	FILE *out;
	struct numbering strings, attributes, mappings, functions, locations, stacks;
};

#define ADD_ENTRY(dictionary, table, entry) \
	do { \
		Otlp__Dictionary part_ = OTLP__DICTIONARY__INIT; \
		part_.table = (entry); \
		protobuf_write((dictionary)->out, &part_.base); \
	} while (0)

static void add_string(struct dictionary *dictionary, const char *text)
{
	Otlp__Dictionary part = OTLP__DICTIONARY__INIT;
	autofree char *printable = escape(text, ESCAPE_TERMINAL);

	part.n_string_table = 1;
	part.string_table = &printable;
	protobuf_write(dictionary->out, &part.base);
}

static int32_t string_index(struct dictionary *dictionary, const char *text)
{
	bool fresh = false;
	size_t index =
		text && *text ? number_of(&dictionary->strings, text, strlen(text), &fresh) : 0;

	if (fresh)
		add_string(dictionary, text);
	return (int32_t)index;
}

/* Its value is `text`, or without that `number`. */
static int32_t attribute_index(struct dictionary *dictionary, const char *key, const char *text,
			       int64_t number)
{
	autofree char *printable = escape(text ?: "", ESCAPE_TERMINAL);
	autofree char *both = xasprintf("%s=%s=%lld", key, printable, (long long)number);
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
	Otlp__Value value = OTLP__VALUE__INIT;
	bool fresh;
	size_t index = number_of(&dictionary->attributes, both, strlen(both), &fresh);

	if (fresh) {
		value.string_value = printable;
		value.int_value = number;
		attribute.key = string_index(dictionary, key);
		attribute.value = &value;
		ADD_ENTRY(dictionary, attribute, &attribute);
	}
	return (int32_t)index;
}

static int32_t mapping_index(struct dictionary *dictionary, const struct code_file *file)
{
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;
	bool fresh = false;
	size_t index = file ? number_of(&dictionary->mappings, &file, sizeof(file), &fresh) : 0;
	int32_t build_id;

	if (fresh) {
		mapping.memory_limit = MAPPING_SPAN;
		mapping.filename = string_index(dictionary, file->path);
		if (file->build_id) {
			build_id = attribute_index(dictionary, "process.executable.build_id.gnu",
						   file->build_id, 0);
			mapping.n_attributes = 1;
			mapping.attributes = &build_id;
		}
		ADD_ENTRY(dictionary, mapping, &mapping);
	}
	return (int32_t)index;
}

static int32_t function_index(struct dictionary *dictionary, const struct stack_frame *frame)
{
	autofree char *unnamed = frame->kind == FRAME_UNNAMED ? frame_text(frame) : NULL;
	const int32_t key[] = { string_index(dictionary, unnamed ?: frame->name),
				string_index(dictionary, frame->source) };
	Otlp__Function function = OTLP__FUNCTION__INIT;
	bool fresh;
	size_t index = number_of(&dictionary->functions, key, sizeof(key), &fresh);

	if (fresh) {
		function.name = key[0];
		function.filename = key[1];
		ADD_ENTRY(dictionary, function, &function);
	}
	return (int32_t)index;
}

static int32_t location_index(struct dictionary *dictionary, const struct stack_frame *frame)
{
	Otlp__Location location = OTLP__LOCATION__INIT;
	Otlp__Line line = OTLP__LINE__INIT;
	bool fresh;
	size_t index = number_of(&dictionary->locations, &frame, sizeof(frame), &fresh);
	int32_t type;

	if (!fresh)
		return (int32_t)index;
	line.function = function_index(dictionary, frame);
	line.line = frame->line;
	location.line = &line;
	location.mapping = mapping_index(dictionary, frame->place.file);
	location.address = frame->place.file ? frame->place.offset : 0;
	/* The convention's other types each name a language, which a frame does not know. */
	if (frame->kind == FRAME_KERNEL || frame->kind == FRAME_NATIVE ||
	    frame->kind == FRAME_UNNAMED) {
		type = attribute_index(dictionary, "profile.frame.type",
				       frame->kind == FRAME_KERNEL ? "kernel" : "native", 0);
		location.n_attributes = 1;
		location.attributes = &type;
	}
	ADD_ENTRY(dictionary, location, &location);
	return (int32_t)index;
}

static int32_t stack_index(struct dictionary *dictionary, const struct party *party)
{
	const struct stack *parts[] = { party->kernel, party->user };
	size_t depth = party->kernel->depth + party->user->depth, index;
	Otlp__Stack stack = OTLP__STACK__INIT;
	autofree int32_t *locations = NULL;
	bool fresh = false;

	index = depth ? number_of(&dictionary->stacks, parts, sizeof(parts), &fresh) : 0;
	if (!fresh)
		return (int32_t)index;
	stack.locations = locations = xcalloc(depth, sizeof(*locations));
	for (size_t part = 0; part < ARRAY_SIZE(parts); part++)
		for (size_t i = 0; i < parts[part]->depth; i++)
			locations[stack.n_locations++] =
				location_index(dictionary, parts[part]->frames[i]);
	ADD_ENTRY(dictionary, stack, &stack);
	return (int32_t)index;
}

static void begin_dictionary(struct dictionary *dictionary)
{
	ADD_ENTRY(dictionary, mapping, &(Otlp__Mapping)OTLP__MAPPING__INIT);
	ADD_ENTRY(dictionary, location, &(Otlp__Location)OTLP__LOCATION__INIT);
	ADD_ENTRY(dictionary, function, &(Otlp__Function)OTLP__FUNCTION__INIT);
	ADD_ENTRY(dictionary, link, &(Otlp__Link)OTLP__LINK__INIT);
	ADD_ENTRY(dictionary, attribute, &(Otlp__Attribute)OTLP__ATTRIBUTE__INIT);
	ADD_ENTRY(dictionary, stack, &(Otlp__Stack)OTLP__STACK__INIT);
	add_string(dictionary, "");
}

static void write_sample(FILE *out, struct dictionary *dictionary, const struct wait_row *row,
			 enum thread_state state)
{
	const struct wait_identity *who = &row->who;
	autofree char *waker = has_waker(who) ? waker_label(who) : NULL;
	int64_t ns = (int64_t)state_ns(&row->times, state);
	const char *const texts[][2] = {
		{ "thread.name", who->sleeper.name },
		{ "bpfprof.state", thread_state_name(state) },
		{ "bpfprof.wait_kind",
		  wait_kind_name(state == THREAD_RUNNABLE ? queue_kind_of(who) :
							    wait_kind_of(who)) },
		{ "bpfprof.waker", waker },
	};
	Otlp__Profile part = OTLP__PROFILE__INIT;
	Otlp__Sample sample = OTLP__SAMPLE__INIT;
	int32_t attributes[MOST_ATTRIBUTES];

	if (!ns)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i][1] && *texts[i][1])
			attributes[sample.n_attributes++] =
				attribute_index(dictionary, texts[i][0], texts[i][1], 0);
	if (who->sleeper.pid)
		attributes[sample.n_attributes++] =
			attribute_index(dictionary, "process.pid", NULL, who->sleeper.pid);
	sample.attributes = attributes;
	sample.stack = stack_index(dictionary, &who->sleeper);
	sample.n_values = 1;
	sample.values = &ns;
	part.sample = &sample;
	protobuf_write(out, &part.base);
}

/* It has no period, as Pyroscope takes a profile for one of time off the CPU only then. */
static ProtobufCBinaryData profile_of(struct dictionary *dictionary, const struct report *report,
				      const struct profile *profile)
{
	Otlp__Profile head = OTLP__PROFILE__INIT;
	Otlp__ValueType type = OTLP__VALUE_TYPE__INIT;
	uint8_t id[PROFILE_ID_BYTES];
	char *bytes = NULL;
	size_t size;
	FILE *out = words_begin(&bytes, &size);

	if (getrandom(id, sizeof(id), GRND_NONBLOCK) == sizeof(id))
		head.profile_id = (ProtobufCBinaryData){ sizeof(id), id };
	type.type = string_index(dictionary, "off_cpu");
	type.unit = string_index(dictionary, "nanoseconds");
	head.sample_type = &type;
	head.time_unix_nano = report_start_time(report);
	head.duration_nano = report->end_ns - report->start_ns;
	protobuf_write(out, &head.base);
	for (const struct wait_row *row = profile->rows; row; row = row->hh.next) {
		write_sample(out, dictionary, row, THREAD_BLOCKED);
		write_sample(out, dictionary, row, THREAD_RUNNABLE);
	}
	words_end(out, "");
	return (ProtobufCBinaryData){ size, (uint8_t *)bytes };
}

static const char *key_of(const struct service *service, enum service_label label)
{
	static const char *const keys[SERVICE_LABELS] = {
		[LABEL_HOST] = "host.name",
		[LABEL_SERVICE] = "service.name",
		[LABEL_UNIT] = "systemd.unit",
		[LABEL_CONTAINER] = "container.name",
		[LABEL_CONTAINER_ID] = "container.id",
		[LABEL_POD] = "k8s.pod.name",
		[LABEL_POD_UID] = "k8s.pod.uid",
		[LABEL_NAMESPACE] = "k8s.namespace.name",
	};

	return label == LABEL_CONTAINER && service->labels[LABEL_POD] ? "k8s.container.name" :
									keys[label];
}

static void write_service(FILE *out, struct dictionary *dictionary, const struct report *report,
			  const struct service *service)
{
	Otlp__KeyValue pairs[SERVICE_LABELS], *list[SERVICE_LABELS];
	Otlp__Value values[SERVICE_LABELS];
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	Otlp__ScopeProfiles profiles = OTLP__SCOPE_PROFILES__INIT;
	Otlp__ResourceProfiles all = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;

	for (enum service_label label = 0; label < SERVICE_LABELS; label++) {
		if (!service->labels[label])
			continue;
		values[label] = (Otlp__Value)OTLP__VALUE__INIT;
		values[label].string_value = (char *)service->labels[label];
		pairs[label] = (Otlp__KeyValue)OTLP__KEY_VALUE__INIT;
		pairs[label].key = (char *)key_of(service, label);
		pairs[label].value = &values[label];
		list[resource.n_attributes++] = &pairs[label];
	}
	resource.attributes = list;
	scope.name = "bpfprof";
	scope.version = BPFPROF_VERSION;
	profiles.scope = &scope;
	profiles.profile = profile_of(dictionary, report, &service->profile);
	all.resource = &resource;
	all.scope_profiles = &profiles;
	request.resource_profiles = &all;
	protobuf_write(out, &request.base);
	free(profiles.profile.data);
}

static void write_request(FILE *out, const struct report *report, const struct services *services)
{
	Otlp__Request request = OTLP__REQUEST__INIT;
	autofree char *tables = NULL;
	struct dictionary dictionary = { .out = words_begin(&tables, &request.dictionary.len) };
	struct numbering *const numberings[] = { &dictionary.strings,	&dictionary.attributes,
						 &dictionary.mappings,	&dictionary.functions,
						 &dictionary.locations, &dictionary.stacks };

	begin_dictionary(&dictionary);
	for (const struct service *service = services->table; service; service = service->hh.next)
		write_service(out, &dictionary, report, service);
	words_end(dictionary.out, "");
	request.dictionary.data = (uint8_t *)tables;
	protobuf_write(out, &request.base);
	for (size_t i = 0; i < ARRAY_SIZE(numberings); i++)
		numbering_free(numberings[i]);
}

/* The protocol forbids it for any other. */
static bool may_retry(long status)
{
	return status == 429 || status == 502 || status == 503 || status == 504;
}

static char *rejection(const char *body, size_t size)
{
	Otlp__Response *response = otlp__response__unpack(NULL, size, (const uint8_t *)body);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
	char *why = partial && partial->rejected_profiles ? xstrdup(partial->error_message) : NULL;

	if (response)
		otlp__response__free_unpacked(response, NULL);
	return why;
}

const struct protocol otlp_protocol = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.content_type = "application/x-protobuf",
	.gzip = true,
	.write = write_request,
	.may_retry = may_retry,
	.rejection = rejection,
};
