/* What the agent's page needs to move through a history. out/page/navigator.js describes it. */
#pragma once

#include "agent/history/question.h"

/* The caller frees it. */
json_t *history_navigator(struct dictionary *dictionary, const struct question *question,
			  struct time_span range);
