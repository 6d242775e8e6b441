/* A cause in plain words. */
#pragma once

#include "model/causes.h"

/* Its names are not escaped. The caller frees it. */
char *cause_sentence(const struct cause *cause);
