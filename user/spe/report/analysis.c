#include "spe/report/analysis.h"

#include "spe/report/relay.h"
#include "spe/request.h"
#include "spe/sources.h"

#define NO_TIME UINT64_MAX /* which asks for how things stood at the end */
#define PLACE_KEYS (SPE_BY_DSO | SPE_BY_SYMBOL | SPE_BY_SOURCE_FILE | SPE_BY_LINE | SPE_BY_PC)
#define TASK_KEYS (SPE_BY_PROCESS | SPE_BY_THREAD | SPE_BY_COMM)
#define ADDRESS_KEYS (SPE_BY_PAGE | SPE_BY_CACHE_LINE | SPE_BY_ADDRESS)
#define CACHE_LINE 64
#define SMALLEST_PAGE 4096

static int on_sideband(void *context, const struct perf_record *record)
{
	struct spe_analysis *analysis = context;

	tasks_note(&analysis->tasks, record);
	return switches_note(&analysis->switches, record);
}

static uint64_t time_of(struct spe_analysis *analysis, const struct spe_record *record)
{
	const struct perf_time_conv *conv = &analysis->recording.time_conv;
	uint64_t time;

	if (!(record->fields & SPE_HAS_TIME) || !conv->cap_zero)
		return NO_TIME;
	time = perf_time_from_ticks(conv, record->ticks);
	analysis->first_ns = MIN(analysis->first_ns ?: time, time);
	analysis->last_ns = MAX(analysis->last_ns, time);
	return time;
}

static bool view_thread(struct spe_analysis *analysis, uint32_t tid, uint64_t time)
{
	struct task_view *view = &analysis->view;

	if (view->tid != tid || time < view->since || time > view->until)
		analysis->view_known = tasks_view(&analysis->tasks, tid, time, view);
	return analysis->view_known;
}

/*
 * Sets the view. A context packet has the id of the initial pid namespace, which a recording made
 * in a container does not know, so the switches get their turn even then.
 */
static int find_thread(struct spe_analysis *analysis, const struct spe_lot *chunk,
		       const struct spe_record *record, uint64_t time)
{
	bool has_context = record->fields & SPE_HAS_CONTEXT;
	uint32_t tid = chunk->cpu == PERF_UNKNOWN ? chunk->tid : PERF_UNKNOWN;
	int err = 0;

	if (has_context && view_thread(analysis, record->context, time))
		return 0;
	if (tid == PERF_UNKNOWN && time != NO_TIME)
		err = switches_find(&analysis->switches, chunk->cpu, time, &tid);
	if (tid == PERF_UNKNOWN && has_context)
		tid = record->context;
	if (tid != PERF_UNKNOWN) {
		view_thread(analysis, tid, time);
		return err;
	}
	/* With only one process to choose from, the mappings are known even so. */
	analysis->without_thread += !analysis->recording.raw;
	analysis->view_known = tasks_view(
		&analysis->tasks, analysis->tasks.only_pid ?: PERF_UNKNOWN, time, &analysis->view);
	analysis->view.tid = PERF_UNKNOWN;
	analysis->view.until = 0;
	return err;
}

static struct spe_location locate(struct spe_analysis *analysis, const struct spe_record *record)
{
	bool kernel = record->mode == SPE_KERNEL &&
		      (!analysis->recording.raw || analysis->place_options.kallsyms);

	return spe_places_locate(analysis->places, kernel ? NULL : &analysis->view, record->pc);
}

static void key_by_place(struct spe_analysis *analysis, struct spe_location location,
			 struct spe_row_key *key)
{
	const struct spe_place place = spe_places_name(analysis->places, location);
	unsigned int keys = analysis->options->keys;

	analysis->without_names += place.unreadable || (!place.dso && !analysis->recording.raw);
	key->dso = keys & SPE_BY_DSO ? place.dso : NULL;
	key->symbol = keys & SPE_BY_SYMBOL ? place.symbol : NULL;
	key->source = keys & SPE_BY_SOURCE_FILE ? place.source : NULL;
	key->line = keys & SPE_BY_LINE ? place.line : 0;
	key->offset =
		keys & SPE_BY_PC || (keys & SPE_BY_SYMBOL && !place.symbol) ? place.offset : 0;
}

static void key_by_task(const struct task_view *view, unsigned int keys, struct spe_row_key *key)
{
	key->pid = keys & SPE_BY_PROCESS ? view->pid : 0;
	key->tid = keys & SPE_BY_THREAD ? view->tid : 0;
	key->comm = keys & SPE_BY_COMM ? view->comm : NULL;
}

static void key_by_address(const struct spe_record *record, unsigned int keys,
			   struct spe_row_key *key)
{
	uint64_t grain = keys & SPE_BY_ADDRESS	  ? 1 :
			 keys & SPE_BY_CACHE_LINE ? CACHE_LINE :
						    SMALLEST_PAGE;

