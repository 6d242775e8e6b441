#include "spe/record/collector.h"

#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "spe/common.h"
#include "spe/record/existing.h"
#include "spe/record/system.h"
#include "spe/sources.h"
#include "sys/cgroup.h"

#define MIB (1024.0 * 1024.0)
#define MOST_UNWRITTEN (64 << 20)

static const struct loss_kind unreadable_processes = {
	"unreadable_processes",
	"/proc withheld their mappings, so their code will have no names; record as root",
};

static const struct loss_kind cpu_came_online = {
	"cpu_came_online",
	"a CPU came online, and what has run on it since may be missing; record again",
};

static int open_file(struct spe_recorder *recorder, struct run *run)
{
	struct stat old;
	bool exists = stat(recorder->path, &old) == 0;
	int err = 0;

	/* Opening a FIFO would wait for its reader. */
	if (!exists || !S_ISFIFO(old.st_mode))
		err = run_open_recording(run, recorder->path);
	if (err)
		return err;
	recorder->file = &run->recording;
	recorder->file->keeps_old = true;
	if (!recorder->file->path)
		return log_usage("a recording cannot go to %s; name a regular file with -o",
				 streq(recorder->path, "-") ? "standard output" : recorder->path);
	/* It tells the addresses of the kernel and of other users' processes. */
	if (!exists)
		fchmod(outfile_descriptor(recorder->file), 0600);
	return 0;
}

/* Edge-triggered, as the event of a thread that has ended stays ready for good. */
static int watch_events(const struct spe_session *session, const struct run *run)
{
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };

	vec_each(cpu, &session->cpus)
		vec_each(event, &cpu->events)
			if (event->samples == (cpu->unit != NULL) &&
			    epoll_ctl(run->epoll, EPOLL_CTL_ADD, event->fd, &edge))
				return log_error(-errno, "cannot watch the buffers: %m; raise "
							 "fs.epoll.max_user_watches");
	return 0;
}

static int start(struct collector *self, struct run *run)
{
	struct spe_recorder *recorder = (struct spe_recorder *)self;
	const struct target_options *options = &run->options->target;
	struct spe_targets targets = {
		.pids = &options->pids,
		.tids = &options->tids,
		.command = recorder->everything ? 0 : run->target.child.pid,
		.cgroup = -EBADF,
		.inherit = !options->no_inherit,
	};
	autoclose int cgroup = -EBADF;
	uint64_t cgroup_id;
	int err;

	if (options->command && (recorder->everything || options->cgroup))
		self->subject = "sampled operations, for the run";
	if (run->probing)
		targets.command = getpid();
	if (options->cgroup) {
		targets.cgroup = cgroup = cgroup_open(options->cgroup, &cgroup_id);
		if (cgroup < 0)
			return cgroup;
	}
	cpu_watch_open(&recorder->cpu_watch);
	err = run->probing ? 0 : open_file(recorder, run);
	err = err   ?:
		      spe_session_open(&recorder->session, recorder->plan, &targets,
				       recorder->aux_size);
	return err ?: watch_events(&recorder->session, run);
}

static void write_preamble(struct spe_recorder *recorder)
{
	const struct spe_session *session = &recorder->session;
	const struct spe_plan *plan = recorder->plan;
	struct perf_writer *writer = &recorder->writer;
	/* The first version of this record: older perfs find no samples after the second. */
	const uint64_t info[] = { PERF_AUXTRACE_ARM_SPE, plan->units.at->pmu->type, 0 };
	struct perf_time_conv conv = { .mult = 1 };

	recorder->label = spe_request_label(plan->request);
	writer->out = recorder->file->stream;
	vec_each(unit, &plan->units)
		vec_push(&writer->events,
			 (struct perf_written_event){ &unit->event.attr,
						      &session->unit_ids[unit - plan->units.at],
						      recorder->label, unit->pmu->name });
	vec_push(&writer->events,
		 (struct perf_written_event){ &session->tracker, &session->tracker_ids, "dummy:u",
					      "software" });
	perf_writer_begin(writer);
	vec_each(cpu, &session->cpus)
		if (cpu->ring.aux)
			conv = spe_ring_time_conv(&cpu->ring);
	if (!conv.cap_zero)
		log_warning(
			"the kernel does not relate the hardware's clock to its own, so threads "
			"are known only from context packets; record with CAP_PERFMON");
	perf_write_record(writer, &(struct perf_made_record){ PERF_TOOL_TIME_CONV, .fields = &conv,
							      .size = sizeof(conv) });
	perf_write_record(writer,
			  &(struct perf_made_record){ PERF_TOOL_AUXTRACE_INFO, .fields = info,
						      .size = sizeof(info) });
}

static void write_existing(struct spe_recorder *recorder)
{
	const struct spe_targets *targets = &recorder->session.targets;
	id_list ids = {};

	vec_each(pid, targets->pids)
		vec_push(&ids, *pid);
	vec_each(tid, targets->tids)
		vec_push(&ids, *tid);
	if (targets->cgroup >= 0 || (!ids.len && !targets->command))
		existing_ids(0, &ids);
	if (recorder->plan->filter.modes != SPE_USER)
		existing_write_kernel(&recorder->writer);
	vec_each(id, &ids)
		recorder->unreadable_processes +=
			!existing_write_process(&recorder->writer, (pid_t)*id);
	vec_free(&ids);
}

