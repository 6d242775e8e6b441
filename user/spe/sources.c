#include "spe/sources.h"

#include "base/alloc.h"

#define PRESENT (1U << 16)
#define NAMED (1U << 17)
#define MIDR_MODEL 0xff00fff0U /* the implementer and the part */

static const char *const names[] = {
	[0] = "L1D",	       [8] = "L2",
	[9] = "peer core",     [10] = "local cluster",
	[11] = "system cache", [12] = "peer cluster",
	[13] = "other socket", [14] = "DRAM",
};

bool spe_core_has_source_names(uint64_t midr)
{
	static const uint32_t models[] = {
		0x4100d0c0, 0x4100d490, 0x4100d400, 0x4100d4f0, 0x4100d840, /* N1, N2, V1 to V3 */
		0x4100d4b0, 0x4100d4d0, 0x4100d810, 0x4100d890, 0x4100d870, /* A78C to A725 */
		0x4100d440, 0x4100d4c0, 0x4100d4e0, 0x4100d820, 0x4100d850, /* X1 to X925 */
		0x4e000100, /* NVIDIA Olympus */
	};

	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if ((midr & MIDR_MODEL) == models[i])
			return true;
	return false;
}

uint32_t spe_source_of(const struct spe_record *record, bool has_names)
{
	bool named = has_names && record->types & SPE_LOAD && record->source < ARRAY_SIZE(names) &&
		     names[record->source];

	if (!(record->fields & SPE_HAS_SOURCE))
		return 0;
	return record->source | PRESENT | (named ? NAMED : 0);
}

char *spe_source_name(uint32_t source)
{
	uint16_t value = source;

	return source & NAMED ? xstrdup(names[value]) : xasprintf("%u", value);
}
