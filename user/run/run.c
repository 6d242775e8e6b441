#include "run/run.h"

#include <sys/epoll.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"
#include "run/delivery.h"
#include "sys/descriptors.h"

#define TICK_NS (50 * NS_PER_MS)
#define STATUS_EVERY_NS (250 * NS_PER_MS)

struct loop {
	struct run run;
	const char *command;
	struct collector *collector;
	struct signals signals;
	uint64_t began_ns, reported_ns, status_ns;
	uint64_t next_report_ns, stop_ns;
};

int run_watch(struct run *run, int fd)
{
	if (epoll_ctl(run->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }))
		return log_error(-errno, "cannot watch a descriptor: %m; raise "
					 "fs.epoll.max_user_watches");
	return 0;
}

int run_open_recording(struct run *run, const char *path)
{
	int err = outfile_open(&run->recording, path);

	if (err)
		return err;
	err = outfile_start_writer(&run->recording);
	return err ? log_error(err, "cannot start a thread: %m; raise the limit on tasks") : 0;
}

static int open_epoll(struct run *run)
{
	run->epoll = epoll_create1(EPOLL_CLOEXEC);
	return run->epoll < 0 ? log_error(-errno, "cannot poll: %m; raise ulimit -n") : 0;
}

static int prepare(struct loop *loop)
{
	struct run *run = &loop->run;
	const struct run_options *options = run->options;
	sigset_t mask;
	int err;

	err = output_open_queued(&run->output, options->output, options->format);
	err = err ?: open_epoll(run);
	err = err ?: signals_catch(&loop->signals, &mask);
	err = err ?: run_watch(run, loop->signals.fd);
	err = err ?: target_open(&run->target, &options->target, &mask);
	if (err)
		return err;
	descriptors_raise_limit(); /* COMMAND is forked by now, and keeps the caller's */
	return loop->collector->start(loop->collector, run);
}

static void announce(const struct loop *loop)
{
	const struct run_options *options = loop->run.options;
	autofree char *whom = target_describe(&loop->run.target);

	if (options->duration_ns)
		log_info("Tracing %s%s for %g s...", loop->collector->subject, whom,
			 (double)options->duration_ns / NS_PER_S);
	else
		log_info("Tracing %s%s... Ctrl-C ends it.", loop->collector->subject, whom);
}

static int begin(struct loop *loop)
{
	const struct run_options *options = loop->run.options;
	struct collector *collector = loop->collector;
	uint64_t now = now_ns();
	int err = collector->begin ? collector->begin(collector, &loop->run, now) : 0;

	if (err)
		return err;
	loop->began_ns = loop->reported_ns = loop->status_ns = now;
	loop->stop_ns = options->duration_ns ? now + options->duration_ns : UINT64_MAX;
	loop->next_report_ns = options->interval_ns ? now + options->interval_ns : UINT64_MAX;
	announce(loop);
	if (options->target.command) /* which may write to the same place */
		delivery_offer_messages(&loop->signals);
	return target_release(&loop->run.target);
}

static int write_report(struct loop *loop, bool last)
{
	cleanup_with(report_free) struct report report;
	int err;

	report_init(&report, loop->command, loop->reported_ns, now_ns());
	report.provenance = provenance_here(loop->run.target.label);
	report.last = last;
	loop->run.report_due_ns = UINT64_MAX;
	err = loop->collector->report(loop->collector, &loop->run, &report);
	loop->reported_ns = report.end_ns; /* which the collector may have put off */
	if (err || loop->run.keeps_reports)
		return err;
	output_add_losses(&loop->run.output, &report);
	return output_report(&loop->run.output, &report);
}

static int report_if_due(struct loop *loop, uint64_t now)
{
	uint64_t interval = loop->run.options->interval_ns;

	if (now < loop->next_report_ns)
		return now >= loop->run.report_due_ns ? write_report(loop, false) : 0;
	loop->next_report_ns += ((now - loop->next_report_ns) / interval + 1) * interval;
	return output_admits_report(&loop->run.output) ? write_report(loop, false) : 0;
}

