/* Names that would break a format or take over a terminal: of threads, wakers and a function. */

#include "claim.h"

static const char *const names[] = {
	"a;b;c",
	"ends in 123",
	"line\nbreak\r",
	"\"quoted\\",
	"\xc0\xaf\xff",
	"\xe2\x82\xac ok",
	"half \xe2\x82",
	"\033]0;title\a",
	"\302\2332J",
	"--",
	"",
};

void odd_function(void) __asm__("\"odd;name\033[2J\xff\"");

FRAME void odd_function(void)
{
	doze();
}

FRAME static void *named(void *name)
{
	name_thread(name);
	odd_function();
	claim_dozes("named", "...;doze;odd%name%;named;<root>");
	return NULL;
}

/* Each thread's exit wakes the main thread, so each is a waker as well. */
int main(void)
{
	gate("ready");
	for (size_t i = 0; i < COUNT_OF(names); i++)
		pthread_join(start_thread_at(named, names[i]), NULL);
	gate("done");
	return 0;
}
