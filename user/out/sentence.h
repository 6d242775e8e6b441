/* A cause in words. */
#pragma once

#include "model/causes.h"

/* The caller frees each sentence, which is not yet escaped. */
char *cause_sentence(const struct cause *cause);
char *story_sentence(const struct story *story);

/* For the causes of one stall, to follow a time: "computing in parse > scan". */
char *story_clause(const struct story *story);
/* What the thread at the root did, to follow "which". It is the same for all that it held up. */
char *story_root_words(const struct story *story);

/* "lock", "running" or "not yet started". */
const char *standpoint_words(const struct standpoint *point);
