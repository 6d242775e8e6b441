#include "pmu/stat/accounts.h"

#include "abi/target.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "counters.skel.h"
#include "loader/features.h"
#include "loader/iterator.h"
#include "loader/kernel.h"
#include "loader/maps.h"
#include "perf/event/name.h"
#include "sys/cgroup.h"

#define DEFAULT_THREADS 32768
#define DEFAULT_CGROUPS 4096
#define CGROUPS_PER_CPU 512
#define MOST_FOR_CPUS 131072
#define SETTLE_TRIES 20000 /* two seconds at the least, for what takes microseconds */

static const struct loss_kind losses[] = {
	[LOSS_ACCOUNTS_FULL] = { "accounts_full",
				 "time slices of further threads or cgroups are in no row; raise "
				 "--max-accounts, or use --interval" },
	[LOSS_CGROUP_UNNAMED] = { "cgroup_unnamed",
				  "some cgroups show as numbers, and are missing "
				  "from their parents' rows; raise --max-accounts" },
	[LOSS_SWITCH_UNSEEN] = { "switch_missed",
				 "the kernel did not run the probe for some switches, so the "
				 "counts around them were divided by CPU time; nothing to do "
				 "unless they are many" },
};

static const struct loss_kind account_unreadable = {
	"account_unreadable",
	"the kernel would not hand over the counts of some threads or cgroups, so they are in no "
	"row; raise the memory limit, and count again",
};

static size_t account_size(size_t events)
{
	return offsetof(struct account, readings) + events * sizeof(struct reading);
}

static void size_maps(struct counters_bpf *skel, const struct stat_options *options)
{
	uint64_t cpus = possible_cpus(), accounts = 2 * cpus, cgroups = 1;

	if (options->kind == ACCOUNT_PER_THREAD)
		accounts = options->max_accounts ?: DEFAULT_THREADS;
	if (options->kind == ACCOUNT_PER_CGROUP) {
		accounts =
			options->max_accounts ?:
				DEFAULT_CGROUPS + room_for_cpus(CGROUPS_PER_CPU, 0, MOST_FOR_CPUS);
		cgroups = MAX(options->max_accounts, DEFAULT_CGROUPS);
	}
	bpf_map__set_max_entries(skel->maps.events, options->events.len * cpus);
	bpf_map__set_max_entries(skel->maps.cgroups, cgroups);
	bpf_map__set_max_entries(skel->maps.accounts, accounts);
	bpf_map__set_value_size(skel->maps.accounts, account_size(options->events.len));
	skel->rodata->cpu_count = cpus;
	skel->rodata->event_count = options->events.len;
}

/* A software event in a group with a hardware one shares that one's turns. */
static void find_steady_events(struct counters_bpf *skel, const event_list *events)
{
	uint64_t unsteady_groups = 0;

	vec_each(event, events)
		if (event->attr.type != PERF_TYPE_SOFTWARE &&
		    event->attr.type != PERF_TYPE_TRACEPOINT)
			unsteady_groups |= 1ULL << event->leader;
	for (size_t i = 0; i < events->len; i++) {
		if (unsteady_groups >> events->at[i].leader & 1)
			continue;
		skel->rodata->steady_events |= 1ULL << i;
		/* On a named PMU it may have a counter on only some CPUs. */
		if (!events->at[i].pmu && perf_event_is_clock(&events->at[i].attr))
			skel->rodata->clock_events |= 1ULL << i;
	}
}

static int find_root(struct accounts *accounts, const struct target *target)
{
	autoclose int fd = cgroup_open("/", &accounts->cgroups.root_id);

	accounts->top_id = target->config.cgroup_id ?: accounts->cgroups.root_id;
	return MIN(fd, 0);
}

int accounts_load(struct accounts *accounts, const struct stat_options *options,
		  const struct target *target, const char *btf)
{
	struct counters_bpf *skel;
	int err = probes_prepare(&accounts->probes, btf);

	if (!err && options->kind == ACCOUNT_PER_CGROUP)
		err = find_root(accounts, target);
	if (err)
		return err;
	skel = accounts->skel = counters_bpf__open_opts(&accounts->probes.open_options);
	if (!skel)
		return probes_open_failed();
	accounts->cpus = online_cpus();
	skel->rodata->account_kind = options->kind;
	skel->rodata->per_cpu = options->per_cpu;
	skel->rodata->helper_gives_times = kernel_has(FEATURE_COUNTER_TIMES);
	size_maps(skel, options);
	find_steady_events(skel, &options->events);
	target_configure(target, skel->obj, &skel->rodata->target);
	bpf_program__set_autoload(skel->progs.target_on_fork,
				  target->config.by_id || target->config.by_comm);
	bpf_program__set_autoload(skel->progs.on_exec, target->child.pid);
	bpf_program__set_autoload(skel->progs.on_rename, target->config.by_comm);
	bpf_program__set_autoload(skel->progs.on_cgroup_move,
				  options->kind == ACCOUNT_PER_CGROUP || target->config.cgroup_id);
	err = probes_load(&accounts->probes, skel->skeleton);
	err = err ?: probes_attach(&accounts->probes);
	return err ?: target_enrol(target, skel->obj);
}