static void show_status(struct loop *loop, uint64_t now)
{
	char line[80], detail[56] = "";

	/* COMMAND shares the terminal, and would write into the line. */
	if (now - loop->status_ns < STATUS_EVERY_NS || loop->run.options->target.command)
		return;
	loop->status_ns = now;
	if (loop->collector->status)
		loop->collector->status(loop->collector, detail, sizeof(detail));
	snprintf(line, sizeof(line), "%.1f s%s%s", (double)(now - loop->began_ns) / NS_PER_S,
		 *detail ? ", " : "", detail);
	log_status(line);
}

static void wait_for_work(const struct loop *loop)
{
	uint64_t report_ns = MIN(loop->next_report_ns, loop->run.report_due_ns);
	uint64_t now = now_ns(), until = MIN(report_ns, loop->stop_ns);
	bool idle = until > now && !loop->run.busy;
	uint64_t ns = idle ? MIN(until - now, loop->run.tick_ns ?: TICK_NS) : 0;
	struct epoll_event event;

	epoll_wait(loop->run.epoll, &event, 1, (int)((ns + NS_PER_MS - 1) / NS_PER_MS));
}

static int trace(struct loop *loop)
{
	struct collector *collector = loop->collector;

	for (;;) {
		uint64_t now;
		int err;

		wait_for_work(loop);
		now = now_ns();
		loop->run.output.unix_offset_ns = clock_unix_offset_ns();
		if (signals_read(&loop->signals) || now >= loop->stop_ns ||
		    target_has_ended(&loop->run.target))
			return write_report(loop, true);
		err = report_if_due(loop, now);
		if (!err && collector->poll)
			err = collector->poll(collector, &loop->run);
		err = err ?: outfile_flush(&loop->run.output.file);
		if (err)
			return err;
		show_status(loop, now);
	}
}

/* A COMMAND that we, or the Ctrl-C meant for us, ended has not failed. */
static int status_of_command(const struct loop *loop)
{
	const struct child *child = &loop->run.target.child;

	return loop->signals.count || child->pid ? 0 : child->status;
}

static void stop_collector(struct collector *collector)
{
	log_status(NULL);
	if (collector->stop)
		collector->stop(collector);
}

/* The probes go before any wait for a reader, and COMMAND as soon as the reader stalls. */
static int finish(struct loop *loop, int result)
{
	struct run *run = &loop->run;
	int command_status = status_of_command(loop);

	outfile_seal(&run->output.file);
	stop_collector(loop->collector);
	outfile_seal(&run->recording);
	delivery_offer_output(&run->output, &loop->signals);
	target_close(&run->target);
	delivery_await_file(&run->recording, &loop->signals);
	if (!result && run->recording.stream)
		result = outfile_commit(&run->recording);
	outfile_close(&run->recording);
	delivery_await_file(&run->output.file, &loop->signals);
	result = result ?: output_finish(&run->output, run->options->strict);
	if (result >= 0 && command_status)
		result = command_status;
	output_close(&run->output);
	delivery_await_messages(&loop->signals, result < 0 ? (int)exit_status_of(result) : result);
	return result;
}

int run_collector(const char *command, const struct run_options *options,
		  struct collector *collector)
{
	struct loop loop = {
		.run = { .options = options, .report_due_ns = UINT64_MAX, .epoll = -EBADF },
		.command = command,
		.collector = collector,
		.signals.fd = -EBADF,
	};
	int result = prepare(&loop);

	result = result ?: begin(&loop);
	result = result ?: trace(&loop);
	result = finish(&loop, result);
	close_at(&loop.run.epoll);
	close_at(&loop.signals.fd);
	return result;
}

int run_probe(const struct run_options *options, struct collector *collector)
{
	struct run run = { .options = options, .probing = true };
	int err = open_epoll(&run);

	target_open_empty(&run.target, &options->target);
	err = err ?: collector->start(collector, &run);
	stop_collector(collector);
	target_close(&run.target);
	close_at(&run.epoll);
	return err;
}
