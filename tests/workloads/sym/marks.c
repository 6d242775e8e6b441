#include "mark.h"

void exported(void);

INLINED void inner(int middle_line, int outer_line)
{
	mark("inner@%d\tmiddle@%d\texported@%d", __LINE__, middle_line, outer_line);
}

INLINED void middle(int outer_line)
{
	inner(__LINE__, outer_line);
}

OUTLINED void exported(void)
{
	middle(__LINE__);
}

/* The constant argument makes gcc name it hidden.constprop.0. */
static OUTLINED void hidden(int offset)
{
	mark("hidden@%d", __LINE__ + offset);
}

int main(void)
{
	exported();
	hidden(0);
	return linger();
}
