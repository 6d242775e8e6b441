#include "model/spread.h"

#include "base/alloc.h"

void spread_count(struct spread **to, uint64_t ns, uint64_t count)
{
	if (!count)
		return;
	*to = *to ?: xnew(struct spread);
	(*to)->counts[OCTAVES - 1 - __builtin_clzll(ns | 1)] += count;
}

void spread_add(struct spread **to, const struct spread *more)
{
	for (int octave = 0; more && octave < OCTAVES; octave++)
		spread_count(to, 1ULL << octave, more->counts[octave]);
}
