/* Where a load's data came from. The numbers mean what each kind of core makes them mean. */
#pragma once

#include "spe/decoder.h"

/* A source as one number: 0 for none, and otherwise equal only where the names are. */
uint32_t spe_source_of(const struct spe_record *record, bool has_names);
/* "peer cluster", or the bare number. The caller frees it. */
char *spe_source_name(uint32_t source);

bool spe_core_has_source_names(uint64_t midr);
