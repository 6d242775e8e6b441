#include "model/wait_kind.h"

#include <ctype.h>

#include "base/util.h"

/* A lock's own functions are this near the leaf; further up, "lock" may name anything. */
#define LOCK_FRAMES 8

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/*
 * The first entry that matches any frame wins. So a page fault that reads a file is a page fault,
 * and a socket's lock is a lock. Each kind has several names, as compilers inline some.
 */
static const struct {
	enum wait_kind kind;
	const char *const *prefixes;
} signs[] = {
	{ WAIT_STOPPED,
	  NAMES("do_signal_stop", "ptrace_stop", "do_freezer_trap", "__refrigerator") },
	{ WAIT_MEMORY, NAMES("try_to_free_", "mem_cgroup_handle_over_high", "reclaim_throttle",
			     "__mem_cgroup_handle_over_high", "try_to_compact_pages") },
	{ WAIT_PAGE_FAULT, NAMES("handle_mm_fault", "do_user_addr_fault", "exc_page_fault",
				 "do_page_fault", "do_mem_abort") },
	{ WAIT_DISK, NAMES("io_schedule", "blk_", "submit_bio", "jbd2_", "folio_wait_",
			   "balance_dirty_pages", "wb_wait_for_completion", "xlog_",
			   "xfs_log_force", "wait_transaction_locked", "wait_current_trans",
			   "__iomap_dio_rw", "vfs_fsync", "do_fsync", "ksys_sync", "read_events") },
	{ WAIT_LOCK, NAMES("__mutex_lock", "mutex_lock", "rwsem_down_", "percpu_rwsem_wait",
			   "rt_mutex_", "__down", "futex_lock_pi", "locks_lock_inode_wait",
			   "flock_lock_inode", "fcntl_setlk", "do_lock_file_wait", "__do_sys_flock",
			   "__lock_sock", "do_semtimedop", "__do_semtimedop") },
	{ WAIT_CONDITION, NAMES("futex_wait", "__futex_wait", "futex_do_wait", "do_futex") },
	{ WAIT_POLL, NAMES("ep_poll", "do_epoll_", "do_sys_poll", "do_poll", "do_select",
			   "core_sys_select", "io_cqring_wait", "__do_sys_io_uring_enter") },
	{ WAIT_PIPE, NAMES("pipe_", "anon_pipe_", "fifo_open", "wait_for_partner", "eventfd_",
			   "do_msgrcv", "do_msgsnd", "do_mq_timed") },
	{ WAIT_NETWORK, NAMES("sk_wait_data", "sk_stream_wait_", "tcp_", "udp", "inet", "unix_",
			      "sock_", "__skb_wait_for_more", "__sys_accept", "__sys_connect",
			      "__sys_recv", "__sys_send", "rpc_wait_bit") },
	{ WAIT_TERMINAL, NAMES("n_tty_", "tty_") },
	{ WAIT_SLEEP,
	  NAMES("do_nanosleep", "hrtimer_nanosleep", "timerfd_read", "msleep", "usleep_range") },
	{ WAIT_SIGNAL, NAMES("do_sigtimedwait", "sigsuspend", "signalfd_") },
	{ WAIT_CHILD, NAMES("do_wait", "kernel_wait", "kernel_clone", "wait_for_vfork_done") },
};

/* Failing those, the system call tells. Its entry is called through a table, and never inlined. */
static const struct {
	enum wait_kind kind;
	const char *const *calls;
} system_calls[] = {
	{ WAIT_LOCK, NAMES("flock", "semop", "semtimedop") },
	{ WAIT_DISK, NAMES("fsync", "fdatasync") },
	{ WAIT_CONDITION, NAMES("futex") },
	{ WAIT_POLL, NAMES("epoll_wait", "epoll_pwait", "poll", "ppoll", "select", "pselect") },
	{ WAIT_SLEEP, NAMES("nanosleep", "clock_nanosleep") },
	{ WAIT_SIGNAL, NAMES("pause", "rt_sigtimedwait", "rt_sigsuspend") },
	{ WAIT_CHILD, NAMES("wait4", "waitid") },
};

/* What kernel threads call schedule() from when they have nothing to do. */
static const char *const idle_loops[] = {
	"worker_thread", "smpboot_thread_fn", "rescuer_thread", "kthread_worker_fn",
	"irq_thread",	 "kjournald2",	      "kswapd",		"kcompactd",
	"khugepaged",	 "ksm_scan_thread",   "oom_reaper",	"kauditd_thread",
	"kthreadd",	 "watchdog",	      "rcu_gp_",	NULL
};

