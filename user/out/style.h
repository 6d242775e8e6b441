/* How things look to a person. */
#pragma once

#include <stdint.h>

#include "out/output.h"

#define STYLE_PLAIN "\033[0m"
#define STYLE_BOLD "\033[1m"
#define STYLE_DIM "\033[2m"
#define STYLE_SLEEPER "\033[36m"
#define STYLE_WAKER "\033[33m"

static inline const char *style(const struct output *output, const char *code)
{
	return output->colour ? code : "";
}

struct short_text {
	char text[32];
};

/* Three or four digits and a unit: "1.25 s", "310 us". */
struct short_text format_duration(uint64_t ns);

/* The sentence that opens each view of the report's profile. The caller frees it. */
char *profile_summary(const struct report *report);
const char *profile_title(const struct profile *profile);

/* "+1.25 s", and "+25%" or "new". */
struct short_text format_change(uint64_t ns, uint64_t base_ns);
struct short_text format_growth(uint64_t ns, uint64_t base_ns);

/* For formats that carry their losses as notes. The caller frees it. */
char *loss_sentence(const struct loss *loss);

/* A stream that leaves its text in `text` at words_end(), which adds `last` to it. */
FILE *words_begin(char **text, size_t *size);
void words_end(FILE *out, const char *last);
