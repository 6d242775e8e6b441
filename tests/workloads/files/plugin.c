/* A library that needs no relocation. NAME is its inner function, and ROOM that one's frame size.
 */

#ifndef NAME
#define NAME in_ash
#define ROOM 16
#endif

void enter(void (*callee)(void));

__attribute__((noinline, noclone)) static void NAME(void (*callee)(void))
{
	volatile char room[ROOM];

	room[0] = 0;
	callee();
	(void)room[0];
}

void enter(void (*callee)(void))
{
	NAME(callee);
}
