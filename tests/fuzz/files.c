/* Whole commands on a file, so that what a reader lets through also meets the writers. */
#include <jansson.h>

#include "base/cleanup.h"
#include "cmd/command.h"
#include "fuzz.h"

static int run_words(char *words)
{
	VEC(char *) argv = {};
	int result = -ENOENT;

	for (char *word; (word = strsep(&words, " "));)
		vec_push(&argv, word);
	vec_push(&argv, NULL);
	for (const struct command *const *command = commands; *command; command++)
		if (argv.at[0] && streq(argv.at[0], (*command)->name))
			result = (*command)->main((int)argv.len - 1, argv.at);
	vec_free(&argv);
	return result;
}

static void require_json_lines(const char *text, size_t size)
{
	for (const char *at = text, *end; at < text + size; at = end + 1) {
		json_t *line;

		end = memchr(at, '\n', text + size - at);
		require(end);
		line = json_loadb(at, end - at, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
		require(json_is_object(line));
		json_decref(line);
	}
}

static void require_no_control_bytes(const char *text, size_t size)
{
	for (const char *at = text; at < text + size; at++)
		require(((unsigned char)*at >= ' ' && *at != 0x7f) || *at == '\n');
}

/* The input's size picks the command line, so that seeds stay ordinary files. */
static void run_one_of(const char *const *lines, size_t count, struct fuzz_input input)
{
	const char *line = lines[input.size % count];
	autofree char *words = xstrdup(line), *text = NULL;
	FILE *real_stdout = stdout;
	size_t size = 0;
	int result;

	fuzz_write("input", input);
	stdout = open_memstream(&text, &size);
	result = run_words(words);
	fclose(stdout);
	stdout = real_stdout;

	require_told(result);
	if (has_suffix(line, "json"))
		require_json_lines(text, size);
	else if (!has_suffix(line, "pprof") && !has_suffix(line, "perfetto") &&
		 !has_suffix(line, "html") && !has_suffix(line, "svg"))
		require_no_control_bytes(text, size);
}

/* With --symfs, a recording's paths lead nowhere but into the scratch directory. */
void fuzz_perfdata(struct fuzz_input input)
{
	static const char *const lines[] = {
		"spe report -i input --symfs . --kallsyms none --format json",
		"spe report -i input --symfs . --kallsyms none -s thread,cpu,line,source",
		"spe dump -i input",
		"throttle -i input",
		"throttle -i input --format json",
	};

	run_one_of(lines, ARRAY_SIZE(lines), input);
}

void fuzz_spe(struct fuzz_input input)
{
	static const char *const lines[] = {
		"spe report --raw -i input --symfs . --kallsyms none -s pc,address --format json",
		"spe report --raw -i input --symfs . --kallsyms none -s thread,page,source",
		"spe report --raw -i input --symfs . --kallsyms none --format folded",
		"spe dump --raw -i input",
		"spe dump --raw -i input --format json",
	};

	run_one_of(lines, ARRAY_SIZE(lines), input);
}

void fuzz_saved(struct fuzz_input input)
{
	static const char *const lines[] = {
		"report -i input",
		"report -i input --format json",
		"report -i input --format folded",
		"report -i input --format svg",
		"report -i input --format html",
		"report -i input --format pprof",
		"report -i input --format perfetto",
		"report -i input --diff input",
		"report -i input --top 1 --unit s --format json",
	};

	run_one_of(lines, ARRAY_SIZE(lines), input);
}

void fuzz_audit(struct fuzz_input input)
{
	static const char *const lines[] = {
		"pmu-sched-audit --replay input",
		"pmu-sched-audit --replay input --format json",
	};

	run_one_of(lines, ARRAY_SIZE(lines), input);
}
