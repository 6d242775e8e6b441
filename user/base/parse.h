/* Values typed on the command line. On bad input each says what `option` takes: -EUSAGE. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

typedef VEC(uint32_t) id_list;

/* Decimal, or hexadecimal after 0x. */
int parse_number(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *value);

/* A positive number of seconds, with fractions; or with units, as in 500ms, 5m or 1h30m. */
int parse_seconds(const char *option, const char *text, uint64_t *ns);

/* A number of bytes, with fractions and a unit as in 500M or 1.5GiB. KB is 1,000, K and KiB 1,024.
 */
int parse_bytes(const char *option, const char *text, uint64_t least_mib, uint64_t *bytes);

/* Appends the ids in "12,34". */
int parse_ids(const char *option, const char *text, id_list *ids);

/* The index of `text` in `choices`, which ends with NULL. Letter case does not matter. */
int parse_choice(const char *option, const char *text, const char *const *choices);
