/* Who is whose child, as /proc tells it. A process that has gone is related to none. */
#pragma once

#include <stdbool.h>

#include "base/parse.h"

bool descends_from(uint32_t pid, uint32_t ancestor);
/* Whether it is in the cgroup with that id, or in one below. */
bool is_in_cgroup(uint32_t pid, uint64_t cgroup_id);

void list_descendants(uint32_t pid, id_list *pids);
void list_threads(uint32_t pid, id_list *tids);
