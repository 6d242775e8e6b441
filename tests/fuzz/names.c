#include "base/cleanup.h"
#include "fuzz.h"
#include "perf/event/name.h"
#include "perf/event/parse.h"
#include "spe/kallsyms.h"
#include "spe/request.h"
#include "sym/perfmap.h"

static char *text_of(struct fuzz_input input)
{
	return memcpy(xcalloc(input.size + 1, 1), input.bytes, input.size);
}

/* The address that the line at `at` starts with; moves on to the next line. */
static uint64_t take_address(const char **at)
{
	uint64_t address = strtoull(*at, NULL, 16);

	*at = strchrnul(*at, '\n');
	*at += **at != 0;
	return address;
}

/* A file that is read while it grows must give the names of one that is read whole. */
void fuzz_perfmap(struct fuzz_input input)
{
	autofree char *path = xasprintf("/tmp/perf-%d.map", getpid()), *text = text_of(input);
	struct perfmap *grown = perfmap_new(getpid(), getpid(), getuid());
	struct perfmap *whole = perfmap_new(getpid(), getpid(), getuid());

	fuzz_write(path, (struct fuzz_input){ input.bytes, input.size / 2 });
	perfmap_refresh(grown);
	fuzz_write(path, input);
	perfmap_refresh(grown);
	perfmap_refresh(whole);
	unlink(path);
	for (const char *at = text; *at;) {
		uint64_t address = take_address(&at);

		require(streq(perfmap_lookup(grown, address) ?: "",
			      perfmap_lookup(whole, address) ?: ""));
	}
	perfmap_free(grown);
	perfmap_free(whole);
}

void fuzz_kallsyms(struct fuzz_input input)
{
	autofree char *text = text_of(input);
	struct kallsyms kallsyms = {};

	if (kallsyms_load(&kallsyms, fuzz_write("input", input)) == 0)
		for (const char *at = text; *at;)
			kallsyms_address(&kallsyms,
					 kallsyms_name(&kallsyms, take_address(&at)) ?: "");
	kallsyms_free(&kallsyms);
}

static void parse_spe_event(const char *text)
{
	cleanup_with(spe_request_free) struct spe_request request = {};
	spe_selections selections = {};

	fuzz_said = (struct captured_log){};
	require_told(spe_request_add(&request, text));
	spe_label_selections(text, &selections);
	vec_free(&selections);
}

/* scripts/fuzz makes up the sysfs of a hybrid machine. */
void fuzz_events(struct fuzz_input input)
{
	static pmu_list pmus;
	cleanup_with(events_free) event_list events = {};
	autofree char *text = text_of(input);

	if (!pmus.len)
		pmus = pmus_read("pmus");
	require(pmus.len);
	require_told(events_parse(text, &pmus, &events));
	vec_each(event, &events) {
		require(event->name && event->leader < events.len);
		free(perf_event_name(&event->attr, event->pmu ? event->pmu->name : NULL));
	}
	parse_spe_event(text);
}
