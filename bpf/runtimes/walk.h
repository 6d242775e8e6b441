/* Leads to the walk of the process's runtime. runtimes/host.h says what the includer supplies. */
#pragma once

#include "runtimes/hotspot/walk.h"
#include "runtimes/python/walk.h"
#include "runtimes/v8/walk.h"

/* For a frame without CFI, whose `frame` and `rule` are set. Returns an enum script_verdict. */
SCRIPT_INLINE int script_look_at_frame(struct walker *walker)
{
	switch (walker->script.layout.kind) {
	case RUNTIME_HOTSPOT:
		return hotspot_look_at_frame(walker);
	case RUNTIME_V8:
		return v8_look_at_frame(walker);
	default:
		return SCRIPT_NOT_OURS;
	}
}

/* After the native frames: adds those that a runtime keeps elsewhere. */
SCRIPT_INLINE void script_walk_heap(struct walker *walker)
{
	if (walker->script.layout.kind == RUNTIME_PYTHON)
		python_walk(walker);
}

SCRIPT_INLINE bool script_may_own(const struct walker *walker)
{
	__u8 kind = walker->rule.kind;

	return walker->script.layout.on_stack && kind != RULE_CFI && kind != RULE_PLAIN &&
	       (walker->frame.image & IMAGE_ANONYMOUS ||
		walker->frame.image == walker->script.layout.image);
}
