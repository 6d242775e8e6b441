#include "out/navigator.h"

#include "base/cleanup.h"
#include "out/markup.h"

EMBED(navigator_css, "navigator.css");
EMBED(navigator_words_js, "words.js");
EMBED(axis_js, "axis.js");
EMBED(navigator_js, "navigator.js");

void navigator_write(FILE *out, const struct report *report)
{
	autofree char *facts =
		report->navigator ? json_dumps(report->navigator, JSON_COMPACT) : NULL;

	if (!facts)
		return;
	fprintf(out,
		"<section id=\"navigator\"><style>\n%s</style>\n<div class=\"above\"></div>\n"
		"<svg role=\"img\" aria-label=\"Waiting over time\"></svg><ul></ul>\n"
		"<div class=\"below\"></div></section>\n"
		"<script id=\"range\" type=\"application/json\">",
		navigator_css);
	/* Only its strings can have a '<', which could end the <script>. */
	for (const char *at = facts; *at; at++) {
		if (*at == '<')
			fputs("\\u003c", out);
		else
			fputc(*at, out);
	}
	/* The block keeps its names apart from those of the page's own script. */
	fprintf(out, "</script>\n<script>\n\"use strict\";\n{\n%s\n%s\n%s}\n</script>\n",
		navigator_words_js, axis_js, navigator_js);
}
