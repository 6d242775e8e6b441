#include "run/signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"

static sigset_t ending_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

int signals_catch(struct signals *signals, sigset_t *original)
{
	sigset_t caught = ending_signals();

	sigaddset(&caught, SIGCHLD);
	sigaddset(&caught, SIGPIPE); /* these two become errors of the write */
	sigaddset(&caught, SIGXFSZ);
	signal(SIGCHLD, SIG_DFL);
	pthread_sigmask(SIG_BLOCK, &caught, original);
	*signals = (struct signals){ .fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK) };
	if (signals->fd < 0)
		return log_error(-errno, "cannot catch signals: %m; raise ulimit -n");
	return 0;
}

unsigned int signals_read(struct signals *signals)
{
	struct signalfd_siginfo info;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info))
		signals->count += info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM ||
				  info.ssi_signo == SIGHUP;
	return signals->count;
}

void signals_release(void)
{
	sigset_t ending = ending_signals();

	pthread_sigmask(SIG_UNBLOCK, &ending, NULL);
}
