/* Folded stacks, as offwake, wall, bcc's tools and FlameGraph's collapsers write them. */
#include <math.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "out/path.h"
#include "saved/readers.h"

#define BLANKS " \t\r"
#define DIGITS "0123456789"

/* These are told by their addresses from frames of the same names, which come escaped. */
static struct saved_word border = { .name = PATH_BORDER }, delimiter = { .name = "-" };

typedef VEC(struct saved_word *) name_list;

/* A part of the file's text. */
struct stretch {
	const char *start, *end;
};

struct reader {
	struct saved *saved;
	char newline;
	size_t line;
	size_t good_lines, odd_lines;
	size_t first_odd_line;
	char *first_oddity; /* what is wrong with that line */
	name_list names, user, kernel;
};

/*
 * Takes `count` frames, of which `root` is the outermost, and `step` leads inwards. The form does
 * not always say where the kernel's begin; then all count as the user's.
 */
static void set_stacks(struct reader *reader, struct party *party, struct saved_word *const *root,
		       ptrdiff_t step, size_t count, bool interrupt)
{
	size_t first_kernel = interrupt ? 0 : count;

	for (size_t i = 0; i < count; i++) {
		const struct saved_word *word = root[(ptrdiff_t)i * step];

		if (word == &delimiter || (first_kernel == count && word->enters_kernel))
			first_kernel = i;
	}
	reader->user.len = reader->kernel.len = 0;
	for (size_t i = count; i--;)
		if (root[(ptrdiff_t)i * step] != &delimiter)
			vec_push(i < first_kernel ? &reader->user : &reader->kernel,
				 root[(ptrdiff_t)i * step]);
	party->user = saved_stack(reader->saved, reader->user.at, reader->user.len, false);
	party->kernel = saved_stack(reader->saved, reader->kernel.at, reader->kernel.len, true);
}

/* The reverse of hop_label(). */
static struct hop hop_called(struct saved *saved, const char *label)
{
	static const struct {
		const char *prefix, *name; /* without a name, that follows the prefix */
		enum waker_kind kind;
	} labels[] = {
		{ "[timer]", "timer", WAKER_TIMER },
		{ "[preempted]", "preempted", WAKER_PREEMPTED },
		{ "[still blocked]", "still blocked", WAKER_NONE },
		{ "[unknown]", "unknown", WAKER_NONE },
		{ "[irq ", NULL, WAKER_IRQ },
		{ "[softirq ", NULL, WAKER_SOFTIRQ },
	};
	struct hop hop = { saved_party(saved, label), NULL, WAKER_TASK };

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		const char *rest = after_prefix(label, labels[i].prefix);

		if (!rest || (labels[i].name ? *rest : !has_suffix(rest, "]")))
			continue;
		hop.waker_kind = labels[i].kind;
		hop.waker.name = labels[i].name ? intern(saved->pool, labels[i].name) :
						  intern_bytes(saved->pool, rest, strlen(rest) - 1);
	}
	return hop;
}

static size_t until_border(const name_list *names, size_t from)
{
	size_t to = from;

	while (to < names->len && names->at[to] != &border)
		to++;
	return to - from;
}

/* Takes a wall profile's last name off the line. */
static enum thread_state take_state(name_list *names)
{
	for (enum thread_state state = 0; state < THREAD_STATES; state++) {
		if (names->len > 1 && until_border(names, 1) == names->len - 1 &&
		    streq(names->at[names->len - 1]->name, thread_state_frame(state))) {
			names->len--;
			return state;
		}
	}
	return THREAD_OFF_CPU;
}

