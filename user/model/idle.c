#include "model/idle.h"

#include "base/util.h"

/* So many threads must wait in one place at a time, on average, to pass for a pool. */
#define POOL_WAITERS 1.5
#define THROUGHOUT 0.9

static bool could_be_for_work(enum wait_kind kind)
{
	return kind == WAIT_CONDITION || kind == WAIT_POLL || kind == WAIT_PIPE ||
	       kind == WAIT_SIGNAL || kind == WAIT_TERMINAL;
}

static bool is_held_up(const struct finding *finding)
{
	for (size_t i = 0; i < finding->hop_count; i++)
		if (finding->hops[i].doing == DOING_WAITING && holds_up(finding->hops[i].kind))
			return true;
	return streq(finding->name, CAUSE_CPU_LIMIT);
}

/*
 * Whoever hands a pool its work ends up waiting for that to come in. Behind a server, somebody has
 * their hands full, if only by sleeping on a condition, as Java does.
 */
static bool is_served(const struct finding *finding)
{
	const struct finding_party *last;

	if (!finding->hop_count || finding->behind < 0.5)
		return false;
	last = &finding->hops[finding->hop_count - 1];
	if (last->doing != DOING_WAITING)
		return true;
	if (could_be_for_work(last->kind) ||
	    (last->kind == WAIT_IDLE && last->user && last->user->depth))
		return finding->kind == WAKER_TIMER && finding->sleeper.kind == WAIT_CONDITION;
	return last->kind != WAIT_NETWORK || wait_aim_at(last->user, last->kernel) != AIM_ACCEPT;
}

void place_facts_add(struct place_facts *facts, const struct finding *finding)
{
	uint64_t ns = finding->times.ns + finding->times.ongoing_ns;
	bool by_itself = finding->kind == WAKER_NONE || finding->kind == WAKER_TIMER;

	if (streq(finding->name, CAUSE_BEYOND) || streq(finding->name, CAUSE_LOST) ||
	    streq(finding->name, CAUSE_NOT_SAMPLED))
		by_itself = false;
	facts->ns += ns;
	facts->woken_by_others_ns += finding->hop_count || !by_itself ? ns : 0;
	facts->held_up_ns += is_held_up(finding) ? ns : 0;
	facts->served_ns += is_served(finding) ? ns : 0;
	facts->threads = MAX(facts->threads, finding->threads);
	facts->aim = MAX(facts->aim, finding->aim);
	facts->on_one_object |= finding->on_one_object;
}

static bool is_on_socket(const struct standpoint *place, enum socket_side side)
{
	return place->object && place->object->side == side;
}

/*
 * Taken for idle are: joining a thread, whose own waits are ranked; many threads in one place,
 * unless they queue at a server or what they wait for is held up; and a place to which next to
 * nothing came. Whoever made a connection waits on it for an answer, and whoever accepted it may be
 * waiting for a request.
 */
bool place_is_idle(const struct standpoint *place, const struct place_facts *facts,
		   uint64_t duration_ns)
{
	double waiters =
		MIN((double)facts->ns / (double)MAX(duration_ns, 1), (double)facts->threads);

	if (place->kind == WAIT_IDLE || is_joining(place->user))
		return true;
	if (is_on_socket(place, SIDE_CLIENT) || facts->aim == AIM_OUTPUT ||
	    facts->held_up_ns > facts->ns / 2)
		return false;
	if (place->kind == WAIT_SLEEP)
		return waiters >= POOL_WAITERS;
	if (facts->aim != AIM_ACCEPT &&
	    !(place->kind == WAIT_NETWORK && is_on_socket(place, SIDE_SERVER)) &&
	    (!could_be_for_work(place->kind) ||
	     (!facts->on_one_object && facts->served_ns > facts->ns / 2)))
		return false;
	return waiters >= POOL_WAITERS ||
	       (double)facts->woken_by_others_ns < (double)facts->ns * (1 - THROUGHOUT);
}

/*
 * A thread that is joined has its own waits ranked. And behind a process that waits for work to
 * come in, the reader of its pipe and its parent are waiting for that work too.
 */
bool hang_is_idle(const struct cause_key *key, enum wait_aim aim)
{
	const struct standpoint *last = last_standpoint(key);

	if (is_joining(key->sleeper.user))
		return true;
	for (size_t i = 0; i < key->hop_count; i++)
		if (holds_up(key->hops[i].kind))
			return false;
	return key->hop_count && key->sleeper.kind != WAIT_LOCK && aim != AIM_OUTPUT &&
	       last->doing == DOING_WAITING && last->kind == WAIT_POLL;
}

/* Samples show neither who ends a wait nor how long it lasts, so only the reason can tell. */
bool parked_is_idle(const struct standpoint *place)
{
	return !holds_up(place->kind) && stack_waits_for(place->user) != WAITS_FOR_CHANNEL_ROOM;
}

static bool is_in_epoll(const struct stack *kernel)
{
	for (size_t i = 0; i < kernel->depth; i++)
		if (strstr(kernel->frames[i]->name, "epoll"))
			return true;
	return false;
}

bool wait_looks_idle(const struct wait_identity *who)
{
	enum socket_side side = who->object ? who->object->side : SIDE_UNKNOWN;
	enum wait_aim aim = wait_aim_at(who->sleeper.user, who->sleeper.kernel);
	enum wait_kind kind = wait_kind_of(who);

	if (who->summed_kind)
		return who->summed_idle;
	if (who->sampled)
		return parked_is_idle(
			&(struct standpoint){ .user = who->sleeper.user, .kind = kind });
	if (aim == AIM_OUTPUT || (side == SIDE_CLIENT && !is_in_epoll(who->sleeper.kernel)))
		return false;
	if (kind == WAIT_NETWORK)
		return aim == AIM_ACCEPT || side == SIDE_SERVER || side == SIDE_LISTENER;
	if (kind == WAIT_OTHER)
		return who->state[0] != 'D';
	return could_be_for_work(kind) || kind == WAIT_SLEEP || kind == WAIT_CHILD ||
	       kind == WAIT_IDLE;
}
