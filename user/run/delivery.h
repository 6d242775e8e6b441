/*
 * Getting a run's output and messages to their readers. Threads write both, so only the end of a
 * run waits for a reader, and a second signal ends that wait if the reader has stalled.
 */
#pragma once

#include "out/output.h"
#include "run/signals.h"

/* Waits for the messages, or the output, but only while the reader keeps reading. */
void delivery_offer_messages(struct signals *signals);
void delivery_offer_output(struct output *output, struct signals *signals);
/* Waits until a file is written. If it gives up, it says what is lost and exits. */
void delivery_await_file(const struct outfile *file, struct signals *signals);
/* Likewise for the messages, and ends their thread. If it gives up, it exits with `status`. */
void delivery_await_messages(struct signals *signals, int status);
