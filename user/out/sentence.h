/* A cause in words. */
#pragma once

#include "model/causes.h"

/* The caller frees each sentence, which is not yet escaped. */
char *cause_sentence(const struct cause *cause);
char *story_sentence(const struct story *story);

/* "lock", "running" or "not yet started". */
const char *standpoint_words(const struct standpoint *point);