static const struct {
	const char *name, *words;
} kinds[WAIT_KINDS] = {
	[WAIT_OTHER] = { "other", "something else" },
	[WAIT_LOCK] = { "lock", "a lock" },
	[WAIT_CONDITION] = { "condition", "a condition" },
	[WAIT_DISK] = { "disk", "the disk" },
	[WAIT_PAGE_FAULT] = { "page_fault", "a page fault" },
	[WAIT_MEMORY] = { "memory", "free memory" },
	[WAIT_NETWORK] = { "network", "the network" },
	[WAIT_PIPE] = { "pipe", "a pipe" },
	[WAIT_TERMINAL] = { "terminal", "a terminal" },
	[WAIT_POLL] = { "poll", "a descriptor" },
	[WAIT_SLEEP] = { "sleep", "a timer" },
	[WAIT_SIGNAL] = { "signal", "a signal" },
	[WAIT_CHILD] = { "child", "a child" },
	[WAIT_STOPPED] = { "stopped", "leave to go on" },
	[WAIT_SAFEPOINT] = { "safepoint", "a safepoint or the collector" },
	[WAIT_IDLE] = { "idle", "work" },
	[WAIT_CPU_QUEUE] = { "cpu_queue", "a CPU" },
	[WAIT_CPU_LIMIT] = { "cpu_limit", "its cgroup's CPU limit" },
};

/* A file's name, as that of a stripped program, tells nothing of a wait. Nor does a script's. */
static const char *function_at(const struct stack *stack, size_t index)
{
	const struct stack_frame *frame = stack->frames[index];

	return frame_is_function(frame) && frame->kind != FRAME_SCRIPT ? frame->name : "";
}

/* Each row meets hundreds of prefixes, and nearly all differ within a few letters. */
static inline bool begins_with(const char *name, const char *prefix)
{
	while (*prefix && *name == *prefix)
		name++, prefix++;
	return !*prefix;
}

/* Among the first `depth` frames. */
static bool has_frame(const struct stack *stack, size_t depth, const char *const *prefixes)
{
	for (size_t i = 0; i < MIN(depth, stack->depth); i++) {
		const char *name = function_at(stack, i);

		for (const char *const *prefix = prefixes; *prefix; prefix++)
			if (name[0] == **prefix && begins_with(name, *prefix))
				return true;
	}
	return false;
}

/* Looks for a word, as in LockAcquire or lll_lock_wait, but not in block or clock. */
static bool names_a_lock(const char *name)
{
	if (strcasestr(name, "mutex") || strcasestr(name, "rwlock") || strstr(name, "Lock"))
		return true;
	for (const char *at = name; (at = strstr(at, "lock")); at++)
		if (at == name || !isalpha((unsigned char)at[-1]))
			return true;
	return false;
}

/* The kernel cannot tell one futex from another, and PostgreSQL waits for its locks in epoll. */
static enum wait_kind refine(enum wait_kind kind, const struct stack *user)
{
	if (is_joining(user))
		return WAIT_CHILD;
	/* On arm64, which has no such system call, it polls for nothing. */
	if (has_frame(user, 1, NAMES("pause", "__libc_pause")) && kind == WAIT_POLL)
		return WAIT_SIGNAL;
	for (size_t i = 0; i < MIN(user->depth, LOCK_FRAMES); i++) {
		const char *name = function_at(user, i);

		if (strstr(name, "cond_") || strstr(name, "Condvar") ||
		    strstr(name, "condition_variable"))
			return kind;
		if (names_a_lock(name))
			return WAIT_LOCK;
	}
	return kind;
}

/* An entry has its architecture's prefix, as in __x64_sys_pause and __arm64_compat_sys_wait4. */
static enum wait_kind kind_of_call(const char *function)
{
	const char *call = after_prefix(function, "__") ? strstr(function, "_sys_") : NULL;

	for (size_t i = 0; call && i < ARRAY_SIZE(system_calls); i++)
		for (const char *const *name = system_calls[i].calls; *name; name++)
			if (after_prefix(call + strlen("_sys_"), *name))
				return system_calls[i].kind;
	return WAIT_OTHER;
}

static const char *caller_of_schedule(const struct stack *kernel)
{
	for (size_t i = 0; i < kernel->depth; i++)
		if (!strstr(function_at(kernel, i), "schedule") &&
		    !after_prefix(function_at(kernel, i), "__switch_to"))
			return function_at(kernel, i);
	return "";
}

static enum wait_kind kind_in_kernel(const struct stack *kernel)
{
	enum wait_kind kind = WAIT_OTHER;

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (has_frame(kernel, SIZE_MAX, signs[i].prefixes))
			return signs[i].kind;
	/* It calls schedule() itself only where a stop or the freezer's trap was inlined. */
	if (after_prefix(caller_of_schedule(kernel), "get_signal"))
		return WAIT_STOPPED;
	for (size_t i = 0; i < kernel->depth && kind == WAIT_OTHER; i++)
		kind = kind_of_call(function_at(kernel, i));
	/* At most __schedule, schedule and schedule_timeout come first. */
	return kind == WAIT_OTHER && has_frame(kernel, 4, idle_loops) ? WAIT_IDLE : kind;
}