static int add_line(struct reader *reader, uint64_t ns, uint64_t earlier_ns)
{
	struct saved *saved = reader->saved;
	name_list *names = &reader->names;
	enum thread_state state = take_state(names);
	struct wait_identity who = { .sleeper = saved_party(saved, names->at[0]->name) };
	size_t count = until_border(names, 1), hop_count = 0;
	struct hop hops[MAX_SAVED_HOPS];
	struct wait_times times;

	if (saved->profile.rows && saved->profile.wall != (state != THREAD_OFF_CPU))
		return infile_error(
			&saved->file, reader->line,
			"a wall profile's lines and others are mixed; keep each kind in "
			"a file of its own");
	saved->profile.wall = saved->earlier.wall = state != THREAD_OFF_CPU;
	set_stacks(reader, &who.sleeper, names->at + 1, 1, count, false);
	for (size_t at = count + 2; at <= names->len; at += count + 1) {
		struct hop *hop = &hops[hop_count];

		count = until_border(names, at);
		if (hop_count++ == MAX_SAVED_HOPS)
			return infile_error(&saved->file, reader->line,
					    "more than %d wakers; shorten the line",
					    MAX_SAVED_HOPS);
		*hop = hop_called(saved, count ? names->at[at + count - 1]->name : "[unknown]");
		if (count)
			set_stacks(reader, &hop->waker, names->at + at + count - 2, -1, count - 1,
				   hop->waker_kind != WAKER_TASK);
	}
	if (hop_count && hops[0].waker_kind == WAKER_PREEMPTED) {
		who.state[0] = 'R';
		state = THREAD_RUNNABLE;
	}
	times = times_in_state(state, ns);
	if (earlier_ns > INT64_MAX - saved->total_ns ||
	    !saved_add(saved, &who, hops, hop_count, &times))
		return infile_error(&saved->file, reader->line,
				    "the counts add up to more than 292 years; check --unit");
	saved->total_ns = MIN(saved->total_ns + earlier_ns, INT64_MAX);
	times = times_in_state(state, earlier_ns);
	if (earlier_ns)
		profile_add(&saved->earlier, &who, &times);
	return 0;
}

static int split_names(struct reader *reader, const char *at, const char *end)
{
	reader->names.len = 0;
	do {
		const char *stop = memchr(at, ';', end - at) ?: end;
		size_t length = stop - at;

		if (reader->names.len == MAX_SAVED_FRAMES)
			return infile_error(&reader->saved->file, reader->line,
					    "more than %d frames; shorten the line",
					    MAX_SAVED_FRAMES);
		if (reader->names.len && length && length <= 2 && strspn(at, "-") == length)
			vec_push(&reader->names, length == 2 ? &border : &delimiter);
		else
			vec_push(&reader->names, saved_word(reader->saved, at, length));
		reader->saved->profile.delimit |=
			reader->names.at[reader->names.len - 1] == &delimiter;
		at = stop + 1;
	} while (at <= end);
	return 0;
}

/* Cuts the last word off the line, and returns it. The blank before it stays. */
static struct stretch take_word(struct stretch *line)
{
	struct stretch word;

	while (line->end > line->start && strchr(BLANKS, line->end[-1]))
		line->end--;
	word.end = line->end;
	while (line->end > line->start && !strchr(BLANKS, line->end[-1]))
		line->end--;
	word.start = line->end;
	return word;
}

static bool is_made_of(struct stretch word, const char *characters)
{
	return word.start < word.end && strchr(DIGITS, *word.start) &&
	       word.start + strspn(word.start, characters) == word.end;
}

/* A decimal number, as awk prints one. What is too large becomes UINT64_MAX. */
static bool parse_count(struct stretch word, uint64_t unit_ns, uint64_t *ns)
{
	long double value;
	char *end;

	if (!is_made_of(word, DIGITS ".eE+-"))
		return false;
	value = roundl(strtold(word.start, &end) * (long double)unit_ns);
	*ns = value < 0x1p63L ? (uint64_t)value : UINT64_MAX;
	return end == word.end;
}

/* Cuts a count off the line. Without one, `word` is what stood in its place. */
static bool take_count(const struct saved *saved, struct stretch *line, struct stretch *word,
		       uint64_t *ns)
{
	*word = take_word(line);
	return line->start < line->end && parse_count(*word, saved->unit_ns, ns);
}

/* A comment may happen to end in a number. A thread called "# 1" has frames. */
static bool is_blank_or_comment(const struct saved *saved, struct stretch line)
{
	struct stretch word;
	uint64_t ns;

	if (line.start + strspn(line.start, BLANKS) >= line.end)
		return true;
	if (*line.start != '#')
		return false;
	if (after_prefix(line.start, "# ") && !memchr(line.start, ';', line.end - line.start))
		return true;
	return !take_count(saved, &line, &word, &ns);
}