/* Has each CPU credit what is running on it, and go on in `period`. */
static int settle_all(struct accounts *accounts, uint16_t period)
{
	accounts->skel->bss->next_period = period;
	vec_each(cpu, &accounts->cpus) {
		int err = program_call_on(accounts->skel->progs.settle_cpu, *cpu, SETTLE_TRIES);

		if (err == -EBUSY)
			return log_error(err,
					 "CPU %u is stuck half way through reading its counters; "
					 "see what keeps it busy, and count again",
					 *cpu);
		/* ENXIO: it has gone offline. */
		if (err && err != -ENXIO)
			return kernel_explain_refusal(err, "run", "settle_cpu");
	}
	return 0;
}

int accounts_begin(struct accounts *accounts, const struct counters *counters)
{
	vec_each(counter, &counters->all) {
		__u32 slot =
			counter->event * accounts->skel->rodata->cpu_count + counter->place.cpu;
		int err = bpf_map__update_elem(accounts->skel->maps.events, &slot, sizeof(slot),
					       &counter->fd, sizeof(counter->fd), BPF_ANY);

		if (err)
			return log_unsupported("BPF cannot read %s at context switches; count it "
					       "for the whole machine, or for a process",
					       counters->events->at[counter->event].name);
	}
	accounts->period = 1;
	return settle_all(accounts, accounts->period);
}

int accounts_poll(struct accounts *accounts)
{
	if (!accounts->skel->bss->tasks_moved)
		return 0;
	accounts->skel->bss->tasks_moved = false;
	return settle_all(accounts, accounts->period);
}

static void credit(struct counts *counts, const struct count_key *key,
		   const struct account *account)
{
	struct count_row *row = counts_row(counts, key);

	memcpy(row->comm, account->comm, COMM_SIZE);
	for (size_t i = 0; i < counts->events->len; i++) {
		if (account->readings[i].enabled_ns || account->failed >> i & 1)
			count_add(&row->counts[i], &account->readings[i]);
		row->counts[i].in_error |=
			(account->failed >> i | account->failed >> counts->events->at[i].leader) &
			1;
	}
}

/* As with the kernel's cgroup events, a cgroup's count takes in those below it. */
static void credit_cgroups(struct accounts *accounts, struct counts *counts, uint64_t id,
			   struct count_key *key, const struct account *account)
{
	for (int depth = 0; id && depth < CGROUP_MAX_DEPTH; depth++) {
		key->cgroup = cgroup_path_or_id(&accounts->cgroups, id);
		credit(counts, key, account);
		id = id == accounts->top_id ? 0 : cgroup_parent(&accounts->cgroups, id);
	}
}

struct taking {
	struct accounts *accounts;
	struct counts *counts;
	uint16_t period;
};

static bool is_of_period(void *context, const void *key)
{
	return ((const struct account_key *)key)->period == ((struct taking *)context)->period;
}

static void take_account(void *context, const void *account_key, void *value)
{
	const struct account_key *from = account_key;
	const struct taking *taking = context;
	struct counts *counts = taking->counts;
	struct count_key key = { .cpu = counts->per_cpu ? from->cpu : -1 };
	const struct account *account = value;

	if (counts->kind == ACCOUNT_PER_THREAD)
		key = (struct count_key){ NULL, from->who, account->pid, account->tid, key.cpu, 0 };
	if (counts->kind == ACCOUNT_PER_CGROUP)
		credit_cgroups(taking->accounts, counts, from->who, &key, account);
	else
		credit(counts, &key, account);
}

static void take_cgroup(void *names, const void *id, void *value)
{
	struct cgroup_entry *entry = value;

	entry->name[CGROUP_NAME_SIZE - 1] = '\0';
	cgroup_names_add_level(names, *(const uint64_t *)id, entry->parent, entry->name);
}

/* This makes room for new cgroups. The kernel's side names again those that get a new account. */
static int take_cgroups(struct accounts *accounts, uint64_t *unreadable)
{
	cgroup_names_forget(&accounts->cgroups);
	return map_drain(accounts->skel->maps.cgroups,
			 &(struct map_drain){ NULL, take_cgroup, &accounts->cgroups, unreadable });
}

int accounts_take(struct accounts *accounts, struct counts *counts, struct report *report)
{
	struct taking taking = { accounts, counts, accounts->period };
	uint64_t unnamed = 0, unreadable = 0;
	const struct map_drain drain = { is_of_period, take_account, &taking, &unreadable };
	int err;

	accounts->period = taking.period == 1 ? 2 : 1;
	err = settle_all(accounts, report->last ? 0 : accounts->period);
	err = err ?: take_cgroups(accounts, &unnamed);
	err = err ?: map_drain(accounts->skel->maps.accounts, &drain);
	err = err ?: probes_report_losses(&accounts->probes, losses, ARRAY_SIZE(losses), report);
	report_add_loss(report, &losses[LOSS_CGROUP_UNNAMED], unnamed);
	report_add_loss(report, &account_unreadable, unreadable);
	return err;
}

void accounts_close(struct accounts *accounts)
{
	probes_detach(&accounts->probes);
	counters_bpf__destroy(accounts->skel);
	vec_free(&accounts->cpus);
	cgroup_names_free(&accounts->cgroups);
}
