/* Frames of C between two of Go. */
void backInGo(void);
void c_outer(void);

static volatile int calls;

__attribute__((noinline)) static void c_inner(void)
{
	backInGo();
	calls++;
}

void c_outer(void)
{
	c_inner();
	calls++;
}
