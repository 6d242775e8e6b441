#include "waits/stalls/homes.h"

#include "base/util.h"
#include "model/site.h"

#define FAR_MORE_OFTEN 100
#define CLEAR_LEAD 2
#define NEAR_THE_LEAF 8

static bool has_frame_with(const struct stack *stack, size_t depth, const char *part)
{
	for (size_t i = 0; i < MIN(depth, stack->depth); i++)
		if (strstr(stack->frames[i]->name, part))
			return true;
	return false;
}

/* Go's threads wait for work in several places, and run any number of goroutines in between. */
static bool is_go_scheduler(const struct site *site)
{
	return site->user->depth && after_prefix(site->user->frames[0]->name, "runtime.") &&
	       (site->kind == WAIT_CONDITION || site->kind == WAIT_SLEEP ||
		has_frame_with(site->user, NEAR_THE_LEAF, "runtime.netpoll"));
}

/* What the stacks alone say. Without script frames, Python's queues look like its locks. */
static enum nature nature_of_site(const struct site *site)
{
	if (site->aim == AIM_OUTPUT)
		return NATURE_NO_HOME;
	if (site->kind == WAIT_IDLE || is_go_scheduler(site))
		return NATURE_IDLE;
	if (site->aim == AIM_ACCEPT || site->kind == WAIT_SIGNAL || site->kind == WAIT_TERMINAL)
		return NATURE_HOME;
	switch (site->kind) {
	case WAIT_CONDITION:
		return has_frame_with(site->user, NEAR_THE_LEAF, "barrier") ? NATURE_REST :
									      NATURE_UNSURE;
	case WAIT_POLL:
	case WAIT_PIPE:
	case WAIT_NETWORK:
		return NATURE_UNSURE;
	case WAIT_SLEEP:
	case WAIT_CHILD:
	case WAIT_OTHER:
		return NATURE_REST;
	case WAIT_LOCK:
		return !stack_waits_for(site->user) && has_frame_with(site->user, NEAR_THE_LEAF,
								      "PyThread_acquire_lock") ?
			       NATURE_UNSURE :
			       NATURE_NO_HOME;
	default:
		return NATURE_NO_HOME;
	}
}

static struct habits *habits_of(struct site *site)
{
	struct habits *habits = &site->habits;

	if (habits->nature)
		return habits;
	habits->nature = nature_of_site(site);
	habits->in_epoll = has_frame_with(site->kernel, SIZE_MAX, "epoll");
	habits->depth = own_depth(site->user);
	return habits;
}

/* Whoever made a connection waits on it for an answer, unless in a loop that serves others too. */
static bool may_be_home(const struct visit *visit)
{
	const struct site *site = visit->event->site;
	struct habits *habits = habits_of(site->plain);
	enum socket_side side = site->object ? site->object->side : SIDE_UNKNOWN;

	if (habits->nature == NATURE_NO_HOME || visit->event->for_output ||
	    (site->kind == WAIT_OTHER && !visit->interruptible))
		return false;
	if (habits->nature == NATURE_UNSURE && (side == SIDE_SERVER || side == SIDE_LISTENER))
		habits->nature = NATURE_HOME;
	return side != SIDE_CLIENT || habits->in_epoll || habits->nature != NATURE_UNSURE;
}

/*
 * Waits on one futex are one haunt, whatever their stacks, as a queue may have several calls that
 * wait and a JIT compiler changes the frames. A condition has two futexes side by side.
 */
static struct haunt *haunt_at(struct haunts *haunts, struct site *site, uint32_t spot,
			      uint64_t futex)
{
	struct haunt *oldest = haunts->at, *found = NULL;

	for (struct haunt *haunt = haunts->at; haunt < haunts->at + MOST_HAUNTS; haunt++) {
		/* The loop that had no stack has now slept. */
		if (spot && haunt->spot == spot && !haunt->site->user->depth)
			haunt->site = site;
		if (haunt->site == site || (!found && futex && haunt->futex / 8 == futex / 8 &&
					    haunt->site->kind == site->kind))
			found = haunt;
		if (haunt->seen_at < oldest->seen_at)
			oldest = haunt;
	}
	if (!found)
		*(found = oldest) = (struct haunt){ .site = site };
	found->spot = spot;
	found->futex = futex;
	return found;
}

static struct haunt *haunt_of(struct haunts *haunts, const struct visit *visit)
{
	const struct wait_event *event = visit->event;

	if (!event->site || !may_be_home(visit))
		return NULL;
	return haunt_at(haunts, event->site->plain, visit->spot,
			event->site->on_futex ? event->object : 0);
}

static int vote_by_visits(uint64_t ours, uint64_t theirs)
{
	if (theirs > ours)
		return -vote_by_visits(theirs, ours);
	return ours >= FAR_MORE_OFTEN * MAX(theirs, 1) ? 2 : ours >= 2 * theirs && ours;
}

