#include "pmu/stat/accounts.h"

#include <bpf/bpf.h>
#include <inttypes.h>

#include "abi/target.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "counters.skel.h"
#include "loader/kernel.h"
#include "perf/event/name.h"
#include "sys/cgroup.h"

#define DEFAULT_THREADS 32768
#define DEFAULT_CGROUPS 4096
#define CGROUPS_PER_CPU 512
#define MAX_DEPTH 256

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

struct known_cgroup {
	uint64_t id, parent;
	const char *path; /* interned, once this report has needed it */
	bool wanted; /* by this report, or by the kernel's side since the last */
	char name[CGROUP_NAME_SIZE];
	UT_hash_handle hh;
};

typedef VEC(struct account_key) key_list;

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
		accounts = options->max_accounts ?: DEFAULT_CGROUPS + CGROUPS_PER_CPU * cpus;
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

/* The call is wrong in any case, but the verifier looks for the helper before it checks that. */
static bool has_helper(enum bpf_func_id helper)
{
	const struct bpf_insn call[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = helper },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", call, ARRAY_SIZE(call),
			     NULL) != -EINVAL;
}

static int find_root(struct accounts *accounts, const struct target *target)
{
	autoclose int fd = cgroup_open("/", &accounts->root_id);

	accounts->top_id = target->config.cgroup_id ?: accounts->root_id;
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
	skel->rodata->helper_gives_times = has_helper(BPF_FUNC_perf_event_read_value);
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
	int program = bpf_program__fd(accounts->skel->progs.settle_cpu);

	accounts->skel->bss->next_period = period;
	vec_each(cpu, &accounts->cpus) {
		LIBBPF_OPTS(bpf_test_run_opts, on, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = *cpu);
		int err;

		do
			err = bpf_prog_test_run_opts(program, &on);
		while (!err && on.retval);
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

void accounts_poll(struct accounts *accounts)
{
	if (!accounts->skel->bss->tasks_moved)
		return;
	accounts->skel->bss->tasks_moved = false;
	settle_all(accounts, accounts->period);
}

static struct known_cgroup *cgroup_of(struct accounts *accounts, uint64_t id)
{
	struct known_cgroup *cgroup = hash_find(accounts->cgroups, &id);
	struct cgroup_entry entry = {};

	if (cgroup) {
		cgroup->wanted = true;
		return cgroup;
	}
	if (bpf_map__lookup_elem(accounts->skel->maps.cgroups, &id, sizeof(id), &entry,
				 sizeof(entry), 0))
		snprintf(entry.name, sizeof(entry.name), "[cgroup %" PRIu64 "]", id);
	cgroup = xnew(struct known_cgroup);
	cgroup->id = id;
	cgroup->parent = entry.parent;
	cgroup->wanted = true;
	memcpy(cgroup->name, entry.name, sizeof(entry.name) - 1);
	hash_add(accounts->cgroups, id, cgroup);
	return cgroup;
}

/* As /proc/PID/cgroup would show it, but "[outside]" for what is above our cgroup namespace. */
static const char *path_of(struct accounts *accounts, struct known_cgroup *cgroup)
{
	autofree char *path = xstrdup("");
	struct known_cgroup *level = cgroup;

	if (cgroup->path)
		return cgroup->path;
	for (int depth = 0; level->id != accounts->root_id && depth < MAX_DEPTH; depth++) {
		autofree char *below = path;

		if (!level->parent) {
			path = xasprintf("%s%s", *level->name ? level->name : "[outside]", below);
			break;
		}
		path = xasprintf("/%s%s", level->name, below);
		level = cgroup_of(accounts, level->parent);
	}
	cgroup->path = intern(&accounts->paths, *path ? path : "/");
	return cgroup->path;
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
	for (int depth = 0; id && depth < MAX_DEPTH; depth++) {
		struct known_cgroup *cgroup = cgroup_of(accounts, id);

		key->cgroup = path_of(accounts, cgroup);
		credit(counts, key, account);
		id = id == accounts->top_id ? 0 : cgroup->parent;
	}
}

static void take_account(struct accounts *accounts, const struct account_key *from,
			 struct counts *counts)
{
	const struct bpf_map *map = accounts->skel->maps.accounts;
	struct account account = {};
	struct count_key key = { .cpu = counts->per_cpu ? from->cpu : -1 };

	if (bpf_map__lookup_and_delete_elem(map, from, sizeof(*from), &account,
					    account_size(counts->events->len), 0))
		return;
	if (counts->kind == ACCOUNT_PER_THREAD)
		key = (struct count_key){ NULL, from->who, account.pid, account.tid, key.cpu, 0 };
	if (counts->kind == ACCOUNT_PER_CGROUP)
		credit_cgroups(accounts, counts, from->who, &key, &account);
	else
		credit(counts, &key, &account);
}

static key_list keys_of_period(const struct bpf_map *map, uint16_t period)
{
	struct account_key key, previous;
	key_list keys = {};

	for (bool first = true;
	     bpf_map__get_next_key(map, first ? NULL : &previous, &key, sizeof(key)) == 0;
	     first = false) {
		if (key.period == period)
			vec_push(&keys, key);
		previous = key;
	}
	return keys;
}

/* Makes room for new cgroups. The kernel's side names again those that get a new account. */
static void empty_cgroup_map(struct accounts *accounts)
{
	const struct bpf_map *map = accounts->skel->maps.cgroups;
	VEC(uint64_t) ids = {};
	uint64_t id;

	while (bpf_map__get_next_key(map, ids.len ? &ids.at[ids.len - 1] : NULL, &id, sizeof(id)) ==
	       0)
		vec_push(&ids, id);
	vec_each(each, &ids) {
		id = *each;
		for (int depth = 0; id && depth < MAX_DEPTH; depth++)
			id = cgroup_of(accounts, id)->parent;
		bpf_map__delete_elem(map, each, sizeof(*each), 0);
	}
	vec_free(&ids);
}

/* One that the last report did not want has not run since before it, and is named anew if it does.
 */
static void forget_idle_cgroups(struct accounts *accounts)
{
	struct known_cgroup *cgroup, *next;

	HASH_ITER(hh, accounts->cgroups, cgroup, next) {
		cgroup->path = NULL;
		if (cgroup->wanted) {
			cgroup->wanted = false;
		} else {
			HASH_DEL(accounts->cgroups, cgroup);
			free(cgroup);
		}
	}
	pool_free(&accounts->paths);
}

int accounts_take(struct accounts *accounts, struct counts *counts, struct report *report)
{
	uint16_t ended = accounts->period;
	key_list keys;
	int err;

	accounts->period = ended == 1 ? 2 : 1;
	err = settle_all(accounts, report->last ? 0 : accounts->period);
	if (err)
		return err;
	forget_idle_cgroups(accounts);
	empty_cgroup_map(accounts);
	keys = keys_of_period(accounts->skel->maps.accounts, ended);
	vec_each(key, &keys)
		take_account(accounts, key, counts);
	vec_free(&keys);
	return probes_report_losses(&accounts->probes, losses, ARRAY_SIZE(losses), report);
}

void accounts_close(struct accounts *accounts)
{
	probes_detach(&accounts->probes);
	counters_bpf__destroy(accounts->skel);
	vec_free(&accounts->cpus);
	hash_free(accounts->cgroups, free);
	pool_free(&accounts->paths);
}
