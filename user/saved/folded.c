/* Folded stacks, as offwake, wall, bcc's tools and FlameGraph's collapsers write them. */
#include <math.h>

#include "base/util.h"
#include "out/path.h"
#include "saved/readers.h"

#define BLANKS " \t\r"
#define DIGITS "0123456789"

/* A border and a delimiter are told from frames of the same names, which come escaped, by address.
 */
static const char border[] = PATH_BORDER, delimiter[] = "-";

typedef VEC(const char *) name_list;

struct reader {
	struct saved *saved;
	size_t line;
	name_list names, user, kernel;
};

/* Where a kernel stack starts, on x86 and on arm64. */
static bool enters_kernel(const char *name)
{
	static const char *const entries[] = {
		"entry_SYSCALL",	"entry_INT80", "do_syscall_64",
		"ret_from_fork",	"asm_exc_",    "asm_sysvec_",
		"asm_common_interrupt", "el0t_",       "el0_"
	};

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (after_prefix(name, entries[i]))
			return true;
	return has_suffix(name, "_[k]");
}

/*
 * Takes `count` frames, of which `root` is the outermost, and `step` leads inwards. The form does
 * not always say where the kernel's begin; then all count as the user's.
 */
static void set_stacks(struct reader *reader, struct party *party, const char *const *root,
		       ptrdiff_t step, size_t count, bool interrupt)
{
	size_t first_kernel = interrupt ? 0 : count;

	for (size_t i = 0; i < count; i++) {
		const char *name = root[(ptrdiff_t)i * step];

		if (name == delimiter || (first_kernel == count && enters_kernel(name)))
			first_kernel = i;
	}
	reader->user.len = reader->kernel.len = 0;
	for (size_t i = count; i--;)
		if (root[(ptrdiff_t)i * step] != delimiter)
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

	while (to < names->len && names->at[to] != border)
		to++;
	return to - from;
}

/* Takes a wall profile's last name off the line. */
static enum thread_state take_state(name_list *names)
{
	for (enum thread_state state = 0; state < THREAD_STATES; state++) {
		if (names->len > 1 && until_border(names, 1) == names->len - 1 &&
		    streq(names->at[names->len - 1], thread_state_frame(state))) {
			names->len--;
			return state;
		}
	}
	return THREAD_OFF_CPU;
}

static int add_line(struct reader *reader, uint64_t ns)
{
	struct saved *saved = reader->saved;
	name_list *names = &reader->names;
	enum thread_state state = take_state(names);
	struct wait_identity who = { .sleeper = saved_party(saved, names->at[0]) };
	size_t count = until_border(names, 1), hop_count = 0;
	struct hop hops[MAX_SAVED_HOPS];
	struct wait_times times = {};

	if (saved->profile.rows && saved->profile.wall != (state != THREAD_OFF_CPU))
		return saved_error(saved, reader->line,
				   "a wall profile's lines and others are mixed; keep each kind in "
				   "a file of its own");
	saved->profile.wall = state != THREAD_OFF_CPU;
	set_stacks(reader, &who.sleeper, names->at + 1, 1, count, false);
	for (size_t at = count + 2; at <= names->len; at += count + 1) {
		struct hop *hop = &hops[hop_count];

		count = until_border(names, at);
		if (!count)
			return saved_error(saved, reader->line,
					   "no waker follows '--'; name one, or remove the '--'");
		if (hop_count++ == MAX_SAVED_HOPS)
			return saved_error(saved, reader->line,
					   "more than %d wakers; shorten the line", MAX_SAVED_HOPS);
		*hop = hop_called(saved, names->at[at + count - 1]);
		set_stacks(reader, &hop->waker, names->at + at + count - 2, -1, count - 1,
			   hop->waker_kind != WAKER_TASK);
	}
	if (hop_count && hops[0].waker_kind == WAKER_PREEMPTED) {
		who.state[0] = 'R';
		state = THREAD_RUNNABLE;
	}
	if (state == THREAD_RUNNING)
		times.running_ns = ns;
	else
		*(state == THREAD_RUNNABLE ? &times.runq_ns : &times.blocked_ns) = ns;
	if (!saved_add(saved, &who, hops, hop_count, &times))
		return saved_error(saved, reader->line,
				   "the counts add up to more than 292 years; check --unit");
	return 0;
}

static int split_names(struct reader *reader, const char *at, const char *end)
{
	reader->names.len = 0;
	do {
		const char *stop = memchr(at, ';', end - at) ?: end;
		size_t length = stop - at;

		if (reader->names.len == MAX_SAVED_FRAMES)
			return saved_error(reader->saved, reader->line,
					   "more than %d frames; shorten the line",
					   MAX_SAVED_FRAMES);
		if (reader->names.len && length && length <= 2 && strspn(at, "-") == length)
			vec_push(&reader->names, length == 2 ? border : delimiter);
		else
			vec_push(&reader->names, saved_name(reader->saved, at, length));
		reader->saved->profile.delimit |=
			reader->names.at[reader->names.len - 1] == delimiter;
		at = stop + 1;
	} while (at <= end);
	return 0;
}

/* Digits, with a fraction or not. What is too large becomes UINT64_MAX. */
static bool parse_count(const char *at, const char *end, uint64_t unit_ns, uint64_t *ns)
{
	const char *rest = at + strspn(at, DIGITS);
	long double value;

	if (rest > at && *rest == '.')
		rest += 1 + strspn(rest + 1, DIGITS);
	if (at == end || rest != end)
		return false;
	value = roundl(strtold(at, NULL) * (long double)unit_ns);
	*ns = value < 0x1p63L ? (uint64_t)value : UINT64_MAX;
	return true;
}

static int read_line(struct reader *reader, const char *start, const char *end)
{
	const char *count;
	uint64_t ns;

	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	if (start == end)
		return 0;
	for (count = end; count > start && !strchr(BLANKS, count[-1]);)
		count--;
	if (count == start || !parse_count(count, end, reader->saved->unit_ns, &ns)) {
		if (*start == '#')
			return 0;
		return saved_error(reader->saved, reader->line,
				   "'%.*s' is not a count; each line must read "
				   "thread;frame;... COUNT, or the file be a JSON report",
				   (int)MIN(end - count, 40), count);
	}
	/* A comment that happens to end in a number; a thread called "# 1" has frames. */
	if (after_prefix(start, "# ") && !memchr(start, ';', end - start))
		return 0;
	return split_names(reader, start, count - 1) ?: add_line(reader, ns);
}

int read_folded(struct saved *saved)
{
	struct reader reader = { .saved = saved };
	/* Old Macs end lines so. */
	int newline = strchr(saved->text, '\n') ? '\n' : '\r';
	int err = 0;

	for (const char *at = saved->text, *end; !err && at < saved->end; at = end + 1) {
		end = strchrnul(at, newline);
		reader.line++;
		err = read_line(&reader, after_prefix(at, UTF8_BOM) ?: at, end);
	}
	saved->report.command = saved->profile.wall ? "wall" : "offwake";
	saved->report.profile = &saved->profile;
	vec_free(&reader.names);
	vec_free(&reader.user);
	vec_free(&reader.kernel);
	return err;
}