enum wait_kind wait_kind_by_runtime(const struct stack *user)
{
	static const enum wait_kind by_runtime[FRAME_WAITS] = {
		[WAITS_FOR_LOCK] = WAIT_LOCK,
		[WAITS_FOR_TURN] = WAIT_LOCK,
		[WAITS_FOR_CONDITION] = WAIT_CONDITION,
		[WAITS_FOR_TIME] = WAIT_SLEEP,
		[WAITS_FOR_THREAD] = WAIT_CHILD,
		[WAITS_FOR_WORK] = WAIT_IDLE,
		[WAITS_FOR_SAFEPOINT] = WAIT_SAFEPOINT,
		[WAITS_FOR_CHANNEL] = WAIT_CONDITION,
		[WAITS_FOR_CHANNEL_ROOM] = WAIT_CONDITION,
		[WAITS_FOR_SELECT] = WAIT_CONDITION,
		[WAITS_FOR_NETWORK] = WAIT_NETWORK,
	};

	return by_runtime[stack_waits_for(user)];
}

enum wait_kind wait_kind_at(const struct stack *user, const struct stack *kernel)
{
	enum wait_kind kind = kind_in_kernel(kernel), said = wait_kind_by_runtime(user);

	if ((said != WAIT_OTHER && kind == WAIT_CONDITION) ||
	    ((said == WAIT_IDLE || said == WAIT_SLEEP) &&
	     (kind == WAIT_POLL || kind == WAIT_SLEEP)))
		return said;
	return kind == WAIT_CONDITION || kind == WAIT_POLL ? refine(kind, user) : kind;
}

enum wait_kind queue_kind_of(const struct wait_identity *who)
{
	return who->throttled ? WAIT_CPU_LIMIT : WAIT_CPU_QUEUE;
}

enum wait_kind wait_kind_of(const struct wait_identity *who)
{
	if (who->summed_kind)
		return who->summed_kind - 1;
	if (who->sampled)
		return wait_kind_by_runtime(who->sleeper.user);
	if (who->state[0] == 'R')
		return queue_kind_of(who);
	if (who->state[0] == 'T' || who->state[0] == 't')
		return WAIT_STOPPED;
	return wait_kind_at(who->sleeper.user, who->sleeper.kernel);
}

const char *wait_kind_name(enum wait_kind kind)
{
	return kinds[kind].name;
}

enum wait_kind wait_kind_named(const char *name)
{
	enum wait_kind kind = WAIT_KINDS - 1;

	while (kind != WAIT_OTHER && !streq(name, kinds[kind].name))
		kind--;
	return kind;
}

struct wait_identity summed_identity(struct pool *pool, enum wait_kind kind, bool idle)
{
	const struct stack_frame *frame = frame_intern(
		pool, (struct stack_frame){ .name = SUMMED_NAME, .kind = FRAME_FOREIGN });
	const struct stack *none = stack_intern(pool, NULL, 0);

	return (struct wait_identity){
		.sleeper = { .name = frame->name,
			     .user = stack_intern(pool, &frame, 1),
			     .kernel = none },
		.waker = { .name = intern(pool, ""), .user = none, .kernel = none },
		.summed_kind = kind + 1,
		.summed_idle = idle,
	};
}

const char *wait_kind_words(enum wait_kind kind)
{
	return kinds[kind].words;
}

bool is_joining(const struct stack *user)
{
	return stack_waits_for(user) == WAITS_FOR_THREAD ||
	       has_frame(user, LOCK_FRAMES,
			 NAMES("pthread_join", "__pthread_clockjoin", "___pthread_join",
			       "pthread_timedjoin", "thrd_join", "std::thread::join"));
}

bool is_futex_wait(const struct stack *kernel)
{
	return has_frame(kernel, SIZE_MAX, NAMES("futex_", "__futex_", "do_futex"));
}

bool has_own_futex(const struct stack *user, const struct stack *kernel)
{
	return stack_waits_for(user) > WAITS_FOR_LOCK && is_futex_wait(kernel);
}

enum wait_aim wait_aim_at(const struct stack *user, const struct stack *kernel)
{
	if (has_frame(kernel, SIZE_MAX, NAMES("do_accept", "__sys_accept", "inet_csk_accept")))
		return AIM_ACCEPT;
	if (has_frame(kernel, SIZE_MAX,
		      NAMES("vfs_write", "ksys_write", "do_writev", "pipe_write", "anon_pipe_write",
			    "pipe_wait_writable", "wait_for_space", "sk_stream_wait_memory",
			    "sock_alloc_send", "do_msgsnd", "do_mq_timedsend")) ||
	    has_frame(user, LOCK_FRAMES, NAMES("internal_connect", "sock_sendall", "secure_write")))
		return AIM_OUTPUT;
	return AIM_ANY;
}

bool holds_up(enum wait_kind kind)
{
	return kind == WAIT_LOCK || kind == WAIT_DISK || kind == WAIT_PAGE_FAULT ||
	       kind == WAIT_MEMORY || kind == WAIT_SAFEPOINT;
}
