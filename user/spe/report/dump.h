/* SPE packets, one to a line, as text or JSON. */
#pragma once

#include "out/output.h"
#include "spe/recording.h"

void spe_packets_write(const struct output *output, const struct spe_recording *recording,
		       const struct spe_span *span);