/* Takes the next line with data off the rest of the file, and counts all lines on the way. */
static bool next_line(struct reader *reader, struct stretch *rest, struct stretch *line)
{
	while (rest->start < rest->end) {
		line->start = after_prefix(rest->start, UTF8_BOM) ?: rest->start;
		line->end = strchrnul(line->start, reader->newline);
		rest->start = MIN(line->end + 1, rest->end);
		reader->line++;
		if (!is_blank_or_comment(reader->saved, *line))
			return true;
	}
	return false;
}

/* A number that cannot be read is refused: to pass over it would drop the largest lines. */
static int pass_over(struct reader *reader, struct stretch word, bool alone)
{
	const int length = (int)MIN(word.end - word.start, 40);

	if (!alone && is_made_of(word, DIGITS ".,'_"))
		return infile_error(
			&reader->saved->file, reader->line,
			"'%.*s' is not a count; write it without separators of thousands, "
			"and with a point before any fraction",
			length, word.start);
	if (reader->odd_lines++)
		return 0;
	reader->first_odd_line = reader->line;
	reader->first_oddity = xasprintf(alone ? "'%.*s' stands alone" : "'%.*s' is not a count",
					 length, word.start);
	return 0;
}

static int read_line(struct reader *reader, struct stretch line)
{
	const struct saved *saved = reader->saved;
	uint64_t ns, earlier_ns = 0;
	struct stretch word;

	if (!take_count(saved, &line, &word, &ns) ||
	    (saved->counts == 2 && !take_count(saved, &line, &word, &earlier_ns)))
		return pass_over(reader, word, line.start == line.end);
	reader->good_lines++;
	return split_names(reader, line.start, line.end - 1) ?: add_line(reader, ns, earlier_ns);
}

/* A name may end in a number too, as "worker 1" does, so only the user can tell. */
static int check_for_two_counts(struct reader reader, struct stretch rest)
{
	struct stretch line, word;
	size_t lines = 0;
	uint64_t ns;

	while (next_line(&reader, &rest, &line)) {
		if (!take_count(reader.saved, &line, &word, &ns))
			continue;
		if (!take_count(reader.saved, &line, &word, &ns))
			return 0;
		lines++;
	}
	if (lines == 1)
		log_warning(
			"the line of %s ends in two numbers, and the first is taken for part of a "
			"name; if it is a count, as --diff writes, add --counts 2",
			reader.saved->file.name);
	if (lines <= 1)
		return 0;
	return log_error(
		-EINVAL,
		"each line of %s ends in two numbers; add --counts 2 if both are counts, as "
		"--diff writes them, or --counts 1 if the first is part of a name",
		reader.saved->file.name);
}

/* A few odd lines are a loss. If they are most of the file, it is not a folded one. */
static int account_for_odd_lines(struct reader *reader)
{
	struct saved *saved = reader->saved;
	autofree char *advice = NULL;
	struct loss_kind kind = { "bad_folded_lines", NULL };

	if (reader->odd_lines > reader->good_lines)
		return infile_error(
			&saved->file, reader->first_odd_line,
			"%s, and most lines are like that; each must read thread;frame;... "
			"COUNT, or the file be a JSON report (text cannot be read back)",
			reader->first_oddity);
	advice = xasprintf("lines were passed over, the first being line %zu, where %s; each must "
			   "read thread;frame;... COUNT",
			   reader->first_odd_line, reader->first_oddity);
	kind.advice = intern(saved->pool, advice);
	report_add_loss(&saved->report, intern_bytes(saved->pool, &kind, sizeof(kind)),
			reader->odd_lines);
	return 0;
}

int read_folded(struct saved *saved)
{
	struct stretch rest = { saved->file.text, saved->file.text + saved->file.size }, line;
	/* Old Macs end lines so. */
	struct reader reader = { .saved = saved,
				 .newline = strchr(rest.start, '\n') ? '\n' : '\r' };
	int err = saved->counts ? 0 : check_for_two_counts(reader, rest);

	while (!err && next_line(&reader, &rest, &line))
		err = read_line(&reader, line);
	if (!err && reader.odd_lines)
		err = account_for_odd_lines(&reader);
	saved->report.command = saved->profile.wall ? "wall" : "offwake";
	saved->report.profile = &saved->profile;
	if (saved->counts == 2) {
		saved->report.command = "diff";
		saved->profile.base = &saved->earlier;
	}
	free(reader.first_oddity);
	vec_free(&reader.names);
	vec_free(&reader.user);
	vec_free(&reader.kernel);
	return err;
}
