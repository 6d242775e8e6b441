#include "run/target.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/iterator.h"
#include "sys/cgroup.h"

#define MAX_LABEL 200

static int watch_all(struct target *target, const id_list *ids,
		     int (*watch)(struct watched *, pid_t))
{
	vec_each(id, ids) {
		struct watched watched;
		int err = watch(&watched, (pid_t)*id);

		vec_push(&target->watched, watched);
		if (err)
			return err;
	}
	return 0;
}

static int narrow(struct target_config *config, const struct target_options *options)
{
	if (options->comm) {
		config->by_comm = true;
		memcpy(config->comm, options->comm, strlen(options->comm) + 1);
		memset(config->comm_mask, 0xff, strlen(options->comm) + 1);
	}
	if (options->cgroup) {
		uint64_t id = 0;
		autoclose int fd = cgroup_open(options->cgroup, &id);

		if (fd < 0)
			return fd;
		config->cgroup_id = id;
	}
	return 0;
}

static void write_label(FILE *out, const struct target *target)
{
	const struct target_options *options = target->options;

	vec_each(watched, &target->watched) {
		autofree char *name = process_name(watched->id);

		fprintf(out, ", %s %d", watched->thread ? "tid" : "pid", watched->id);
		if (name)
			fprintf(out, " (%s)", name);
	}
	if (options->comm)
		fprintf(out, ", comm %s", options->comm);
	if (options->cgroup)
		fprintf(out, ", cgroup %s", options->cgroup);
	for (char **word = options->command; word && *word; word++)
		fprintf(out, "%s %s", word == options->command ? ", command" : "", *word);
	if (target_is_everything(options))
		fputs(", everything", out);
}

static char *make_label(const struct target *target)
{
	autofree char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	const char *label;
	int kept = MAX_LABEL;

	if (!out)
		out_of_memory();
	write_label(out, target);
	if (fclose(out) || !text)
		out_of_memory();
	label = after_prefix(text, ", ");
	if (strlen(label) <= MAX_LABEL)
		return xstrdup(label);
	while (kept && (label[kept] & 0xc0) == 0x80) /* not within a character of UTF-8 */
		kept--;
	return xasprintf("%.*s...", kept, label);
}

int target_open(struct target *target, const struct target_options *options, const sigset_t *mask)
{
	int err;

	*target = (struct target){
		.options = options,
		.config.by_id = options->pids.len || options->tids.len || options->command,
		.config.inherit = !options->no_inherit,
	};
	err = narrow(&target->config, options);
	err = err ?: watch_all(target, &options->pids, watch_process);
	err = err ?: watch_all(target, &options->tids, watch_thread);
	target->label = make_label(target);
	if (!err && options->command)
		err = child_prepare(&target->child, options->command, mask);
	return err;
}

void target_open_empty(struct target *target, const struct target_options *options)
{
	*target = (struct target){ .options = options, .config.by_id = true };
}

int target_release(struct target *target)
{
	return target->child.pid ? child_release(&target->child) : 0;
}

bool target_has_ended(struct target *target)
{
	/* As with perf, COMMAND sets the length of the trace even beside other targets. */
	if (target->options->command)
		return child_reap(&target->child);
	vec_each(watched, &target->watched)
		if (watched_is_alive(watched))
			return false;
	return target->watched.len;
}

static char *describe_ids(const struct target *target)
{
	const struct watched *first = target->watched.at;

	if (target->options->command)
		return xasprintf(" of %s", target->options->command[0]);
	if (target->watched.len > 1)
		return xasprintf(" of %zu targets", target->watched.len);
	if (first)
		return xasprintf(" of %s %d", first->thread ? "tid" : "pid", first->id);
	return xstrdup(target->options->comm ? " of threads" : "");
}

char *target_describe(const struct target *target)
{
	const char *comm = target->options->comm, *cgroup = target->options->cgroup;
	autofree char *ids = describe_ids(target);

	return xasprintf("%s%s%s%s%s", ids, comm ? " named " : "", comm ?: "",
			 cgroup ? " in cgroup " : "", cgroup ?: "");
}

void target_close(struct target *target)
{
	child_end(&target->child);
	vec_each(watched, &target->watched)
		close_at(&watched->fd);
	vec_free(&target->watched);
	free(take_ptr(target->label));
}

static bool needs_marks(const struct target *target)
{
	return target->config.by_id || target->config.by_comm;
}

void target_configure(const struct target *target, struct bpf_object *object,
		      struct target_config *config)
{
	*config = target->config;
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "target_ids"),
				 target->watched.len + 1);
	bpf_program__set_autoload(bpf_object__find_program_by_name(object, "target_enrol"),
				  needs_marks(target));
	bpf_program__set_autoload(bpf_object__find_program_by_name(object, "target_on_exec"),
				  target->child.pid);
}

static int list_id(struct bpf_object *object, pid_t id, enum target_kind kind)
{
	const struct target_id key = { id, kind };
	const __u8 present = 1;
	int err = bpf_map__update_elem(bpf_object__find_map_by_name(object, "target_ids"), &key,
				       sizeof(key), &present, sizeof(present), BPF_ANY);

	return err ? log_error(err, "cannot list target %d: %m; free some memory", id) : 0;
}

int target_enrol(const struct target *target, struct bpf_object *object)
{
	struct bpf_program *program = bpf_object__find_program_by_name(object, "target_enrol");
	int err = 0;

	if (!needs_marks(target))
		return 0;
	/* Loading takes a while, in which the id of a target that exits may pass to a stranger. */
	vec_each(watched, &target->watched)
		if (!err && watched_is_alive(watched))
			err = list_id(object, watched->id,
				      watched->thread ? TARGET_THREAD : TARGET_PROCESS);
	if (target->child.pid)
		err = err ?: list_id(object, target->child.pid, TARGET_COMMAND);
	/* The second pass finds children born during the first to parents not yet marked. */
	for (int pass = 0; pass < 2; pass++)
		err = err ?: iterator_run(program, NULL);
	return err;
}
