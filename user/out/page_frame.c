#include "out/page_frame.h"

#include "base/cleanup.h"
#include "out/markup.h"
#include "out/navigator.h"
#include "out/style.h"

EMBED(shared_css, "page.css");
EMBED(causes_css, "causes.css");

void page_begin(FILE *out, const struct report *report, const char *title, const char *css,
		char *const *opening, size_t count)
{
	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" "
		"content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:%s\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>%s - bpfprof</title>\n"
		"<style>\n%s%s%s</style>\n</head>\n<body>\n<header><h1>%s</h1>\n"
		"<a id=\"verdict\" href=\"#notes\"%s</a>\n<div id=\"summary\">\n",
		report->navigator ? "; script-src 'unsafe-inline'" : "", title, shared_css,
		causes_css, css, title,
		report->losses.len ? " class=\"lossy\">Something was lost" : ">Nothing was lost");
	for (size_t i = 0; i < count; i++)
		markup_element(out, "div", "", opening[i]);
	fputs("</div></header>\n<main>\n", out);
	navigator_write(out, report);
}

void page_end(FILE *out, const struct report *report)
{
	if (report->losses.len || report->remarks.len) {
		fputs("<section id=\"notes\"><h2>Losses and remarks</h2>\n", out);
		vec_each(loss, &report->losses) {
			autofree char *sentence = loss_sentence(loss);

			markup_element(out, "p", "class=\"loss\"", sentence);
		}
		vec_each(remark, &report->remarks)
			markup_element(out, "p", "", *remark);
		fputs("</section>\n", out);
	}
	fputs("</main>\n<footer>bpfprof " BPFPROF_VERSION "</footer>\n</body>\n</html>\n", out);
}
