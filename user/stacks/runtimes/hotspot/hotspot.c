/* What a thread of the JVM waits for. To the kernel, all of it is a futex of the thread's own. */
#include "stacks/runtimes/hotspot/hotspot.h"

#include "base/util.h"

#define LOCKS "java.util.concurrent.locks."

/* How many frames of the VM lie above the innermost Java one; all of them if there is none. */
static size_t depth_of_vm(const struct arrangement *stack)
{
	size_t depth = 0;

	while (depth < stack->frames.len && stack->frames.at[depth]->kind != FRAME_SCRIPT)
		depth++;
	return depth;
}

/* The VM's own threads run no Java code. Only the one that stops the others is ever held up. */
static bool is_vm_at_rest(const struct arrangement *stack)
{
	return arrangement_has(stack, SIZE_MAX,
			       PREFIXES("thread_native_entry", "Thread::call_run")) &&
	       !arrangement_has(stack, SIZE_MAX,
				PREFIXES("JavaCalls::", "VM_Operation::evaluate",
					 "SafepointSynchronize::begin"));
}

/* None of these ever runs a task, so they may be at any depth. */
static bool awaits_task(const char *name)
{
	return has_suffix(name, ".ThreadPoolExecutor.getTask") ||
	       has_suffix(name, ".ForkJoinPool.awaitWork") ||
	       has_suffix(name, ".QueuedThreadPool$Runner.idleJobPoll") ||
	       after_prefix(name, "java.lang.ref.ReferenceQueue.remove") ||
	       streq(name, "java.lang.ref.Reference.waitForReferencePendingList");
}

/* These two also run tasks, so they count only where they do the waiting themselves. */
static bool is_pool_loop(const char *name)
{
	return has_suffix(name, ".ForkJoinPool.runWorker") ||
	       streq(name, "java.util.TimerThread.mainLoop");
}

static bool takes_lock(const char *name, const char *callee)
{
	/* A condition that has been signalled must get its lock back. */
	if (after_prefix(name, LOCKS) && strstr(name, "$ConditionObject.await"))
		return strstr(callee, "Synchronizer.acquire");
	return after_prefix(name, LOCKS "Reentrant") || after_prefix(name, LOCKS "StampedLock.") ||
	       after_prefix(name, "java.util.concurrent.Semaphore.");
}

static enum frame_wait judge_java(const struct arrangement *stack, size_t first)
{
	bool in_jdk = true, in_parking = true;
	const char *callee = "";

	for (size_t i = first; i < stack->frames.len; i++) {
		const struct stack_frame *frame = stack->frames.at[i];

		in_jdk &= frame->origin == ORIGIN_RUNTIME;
		if (in_jdk && takes_lock(frame->name, callee))
			return WAITS_FOR_TURN;
		if (in_jdk && streq(frame->name, "java.lang.Thread.join"))
			return WAITS_FOR_THREAD;
		if (awaits_task(frame->name) || (in_parking && is_pool_loop(frame->name)))
			return WAITS_FOR_WORK;
		in_parking &= strstr(frame->name, ".park") || strstr(frame->name, "Object.wait");
		callee = frame->name;
	}
	return WAITS_FOR_CONDITION;
}

static enum frame_wait judge(const struct arrangement *stack)
{
	size_t vm = depth_of_vm(stack);

	if (vm == stack->frames.len && is_vm_at_rest(stack))
		return WAITS_FOR_WORK;
	/* A thread that waits while it allocates is waiting for the collector to make room. */
	if (arrangement_has(stack, vm,
			    PREFIXES("SafepointSynchronize::block", "VMThread::execute",
				     "VMThread::wait_until_executed",
				     "GCLocker::", "MemAllocator::", "JVM_GC")))
		return WAITS_FOR_SAFEPOINT;
	if (arrangement_has(stack, vm,
			    PREFIXES("ObjectMonitor::enter", "ObjectMonitor::Enter",
				     "ObjectMonitor::reenter", "ObjectMonitor::Reenter")))
		return WAITS_FOR_LOCK;
	if (arrangement_has(stack, vm, PREFIXES("JVM_Sleep")) ||
	    arrangement_has(stack, vm + 1, PREFIXES("java.lang.Thread.sleep")))
		return WAITS_FOR_TIME;
	if (arrangement_has(stack, vm, PREFIXES("jni_DestroyJavaVM", "Threads::destroy_vm")))
		return WAITS_FOR_THREAD;
	if (arrangement_has(stack, vm + 1,
			    PREFIXES("jdk.internal.misc.Unsafe.park", "java.lang.Object.wait",
				     "java.lang.ref.Reference.wait")))
		return judge_java(stack, vm);
	return WAITS_UNSAID;
}

const struct runtime hotspot_runtime = {
	.name = "HotSpot",
	.known_versions = "11, 17, 21 and 25",
	.file_names = PREFIXES("libjvm"),
	.own_size = sizeof(struct hotspot),
	.recognise = hotspot_recognise,
	.describe = hotspot_describe,
	.judge = judge,
};
