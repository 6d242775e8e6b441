#include "out/screen.h"

#include <sys/ioctl.h>

#include "base/util.h"

#define HOME_AND_ERASE "\033[H\033[J"
#define USUAL_LINES 24

unsigned int screen_clear(struct output *output)
{
	const char *term = getenv("TERM");
	struct winsize size = {};

	if (!output->terminal || output->format != FORMAT_TEXT || (term && streq(term, "dumb")))
		return 0;
	log_status(NULL);
	fputs(HOME_AND_ERASE, output->file.stream);
	output->reports = 0; /* so that no gap is left after the last */
	ioctl(outfile_descriptor(&output->file), TIOCGWINSZ, &size);
	return size.ws_row ?: USUAL_LINES;
}
