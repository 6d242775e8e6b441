/* System calls, by where they say what they wait on. Each architecture has its own numbers. */
#pragma once

#define CALL_ARGUMENTS 4

enum call {
	CALL_NONE, /* the thread is in none: it took a fault, say */
	CALL_OTHER,
	CALL_READ, /* from the descriptor that is its first argument, as for the next four */
	CALL_WRITE,
	CALL_ON_DESCRIPTOR,
	CALL_CONNECT,
	CALL_FILE_LOCK, /* flock and fcntl */
	CALL_POLL,
	CALL_SELECT,
	CALL_EPOLL,
	CALL_IO_URING,
	CALL_FUTEX,
	CALL_WAIT4,
	CALL_WAITID,
};

#define FUTEX_WAIT 0
#define FUTEX_WAIT_BITSET 9
#define FUTEX_COMMAND 127