/* Tracking starts before /proc is read, so that no mapping falls between the two. */
static int begin(struct collector *self, UNUSED struct run *run, UNUSED uint64_t now)
{
	struct spe_recorder *recorder = (struct spe_recorder *)self;
	const struct spe_session *session = &recorder->session;
	const struct cursor attr = { .at = (const uint8_t *)&session->tracker,
				     .left = sizeof(session->tracker) };
	int err = spe_session_enable(session, false);

	if (err)
		return err;
	perf_header_add_event(&recorder->layout, attr, (struct cursor){});
	recorder->drain =
		(struct spe_drain){ .writer = &recorder->writer, .layout = &recorder->layout };
	write_preamble(recorder);
	write_existing(recorder);
	return outfile_flush(recorder->file) ?: spe_session_enable(session, true);
}

static int poll_buffers(struct collector *self, UNUSED struct run *run)
{
	struct spe_recorder *recorder = (struct spe_recorder *)self;
	uint64_t before = recorder->writer.offset;

	/* Behind a slow disk the hardware's buffers fill, and count what they lose. */
	if (outlet_pending(recorder->file->outlet) < MOST_UNWRITTEN)
		spe_session_drain(&recorder->session, &recorder->drain);
	cpu_watch_look(&recorder->cpu_watch, false);
	if (recorder->writer.offset == before)
		return 0;
	perf_write_record(&recorder->writer,
			  &(struct perf_made_record){ .type = PERF_TOOL_FINISHED_ROUND });
	return outfile_flush(recorder->file);
}

/* The file has room for one core's id. If that would misname another's data sources, none. */
static char *shared_cpuid(const struct spe_plan *plan)
{
	autofree char *first = NULL;

	vec_each(unit, &plan->units) {
		vec_each(cpu, &unit->cpus) {
			autofree char *midr = read_first_line(
				"%s/sys/devices/system/cpu/cpu%u/regs/identification/midr_el1",
				spe_system_root(), *cpu);

			first = first ?: midr ? xstrdup(midr) : NULL;
			if (!midr || spe_core_has_source_names(strtoull(midr, NULL, 16)) !=
					     spe_core_has_source_names(strtoull(first, NULL, 16)))
				return NULL;
		}
	}
	return take_ptr(first);
}

static int finish_file(struct spe_recorder *recorder)
{
	const id_list *online = &recorder->plan->online;
	autofree char *cpuid = shared_cpuid(recorder->plan);
	struct utsname name;
	const struct perf_machine machine = {
		.hostname = name.nodename,
		.release = name.release,
		.arch = name.machine,
		.cpuid = cpuid,
		.cpus = online->at[online->len - 1] + 1,
		.cpus_online = online->len,
	};

	spe_system_uname(&name);
	spe_session_finish(&recorder->session, &recorder->drain);
	if (!perf_writer_finish(&recorder->writer, &machine))
		return log_error(-errno,
				 "cannot write %s: %m; free some space, or write elsewhere "
				 "with -o",
				 recorder->path);
	return outfile_flush(recorder->file);
}

static int report_amounts(struct collector *self, UNUSED struct run *run, struct report *report)
{
	struct spe_recorder *recorder = (struct spe_recorder *)self;
	struct table *table = report_add_table(report, "rows", NULL, NULL);
	int err = report->last ? finish_file(recorder) : 0;
	uint64_t total = 0;

	vec_each(cpu, &recorder->session.cpus) {
		json_t *row = cpu->unit ? table_add_row(table) : NULL;

		if (!row)
			continue;
		row_set_number(row, "cpu", cpu->ring.cpu);
		row_set_text(row, "pmu", cpu->unit->pmu->name);
		row_set_number(row, "trace_bytes", (int64_t)cpu->ring.trace_bytes);
		total += cpu->ring.trace_bytes;
		cpu->ring.trace_bytes = 0;
	}
	row_set_text(report->fields, "file", recorder->path);
	report_add_remark(report, xasprintf("Wrote %.2f MiB of trace from %zu CPUs to %s.",
					    (double)total / MIB, json_array_size(table->rows),
					    recorder->path));
	spe_report_flaws(report, &recorder->drain.flaws);
	report_add_loss(report, &unreadable_processes, recorder->unreadable_processes);
	cpu_watch_look(&recorder->cpu_watch, true);
	report_add_loss(report, &cpu_came_online, recorder->cpu_watch.arrivals);
	recorder->cpu_watch.arrivals = 0;
	recorder->drain.flaws = (struct spe_flaws){};
	recorder->unreadable_processes = 0;
	return err;
}

static void status(struct collector *self, char *text, size_t size)
{
	snprintf(text, size, "%.1f MiB",
		 (double)((struct spe_recorder *)self)->writer.offset / MIB);
}

static void stop(struct collector *self)
{
	struct spe_recorder *recorder = (struct spe_recorder *)self;

	spe_session_close(&recorder->session);
	cpu_watch_close(&recorder->cpu_watch);
	perf_writer_free(&recorder->writer);
	perf_header_free(&recorder->layout);
	free(take_ptr(recorder->label));
}

struct collector *spe_recorder_init(struct spe_recorder *recorder)
{
	recorder->collector = (struct collector){
		.subject = "sampled operations",
		.start = start,
		.begin = begin,
		.poll = poll_buffers,
		.report = report_amounts,
		.status = status,
		.stop = stop,
	};
	return &recorder->collector;
}