/* It takes a clear lead, since a thread with two homes would have a stall in each wait at one. */
static bool outranks(const struct site *rival, const struct site *site)
{
	const struct habits *a = &rival->habits, *b = &site->habits;
	int by_depth = compare(b->depth, a->depth), by_time = compare(a->ns, b->ns);
	int by_visits = vote_by_visits(a->visits, b->visits);
	bool sure = a->nature == NATURE_HOME || a->in_epoll;

	/* A place that no thread has come back to may have been only a step in starting up. */
	if (a->nature == NATURE_IDLE || !home_is_established(rival))
		return false;
	/* Most that join a thread have only the end of the program left to wait for. */
	if (!sure && is_joining(site->user))
		return false;
	/* A pool's queue lies further out than the connection that it hands a thread. */
	if (by_depth < 0 && b->nature == NATURE_UNSURE && b->shared)
		return false;
	if (sure)
		return 1 + by_depth + MAX(by_time, 0) + MAX(by_visits, 0) +
			       (b->nature == NATURE_REST) >=
		       CLEAR_LEAD;
	return by_depth + by_time + by_visits + compare(a->nature, b->nature) >= CLEAR_LEAD;
}

/* `waited_ns` is the wait in question, which ends at `now` and is not yet part of the habits. */
static bool is_home(const struct haunts *haunts, const struct site *site, uint64_t waited_ns,
		    uint64_t now)
{
	const struct habits *habits = &site->habits;

	if (habits->nature >= NATURE_HOME)
		return true;
	for (const struct haunt *other = haunts->at; other < haunts->at + MOST_HAUNTS; other++)
		if (other->site && other->site != site && outranks(other->site, site))
			return false;
	if (habits->nature == NATURE_UNSURE && (habits->brief || site->kind == WAIT_POLL))
		return true;
	return 2 * (haunts->rested_ns + waited_ns) >= now - MIN(haunts->since, now);
}

static uint64_t length_of(const struct haunts *haunts, const struct wait_event *event)
{
	return event->woken - MIN(MAX(event->began, haunts->since), event->woken);
}

struct site *haunts_judge(struct haunts *haunts, const struct visit *visit)
{
	const struct wait_event *event = visit->event;
	struct haunt *haunt = haunt_of(haunts, visit);

	if (!haunt)
		return NULL;
	haunt->seen_at = event->ran;
	return is_home(haunts, haunt->site, length_of(haunts, event), event->woken) ? haunt->site :
										      NULL;
}

void haunts_learn(struct haunts *haunts, const struct visit *visit, bool at_home, uint64_t min_ns)
{
	const struct wait_event *event = visit->event;
	uint64_t ns = length_of(haunts, event);
	struct habits *habits;
	struct haunt *haunt = haunt_of(haunts, visit);

	if (!haunt)
		return;
	habits = &haunt->site->habits;
	habits->visits++;
	/* Else a place would become a home by the very stalls that it has. */
	habits->ns += at_home ? ns : 0;
	habits->brief |= ns < min_ns;
	habits->returned_to |= haunt->visited;
	habits->gets_work |= !event->root || event->root->kind != WAKER_TIMER;
	habits->shared |= habits->tid && habits->tid != event->thread->tid;
	habits->tid = event->thread->tid;
	haunt->visited = true;
	haunts->rested_ns += ns;
}

static bool has_loop(const struct haunts *haunts)
{
	for (const struct haunt *haunt = haunts->at; haunt < haunts->at + MOST_HAUNTS; haunt++)
		if (haunt->site && home_takes_work(haunt->site) && home_is_established(haunt->site))
			return true;
	return false;
}

struct site *haunts_pass(struct haunts *haunts, uint32_t spot, struct site *loop, uint64_t time)
{
	struct haunt *haunt = haunts->at;

	while (haunt < haunts->at + MOST_HAUNTS && !(haunt->site && haunt->spot == spot))
		haunt++;
	if (haunt == haunts->at + MOST_HAUNTS) {
		if (!loop || has_loop(haunts))
			return NULL;
		habits_of(loop)->nature = NATURE_HOME;
		haunt = haunt_at(haunts, loop, spot, 0);
	}
	haunt->seen_at = time;
	haunt->site->habits.visits++;
	haunt->site->habits.brief = haunt->site->habits.returned_to = true;
	return is_home(haunts, haunt->site, 0, time) ? haunt->site : NULL;
}

void haunts_mark(const struct haunts *haunts)
{
	for (size_t i = 0; i < MOST_HAUNTS; i++)
		site_mark(haunts->at[i].site);
}

bool home_takes_work(const struct site *home)
{
	const struct habits *habits = &home->habits;

	return habits->nature == NATURE_HOME ||
	       (habits->nature == NATURE_UNSURE && (habits->gets_work || habits->in_epoll));
}

bool home_is_established(const struct site *home)
{
	return home->habits.nature == NATURE_HOME || home->habits.in_epoll ||
	       home->habits.returned_to;
}

bool home_is_doubtful(const struct site *home)
{
	return home->habits.nature == NATURE_UNSURE && !home->habits.shared &&
	       !home->habits.in_epoll;
}

const char *home_words(const struct site *home)
{
	if (home->aim == AIM_ACCEPT)
		return "accept";
	switch (home->kind) {
	case WAIT_POLL:
		return "its event loop";
	case WAIT_NETWORK:
		return "its connection";
	case WAIT_SIGNAL:
		return "its wait for signals";
	case WAIT_TERMINAL:
		return "its terminal";
	default:
		return "its queue";
	}
}
