/* Hung threads and deadlocks in words. The caller frees each result, which is untrusted text. */
#pragma once

#include "model/causes.h"
#include "out/style.h"

/* As format_duration(), but "2 h 5 min" from two minutes on. */
struct short_text format_long_wait(uint64_t ns);

/* For a cause that is `hung`. */
char *hang_sentence(const struct cause *cause);
/* The same from "waiting" on, without its length. */
char *hang_clause(const struct cause *cause);
/* "Deadlock of 2 threads, for 3.10 s." */
char *deadlock_heading(const struct deadlock *deadlock);
char *deadlock_sentence(const struct deadlock *deadlock, size_t member);
