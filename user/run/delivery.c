#include "run/delivery.h"

#include <errno.h>
#include <unistd.h>

#include "base/util.h"

#define LOOK_EVERY_NS (20 * NS_PER_MS)

/*
 * Returns whether all was written, which it waits for until the reader stalls. Signals are read
 * meanwhile, as two of a kind that are pending count as one.
 */
static bool offer(const struct outlet *outlet, struct signals *signals)
{
	for (uint64_t ns = 0; outlet && !outlet_wait(outlet, ns); ns = LOOK_EVERY_NS) {
		signals_read(signals);
		if (outlet_is_stalled(outlet))
			return false;
	}
	return true;
}

void delivery_offer_messages(struct signals *signals)
{
	offer(log_outlet(), signals);
}

void delivery_offer_output(struct output *output, struct signals *signals)
{
	offer(output->file.outlet, signals);
}

/* Likewise, but it takes a second signal as well to end the wait. */
static bool insist(const struct outlet *outlet, struct signals *signals)
{
	while (!offer(outlet, signals)) {
		if (signals->count > 1)
			return false;
		outlet_wait(outlet, LOOK_EVERY_NS);
	}
	return true;
}

/* A thread is still in its write, so nothing that it uses may be freed, flushed or closed. */
static _Noreturn void give_up(const struct outfile *file, struct signals *signals)
{
	if (file->path)
		log_error(-EINTR,
			  "gave up on %s, whose file system does not answer, and the report is "
			  "lost; write elsewhere with -o",
			  file->name);
	else
		log_error(-EINTR,
			  "gave up on %s, which is not being read, and the last %zu bytes are "
			  "lost; write to a file with -o",
			  file->name, outlet_pending(file->outlet));
	delivery_offer_messages(signals);
	signals_release(); /* in case the file system hangs this too */
	outfile_unlink(file);
	_exit(STATUS_FAILED);
}

void delivery_await_file(const struct outfile *file, struct signals *signals)
{
	if (offer(file->outlet, signals))
		return;
	/* Behind a pager, a reader that waits is usual, and only a signal says otherwise. */
	while (!signals_read(signals))
		if (outlet_wait(file->outlet, LOOK_EVERY_NS))
			return;
	if (signals->count == 1)
		log_info("Waiting to write %s... Another Ctrl-C gives it up.", file->name);
	if (!insist(file->outlet, signals))
		give_up(file, signals);
}

void delivery_await_messages(struct signals *signals, int status)
{
	/* Once there is room, the log may have to tell of messages that it dropped. */
	do {
		if (!insist(log_outlet(), signals))
			_exit(status);
	} while (log_tell_dropped());
	log_stop_writer();
}
