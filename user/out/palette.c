#include "out/palette.h"

#include <math.h>

#include "base/util.h"

#define INK 0x16202c
#define WHITE 0xffffff
#define BORDER 0xdfe3e9
#define SCRIPT 0xd3b3f2

/* Blue and orange stay apart for the colour-blind. Kernel frames are the paler ones. */
static const struct {
	uint32_t heading, user, kernel;
} sides[FLAME_SIDES] = {
	[THREAD_RUNNING] = { 0x1d7a55, 0x7fd0a8, 0xc2ead6 },
	[THREAD_RUNNABLE] = { 0xb4560f, 0xf8b36b, 0xfcdcb8 },
	[THREAD_BLOCKED] = { 0x2563b0, 0x8dbcf0, 0xc9dff8 },
	[SIDE_SLEEPER] = { 0x2563b0, 0x8dbcf0, 0xc9dff8 },
	[SIDE_WAKER] = { 0xb4560f, 0xf8b36b, 0xfcdcb8 },
	[SIDE_ROOT] = { 0x475467, BORDER, BORDER },
};

struct paint paint_of(enum flame_side side, enum step_kind kind)
{
	switch (kind) {
	case STEP_USER:
		return (struct paint){ sides[side].user, INK };
	case STEP_SCRIPT:
		return (struct paint){ SCRIPT, INK };
	case STEP_KERNEL:
		return (struct paint){ sides[side].kernel, INK };
	case STEP_BORDER:
		return (struct paint){ BORDER, sides[SIDE_ROOT].heading };
	default:
		return (struct paint){ sides[side].heading, WHITE };
	}
}

struct paint paint_of_change(uint64_t ns, uint64_t base_ns)
{
	uint32_t to = ns > base_ns ? COLOUR_GREW : COLOUR_SHRANK, fill = 0;
	double change = (double)(MAX(ns, base_ns) - MIN(ns, base_ns));
	double depth = 0.8 * sqrt(change / (double)MAX(MAX(ns, base_ns), 1));

	for (int shift = 0; shift < 24; shift += 8)
		fill |= (uint32_t)((COLOUR_SAME >> shift & 0xff) * (1 - depth) +
				   (to >> shift & 0xff) * depth)
			<< shift;
	return (struct paint){ fill, INK };
}

static bool has_scripts(const struct profile *profile)
{
	for (const struct wait_row *row = profile->rows; row; row = row->hh.next)
		if (stack_has_scripts(row->who.sleeper.user) ||
		    stack_has_scripts(row->who.waker.user))
			return true;
	return false;
}

void legend_of(const struct profile *profile, struct legend_entry legend[MAX_LEGEND])
{
	const struct wait_row *woken = profile->rows;

	while (woken && !has_waker(&woken->who))
		woken = woken->hh.next;
	if (profile->base) {
		*legend++ = (struct legend_entry){ "grew", paint_of_change(1, 0).fill };
		*legend++ = (struct legend_entry){ "the same", COLOUR_SAME };
		*legend++ = (struct legend_entry){ "shrank", paint_of_change(0, 1).fill };
	} else if (profile->wall) {
		for (enum thread_state state = 0; state < THREAD_STATES; state++)
			*legend++ = (struct legend_entry){ thread_state_name(state),
							   sides[state].user };
	} else {
		*legend++ = (struct legend_entry){ "sleeper", sides[SIDE_SLEEPER].user };
		*legend++ = (struct legend_entry){ "in the kernel", sides[SIDE_SLEEPER].kernel };
		if (woken) {
			*legend++ = (struct legend_entry){ "waker", sides[SIDE_WAKER].user };
			*legend++ =
				(struct legend_entry){ "in the kernel", sides[SIDE_WAKER].kernel };
		}
	}
	if (!profile->base && has_scripts(profile))
		*legend++ = (struct legend_entry){ "script", SCRIPT };
	*legend = (struct legend_entry){};
}
