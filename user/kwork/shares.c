/* How the time of each CPU, and of each thread, divides into its own and that of interrupts. */
#include "base/cleanup.h"
#include "base/util.h"
#include "kwork/tables.h"
#include "out/style.h"

static const struct column cpu_columns[] = {
	{ "cpu", "CPU", COLUMN_COUNT, 0 },
	{ "task_share", "TASKS", COLUMN_SHARE, 6 },
	{ "irq_share", "IRQ", COLUMN_SHARE, 6 },
	{ "softirq_share", "SOFTIRQ", COLUMN_SHARE, 6 },
	{ "idle_share", "IDLE", COLUMN_SHARE, 6 },
	{ "busy_share", "", COLUMN_BAR, 0 },
	{},
};

static const struct column thread_columns[] = {
	{ "pid", "PID", COLUMN_COUNT, 7 },
	{ "tid", "TID", COLUMN_COUNT, 7 },
	{ "share", "%CPU", COLUMN_SHARE, 6 },
	{ "runtime_ns", "RUNTIME", COLUMN_DURATION, 8 },
	{ "irq_ns", "IRQ", COLUMN_DURATION, 8 },
	{ "softirq_ns", "SOFTIRQ", COLUMN_DURATION, 8 },
	{ "taken_share", "TAKEN", COLUMN_SHARE, 6 },
	{ "comm", "COMMAND", COLUMN_TEXT, 0 },
	{},
};

struct cpu_time {
	int64_t cpu;
	uint64_t elapsed_ns, irq_ns, softirq_ns, idle_ns;
};

static void fill_cpu(json_t *row, const struct cpu_time *time)
{
	uint64_t elapsed_ns = time->elapsed_ns;
	uint64_t task_ns =
		elapsed_ns - MIN(elapsed_ns, time->irq_ns + time->softirq_ns + time->idle_ns);

	row_set_number(row, "cpu", time->cpu);
	row_set_number(row, "elapsed_ns", (int64_t)elapsed_ns);
	row_set_number(row, "task_ns", (int64_t)task_ns);
	row_set_number(row, "irq_ns", (int64_t)time->irq_ns);
	row_set_number(row, "softirq_ns", (int64_t)time->softirq_ns);
	row_set_number(row, "idle_ns", (int64_t)time->idle_ns);
	row_set_share(row, "task_share", task_ns, elapsed_ns);
	row_set_share(row, "irq_share", time->irq_ns, elapsed_ns);
	row_set_share(row, "softirq_share", time->softirq_ns, elapsed_ns);
	row_set_share(row, "idle_share", time->idle_ns, elapsed_ns);
	row_set_share(row, "busy_share", task_ns + time->irq_ns + time->softirq_ns, elapsed_ns);
}

static int most_interrupted_first(const void *a, const void *b)
{
	const struct cpu_time *x = a, *y = b;

	return compare(y->irq_ns + y->softirq_ns, x->irq_ns + x->softirq_ns);
}

void kwork_add_cpus(const struct kwork_tables *tables, const struct kwork_totals *totals,
		    struct report *report)
{
	VEC(struct cpu_time) times = {};
	autofree char *title = NULL;
	struct table *table;

	vec_each(cpu, &totals->cpus) {
		struct cpu_time time = {
			.cpu = cpu - totals->cpus.at,
			.elapsed_ns = cpu->last.at_ns - cpu->first.at_ns,
			.irq_ns = cpu->last.irq_ns - cpu->first.irq_ns,
			.softirq_ns = cpu->last.softirq_ns - cpu->first.softirq_ns,
			.idle_ns = cpu->last.idle_ns - cpu->first.idle_ns,
		};

		if (time.elapsed_ns)
			vec_push(&times, time);
	}
	if (tables->max_cpus && times.len > tables->max_cpus) {
		title = xasprintf("The %zu most interrupted of %zu CPUs", tables->max_cpus,
				  times.len);
		vec_sort(&times, most_interrupted_first);
		times.len = tables->max_cpus;
	}
	table = report_add_table(report, "cpus", title, cpu_columns);
	vec_each(time, &times)
		fill_cpu(table_add_row(table), time);
	vec_free(&times);
}

