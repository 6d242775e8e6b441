#include "pmu/throttle/script.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sys/caps.h"

#define PYTHON "python3"
#define SOCKET_FD 3
#define BATCH 512
#define MAX_BACKLOG (1 << 18) /* calls, of 40 bytes each */
#define EXEC_FAILED 127

struct script_call {
	uint64_t time, id, stream_id;
	int32_t cpu, pid, tid, throttles;
};

/*
 * Answers with one byte once the script is loaded. The first Ctrl-C is meant for the trace, whose
 * last events are still to come. The boilerplate of `perf script -g` imports a module that exists
 * only inside perf.
 */
static const char driver[] =
	"import sys\n"
	"sys.path[:] = filter(None, sys.path)  # nothing from the current directory\n"
	"import os, signal, socket, struct, traceback, types\n"
	"def main():\n"
	"    channel = socket.socket(fileno=3)\n"
	"    channel.set_inheritable(False)\n"
	"    signal.signal(signal.SIGINT,\n"
	"                  lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))\n"
	"    os.environ.setdefault('PERF_EXEC_PATH', '/usr/lib/perf-core')\n"
	"    sys.modules['perf_trace_context'] = types.ModuleType('perf_trace_context')\n"
	"    del sys.argv[0]\n"
	"    sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))\n"
	"    module = sys.modules['__main__'] = types.ModuleType('__main__')\n"
	"    module.__file__ = sys.argv[0]\n"
	"    with open(sys.argv[0], 'rb') as source:\n"
	"        exec(compile(source.read(), sys.argv[0], 'exec'), vars(module))\n"
	"    def call(name, *arguments):\n"
	"        if hasattr(module, name):\n"
	"            getattr(module, name)(*arguments)\n"
	"    call('trace_begin')\n"
	"    sys.stdout.flush()\n"
	"    channel.send(b'.')\n"
	"    shape, data = struct.Struct('=3Q4i'), b''\n"
	"    for piece in iter(lambda: channel.recv(65536), b''):\n"
	"        data += piece\n"
	"        whole = len(data) - len(data) % shape.size\n"
	"        for *arguments, throttles in shape.iter_unpack(data[:whole]):\n"
	"            call('throttle' if throttles else 'unthrottle', *arguments)\n"
	"        data = data[whole:]\n"
	"        sys.stdout.flush()\n"
	"    call('trace_end')\n"
	"    sys.stdout.flush()\n"
	"driver = sys.modules['__main__']\n"
	"try:\n"
	"    main()\n"
	"except Exception:\n"
	"    kind, error, frames = sys.exc_info()\n"
	"    while frames and frames.tb_frame.f_globals is globals():\n"
	"        frames = frames.tb_next\n"
	"    traceback.print_exception(kind, error, frames)\n"
	"    sys.exit(1)\n";

static _Noreturn void exec_python(int channel, const char *path)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	/* The first dup() clears close-on-exec even if `channel` has the wanted number. */
	if (dup2(dup(channel), SOCKET_FD) == SOCKET_FD && caps_drop_for_exec() == 0) {
		closefrom(SOCKET_FD + 1);
		execlp(PYTHON, PYTHON, "-c", driver, path, NULL);
	}
	_exit(EXEC_FAILED);
}

static int reap(struct script *script)
{
	int status = 0;

	close_at(&script->socket);
	waitpid(script->pid, &status, 0);
	script->pid = 0;
	if (WIFSIGNALED(status))
		return log_error(-ECHILD, "the script %s was killed (%s); run it again",
				 script->path, strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) == EXEC_FAILED)
		return log_unsupported("cannot run " PYTHON " for --script; install it, or read "
				       "--format json instead");
	if (WEXITSTATUS(status))
		return log_error(-ECHILD,
				 "the script %s failed with status %d; see its message above",
				 script->path, WEXITSTATUS(status));
	return 0;
}

int script_start(struct script *script, const char *path, bool live)
{
	int ends[2];
	char ready;

	if (access(path, R_OK))
		return log_error(-errno, "cannot read the script %s: %m; check the path", path);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return log_error(-errno, "cannot prepare the script: %m; raise ulimit -n");
	signal(SIGCHLD, SIG_DFL);
	*script = (struct script){ .path = path, .live = live, .pid = fork(), .socket = ends[0] };
	if (script->pid == 0)
		exec_python(ends[1], path);
	close_at(&ends[1]);
	if (script->pid < 0) {
		script->pid = 0;
		close_at(&script->socket);
		return log_error(-errno, "cannot fork for the script: %m; raise the process limit");
	}
	return read(script->socket, &ready, 1) == 1 ? 0 : reap(script);
}

int script_call(struct script *script, const struct throttle_edge *edge)
{
	if (script->pending.len >= MAX_BACKLOG) {
		script->dropped++;
		return 0;
	}
	vec_push(&script->pending,
		 (struct script_call){ edge->time_ns, edge->id, edge->stream_id, edge->cpu,
				       edge->pid, edge->tid, edge->throttles });
	return script->pending.len % BATCH ? 0 : script_flush(script);
}

/* Keeps the calls that have not been sent whole. */
static void drop_sent(struct script *script)
{
	size_t calls = script->sent_bytes / sizeof(struct script_call);

	script->sent_bytes %= sizeof(struct script_call);
	script->pending.len -= calls;
	if (calls)
		memmove(script->pending.at, script->pending.at + calls,
			script->pending.len * sizeof(struct script_call));
}

/* A script that calls sys.exit(0) has seen all that it wants to. */
int script_flush(struct script *script)
{
	size_t size = script->pending.len * sizeof(struct script_call);
	char byte;

	if (!script->pid) {
		script->pending.len = 0;
		return 0;
	}
	while (script->sent_bytes < size) {
		ssize_t sent = send(script->socket, (char *)script->pending.at + script->sent_bytes,
				    size - script->sent_bytes,
				    MSG_NOSIGNAL | (script->live ? MSG_DONTWAIT : 0));

		if (sent < 0 && errno == EAGAIN)
			break;
		if (sent < 0)
			return reap(script);
		script->sent_bytes += sent;
	}
	drop_sent(script);
	return recv(script->socket, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN ? 0 :
										     reap(script);
}

int script_finish(struct script *script)
{
	script->live = false;
	return script_flush(script) ?: script->pid ? reap(script) : 0;
}

void script_close(struct script *script)
{
	if (script->pid) {
		kill(script->pid, SIGKILL);
		close_at(&script->socket);
		waitpid(script->pid, NULL, 0);
	}
	vec_free(&script->pending);
}
