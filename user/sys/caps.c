#include "sys/caps.h"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/util.h"

#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU /* the kernel's PROC_USER_INIT_INO */

DEFINE_CLEANUP(cap_t, cap_free)

static bool holds(cap_value_t capability, cap_flag_t set)
{
	cleanup_with(cap_free_at) cap_t caps = cap_get_proc();
	cap_flag_value_t value;

	return caps && cap_get_flag(caps, capability, set, &value) == 0 && value == CAP_SET;
}

bool caps_have(cap_value_t capability)
{
	return holds(capability, CAP_EFFECTIVE);
}

static int keep_only(const cap_value_t *wanted, size_t count)
{
	cleanup_with(cap_free_at) cap_t caps = cap_init();

	if (!caps)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		if (holds(wanted[i], CAP_PERMITTED)) {
			cap_set_flag(caps, CAP_PERMITTED, 1, &wanted[i], CAP_SET);
			cap_set_flag(caps, CAP_EFFECTIVE, 1, &wanted[i], CAP_SET);
		}
	}
	return cap_set_proc(caps) ? -errno : 0;
}

int caps_init(void)
{
	/* None of these passes a check of file permissions. */
	static const cap_value_t tracing[] = { CAP_BPF, CAP_PERFMON, CAP_SYS_ADMIN, CAP_IPC_LOCK };
	int err;

	if (!getauxval(AT_SECURE) || getuid() == 0)
		return 0;
	if (getuid() != geteuid() || getgid() != getegid())
		return log_unsupported(
			"refusing to run set-user-ID or set-group-ID; clear that bit "
			"and use setcap cap_bpf,cap_perfmon=p");
	err = keep_only(tracing, ARRAY_SIZE(tracing));
	if (err)
		return log_error(err, "cannot limit the file capabilities: %m; allow capset(2)");
	return 0;
}

static int missing(const char *names, const char *docker, const char *kubernetes)
{
	return log_unsupported(
		"tracing needs %s; run as root, or grant it: docker run %s, Kubernetes "
		"securityContext.capabilities.add: [%s], or setcap on the binary",
		names, docker, kubernetes);
}

int caps_require_tracing(void)
{
	bool bpf = caps_have(CAP_BPF), perfmon = caps_have(CAP_PERFMON);

	if ((bpf && perfmon) || caps_have(CAP_SYS_ADMIN))
		return 0;
	if (bpf)
		return missing("CAP_PERFMON too", "--cap-add PERFMON", "PERFMON");
	if (perfmon)
		return missing("CAP_BPF too", "--cap-add BPF", "BPF");
	return missing("CAP_BPF and CAP_PERFMON", "--cap-add BPF --cap-add PERFMON",
		       "BPF, PERFMON");
}

bool caps_in_user_namespace(void)
{
	struct stat info;

	return stat("/proc/self/ns/user", &info) == 0 && info.st_ino != INITIAL_USER_NAMESPACE;
}

int caps_confine(const cap_value_t *wanted, size_t count)
{
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ? -errno : keep_only(wanted, count);
}

int caps_drop_for_exec(void)
{
	/* Root gets the bounding set back at exec, as it must to stay root: all but these two. */
	if (geteuid() == 0 && caps_have(CAP_SETPCAP) &&
	    (prctl(PR_CAPBSET_DROP, CAP_BPF) || prctl(PR_CAPBSET_DROP, CAP_PERFMON)))
		return -errno;
	if (geteuid() != 0)
		return keep_only(NULL, 0);

	/* The ambient set empties with the inheritable one. */
	cleanup_with(cap_free_at) cap_t caps = cap_get_proc();

	return !caps || cap_clear_flag(caps, CAP_INHERITABLE) || cap_set_proc(caps) ? -errno : 0;
}