static int compare_threads(const void *a, const void *b, void *context)
{
	const struct kwork_options *options = context;
	const struct kwork_task *x = a, *y = b;
	int result = 0;

	vec_each(order, &options->order) {
		if (*order == ORDER_TID)
			result = result ?: compare(x->tid, y->tid);
		else if (*order == ORDER_NAME)
			result = result ?: strncmp(x->comm, y->comm, COMM_SIZE);
		else if (*order == ORDER_TOTAL)
			break;
	}
	return result ?: compare(y->split.task_ns, x->split.task_ns);
}

static void fill_thread(json_t *row, const struct kwork_task *task, uint64_t duration_ns)
{
	const struct kwork_split *split = &task->split;

	row_set_number(row, "pid", task->pid);
	row_set_number(row, "tid", task->tid);
	row_set_text(row, "comm", task->comm);
	row_set_number(row, "runtime_ns", (int64_t)split->task_ns);
	row_set_number(row, "irq_ns", (int64_t)split->irq_ns);
	row_set_number(row, "softirq_ns", (int64_t)split->softirq_ns);
	row_set_share(row, "share", split->task_ns, duration_ns);
	row_set_share(row, "taken_share", split->irq_ns + split->softirq_ns, split_total(split));
}

static void tell_what_was_taken(const struct kwork_split *all, struct report *report)
{
	uint64_t taken_ns = all->irq_ns + all->softirq_ns;
	json_t *taken = json_object();

	row_set_number(taken, "on_cpu_ns", (int64_t)split_total(all));
	row_set_number(taken, "irq_ns", (int64_t)all->irq_ns);
	row_set_number(taken, "softirq_ns", (int64_t)all->softirq_ns);
	json_object_set_new(report->fields, "targets", taken);
	report_add_remark(report,
			  xasprintf("Interrupts and softirqs took %s of the targets' %s on a CPU "
				    "(%.1f%%).",
				    format_duration(taken_ns).text,
				    format_duration(split_total(all)).text,
				    100 * share_of(taken_ns, split_total(all))));
}

void kwork_add_threads(const struct kwork_tables *tables, const struct kwork_totals *totals,
		       struct report *report)
{
	struct table *table = report_add_table(report, "tasks", NULL, thread_columns);
	VEC(struct kwork_task) tasks = {};
	/* Targets were asked for by name already. */
	const char *pattern = tables->config->targets_only ? NULL : tables->options->name;
	struct kwork_split all = {};

	for (const struct kwork_thread *thread = totals->threads; thread; thread = thread->hh.next)
		if (kwork_name_matches(thread->task.comm, pattern))
			vec_push(&tasks, thread->task);
	if (split_total(&totals->unlisted))
		vec_push(&tasks,
			 (struct kwork_task){ .split = totals->unlisted, .comm = KWORK_OVERFLOW });
	if (tasks.len)
		qsort_r(tasks.at, tasks.len, sizeof(*tasks.at), compare_threads,
			(void *)tables->options);
	for (size_t i = 0; i < tasks.len; i++) {
		split_add(&all, &tasks.at[i].split);
		if (i < (tables->max_threads ?: SIZE_MAX))
			fill_thread(table_add_row(table), &tasks.at[i],
				    report->end_ns - report->start_ns);
	}
	if (json_array_size(table->rows) < tasks.len && tables->options->view != KWORK_TOP)
		report_add_remark(report, xasprintf("%zu more threads are left out; raise --top.",
						    tasks.len - json_array_size(table->rows)));
	if (tables->config->targets_only)
		tell_what_was_taken(&all, report);
	vec_free(&tasks);
}