	key->has_address = !!(record->fields & SPE_HAS_ADDRESS);
	key->address = record->address & -grain;
}

static void finish_batch(struct spe_analysis *analysis)
{
	if (analysis->options->keys & PLACE_KEYS)
		for (size_t i = 0; i < analysis->batched; i++)
			key_by_place(analysis, analysis->locations[i], &analysis->batch[i].key);
	spe_tally_add(&analysis->tally, analysis->batch, analysis->batched);
	analysis->batched = 0;
}

/* The members of a key that are in use are set for each record, and the others stay zero. */
static int add_record(struct spe_analysis *analysis, const struct spe_lot *lot,
		      const struct spe_record *record)
{
	struct spe_sample *sample = &analysis->batch[analysis->batched];
	unsigned int keys = analysis->options->keys;
	uint64_t time = time_of(analysis, record);
	int err = 0;

	sample->events = spe_sorter_events(&analysis->sorter, record);
	if (!sample->events)
		return 0;
	sample->measures =
		(struct spe_measures){ spe_source_of(record, lot->has_source_names),
				       record->latency, record->fields & SPE_HAS_LATENCY };
	if (keys & (TASK_KEYS | PLACE_KEYS))
		err = find_thread(analysis, lot, record, time);
	if (keys & TASK_KEYS)
		key_by_task(&analysis->view, keys, &sample->key);
	if (keys & PLACE_KEYS)
		analysis->locations[analysis->batched] = locate(analysis, record);
	if (keys & ADDRESS_KEYS)
		key_by_address(record, keys, &sample->key);
	sample->key.cpu = keys & SPE_BY_CPU ? lot->cpu : 0;
	sample->key.data_source = keys & SPE_BY_DATA_SOURCE ? sample->measures.source : 0;
	if (++analysis->batched == SPE_BATCH)
		finish_batch(analysis);
	return err;
}

static int add_lot(void *context, const struct spe_lot *lot)
{
	int err = 0;

	for (size_t i = 0; i < lot->count && !err; i++)
		err = add_record(context, lot, &lot->records[i]);
	return err;
}

/* An event that was asked for when recording keeps the meaning that it had then. */
static void choose_events(struct spe_analysis *analysis)
{
	const struct perf_event *event = analysis->recording.event;
	spe_selections recorded = {};

	analysis->chosen = spe_label_selections(event ? event->name : NULL, &recorded);
	vec_each(named, &analysis->options->events) {
		struct spe_selection selection = spe_selection_of(*named);

		vec_each(same, &recorded)
			if (streq(same->name, selection.name))
				selection = *same;
		spe_selections_add(&analysis->selections, &selection);
		analysis->chosen = true;
	}
	if (!analysis->selections.len)
		vec_each(selection, &recorded)
			spe_selections_add(&analysis->selections, selection);
	if (!analysis->selections.len)
		spe_selections_add_defaults(&analysis->selections);
	vec_free(&recorded);
}

int spe_analyse(struct spe_analysis *analysis, const struct spe_analysis_options *options)
{
	const struct spe_visitor visitor = { .sideband = on_sideband,
					     .context = analysis,
					     .progress = options->progress };
	int err;

	analysis->options = options;
	analysis->view = (struct task_view){ .pid = PERF_UNKNOWN, .tid = PERF_UNKNOWN };
	analysis->place_options = options->places;
	analysis->place_options.lines = options->keys & SPE_BY_SOURCE_FILE;
	analysis->place_options.paths.skip_dwarf = !analysis->place_options.lines;
	analysis->place_options.symbols = options->keys & (SPE_BY_SYMBOL | SPE_BY_SOURCE_FILE);
	err = spe_recording_open(&analysis->recording, options->input, options->raw, &visitor);
	if (err)
		return err;
	tasks_settle(&analysis->tasks);
	choose_events(analysis);
	spe_tally_init(&analysis->tally, options->budget);
	spe_sorter_init(&analysis->sorter, &analysis->selections);
	err = spe_places_new(&analysis->place_options, &analysis->recording.reader.header,
			     &analysis->tasks, &analysis->places);
	err = err ?: spe_relay(&analysis->recording, options->progress, add_lot, analysis);
	finish_batch(analysis);
	spe_tally_settle(&analysis->tally);
	return err;
}

void spe_analysis_free(struct spe_analysis *analysis)
{
	spe_tally_free(&analysis->tally);
	spe_places_free(analysis->places);
	switches_free(&analysis->switches);
	tasks_free(&analysis->tasks);
	vec_free(&analysis->selections);
	spe_recording_close(&analysis->recording);
}
