/* Throttling as a recording tells it. */
#include <math.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/data/reader.h"
#include "perf/event/name.h"
#include "pmu/throttle/recording.h"

#define PERF_TOOL_THREAD_MAP 73

static const struct loss_kind records_lost = {
	"records_lost",
	"perf's ring buffer was full, and what it dropped may include throttles; record with a "
	"larger --mmap-pages",
};

/*
 * One of the recording's events, on all CPUs together, as samples often do not say which. The
 * time for which it sampled is the sum of the short gaps between its records.
 */
struct source {
	const struct perf_event *event;
	uint64_t samples, periods, sampled_ns, throttled_ns;
	uint64_t previous_ns;
	UT_hash_handle hh;
};

struct placed_edge {
	struct throttle_edge edge;
	size_t place;
};

struct recording {
	struct perf_reader reader;
	struct throttling all;
	struct source *sources;
	VEC(struct placed_edge) edges;
	struct report report;
	bool of_tasks;
};

static struct source *source_of(struct recording *file, const struct perf_event *event)
{
	struct source *source;

	HASH_FIND_PTR(file->sources, &event, source);
	if (!source) {
		source = xnew(struct source);
		source->event = event;
		HASH_ADD_PTR(file->sources, event, source);
	}
	return source;
}

static void pass_time(struct recording *file, const struct perf_record *record, uint64_t now)
{
	struct source *source = source_of(file, record->event);
	uint64_t gap = since(now, source->previous_ns);

	if (record->type != PERF_RECORD_UNTHROTTLE && gap <= LONGEST_TICK_NS)
		source->sampled_ns += gap;
	source->previous_ns = now;
	if (record->type == PERF_RECORD_SAMPLE) {
		source->samples++;
		source->periods += record->sample.period ?: record->event->attr.sample_period;
	}
}

static void add_edge(struct recording *file, const struct perf_record *record)
{
	const struct throttle_edge edge = {
		.throttles = record->type == PERF_RECORD_THROTTLE,
		.time_ns = record->throttle.time,
		.id = record->throttle.id,
		.stream_id = record->throttle.stream_id,
		.cpu = (int32_t)record->origin.cpu,
		.pid = (int32_t)record->origin.pid,
		.tid = (int32_t)record->origin.tid,
	};
	struct throttled_event *event = throttling_find(&file->all, edge.id);

	if (!event) {
		event = throttling_add_event(&file->all, edge.id);
		event->attr = record->event->attr;
		event->cpu = edge.cpu;
		event->has_ring = true;
	}
	event->cpu = event->cpu == edge.cpu ? edge.cpu : -1;
	event->of_task |= file->of_tasks || event->attr.enable_on_exec || edge.id != edge.stream_id;
	throttling_add_edge(&file->all, event, &edge);
	vec_push(&file->edges, (struct placed_edge){ edge, file->edges.len });
	pass_time(file, record, edge.time_ns);
}

/* perf lists the threads that it follows. For the whole machine, that is one with the id -1. */
static bool lists_threads(struct cursor body)
{
	return take_u64(&body) && (int32_t)take_u64(&body) != -1;
}

static void take_record(struct recording *file, const struct perf_record *record)
{
	struct report *report = &file->report;
	uint64_t time = record->origin.time;

	if (record->type == PERF_TOOL_THREAD_MAP)
		file->of_tasks = lists_threads(record->body);
	if (!record->event)
		return;
	if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE) {
		add_edge(file, record);
		time = record->throttle.time;
	} else if (record->type == PERF_RECORD_SAMPLE) {
		pass_time(file, record, time);
	} else if (record->type == PERF_RECORD_SWITCH &&
		   (record->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
		throttling_add_switch(&file->all, -1, (int32_t)record->origin.tid, time);
	} else if (record->type == PERF_RECORD_LOST) {
		report_add_loss(report, &records_lost, record->lost.count);
	}
	if (time) {
		report->start_ns = MIN(report->start_ns ?: time, time);
		report->end_ns = MAX(report->end_ns, time);
	}
}

static struct source *source_of_id(struct recording *file, uint64_t id)
{
	const struct perf_header *header = &file->reader.header;

	return source_of(file, perf_header_event(header, id) ?: header->events.at[0]);
}

/* While it was being throttled, an event got just as many samples as the limit allows. */
static void estimate(struct throttled_event *event, const struct source *source,
		     struct rate_limit *limit)
{
	double seconds = (double)source->sampled_ns / NS_PER_S, allowed;

	if (!source->sampled_ns || !source->samples || !source->throttled_ns)
		return;
	event->scheduled_ns = throttled_ns(event) +
			      (uint64_t)((double)throttled_ns(event) /
					 (double)source->throttled_ns * (double)source->sampled_ns);
	event->rate = (double)source->periods / seconds;
	allowed = MIN((double)source->samples / seconds * throttled_duty(event), INT32_MAX);
	if (allowed >= 1 && (!limit->after || allowed < (double)limit->after))
		*limit = (struct rate_limit){ llround(allowed), llround(allowed), 0, true };
}

/* Only now, as a pipe names its events after their first records. */
static void complete_events(struct recording *file)
{
	for (struct throttled_event *event = file->all.events; event; event = event->hh.next) {
		struct source *source = source_of_id(file, event->id);
		const char *name = source->event->name;

		event->attr = source->event->attr;
		event->name = name ? xstrdup(name) : perf_event_name(&event->attr, NULL);
		source->throttled_ns += throttled_ns(event);
	}
	for (struct throttled_event *event = file->all.events; event; event = event->hh.next)
		estimate(event, source_of_id(file, event->id), &file->all.limit);
}

static int by_time(const void *left, const void *right)
{
	const struct placed_edge *a = left, *b = right;

	return compare(a->edge.time_ns, b->edge.time_ns) ?: compare(a->place, b->place);
}

static int tell(struct recording *file, struct throttle_printer *printer, bool strict)
{
	struct throttle_sink *sink = &printer->sink;
	int err = 0;

	complete_events(file);
	vec_sort(&file->edges, by_time);
	for (size_t i = 0; i < file->edges.len && !err; i++) {
		const struct throttle_edge *edge = &file->edges.at[i].edge;

		err = sink->take_edge(sink, throttling_find(&file->all, edge->id), edge);
	}
	file->report.last = true;
	err = err ?: sink->take_summary(sink, &file->all, &file->report);
	err = err ?: output_report(printer->output, &file->report);
	return err ?: output_finish(printer->output, strict);
}

static void recording_free(struct recording *file)
{
	perf_reader_close(&file->reader);
	throttling_free(&file->all);
	hash_free(file->sources, free);
	vec_free(&file->edges);
	report_free(&file->report);
}

int throttle_read_file(const char *path, const struct throttle_options *options,
		       const struct run_options *run_options)
{
	cleanup_with(output_close) struct output output = {};
	cleanup_with(throttle_printer_close) struct throttle_printer printer =
		throttle_printer(options);
	cleanup_with(recording_free) struct recording file = {};
	struct perf_record record;
	int damage, result;

	report_init(&file.report, "throttle", 0, 0);
	result = perf_reader_open(&file.reader, path, PERF_READ_ONCE);
	result = result ?: output_open(&output, run_options->output, run_options->format);
	result = result ?: throttle_printer_open(&printer, &output);
	if (result)
		return result;
	while ((damage = perf_reader_next(&file.reader, &record)) > 0)
		take_record(&file, &record);
	result = tell(&file, &printer, run_options->strict);
	return damage ?: result;
}
