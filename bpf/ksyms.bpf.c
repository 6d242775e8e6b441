/* Names kernel addresses with the kernel's own %ps, which works where kallsyms shows zeros. */
#include "lib/base.h"

__u64 address;
char name[512];

SEC("raw_tp")
int name_address(void *ctx)
{
	static const char format[] = "%ps";
	__u64 argument = address;

	return bpf_snprintf(name, sizeof(name), format, &argument, sizeof(argument)) < 0;
}
