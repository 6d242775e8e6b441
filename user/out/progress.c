#include "out/progress.h"

#include <stdio.h>

#include "base/log.h"
#include "base/util.h"

#define LONG_FILE (16 << 20)
#define WIDTH 40

void progress_show(struct progress *progress, uint64_t done, uint64_t total)
{
	unsigned int percent = total < LONG_FILE ? 0 : MIN(done, total) * 100 / total;
	char bar[WIDTH + 1] = "", line[80];

	if (percent == progress->percent)
		return;
	progress->percent = percent;
	memset(bar, '#', percent * WIDTH / 100);
	snprintf(line, sizeof(line), "[%-*s] %3u%% of %.0f MB", WIDTH, bar, percent,
		 (double)total / 1e6);
	log_status(line);
}
