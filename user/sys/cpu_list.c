#include "sys/cpu_list.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/util.h"

#define ONLINE "/sys/devices/system/cpu/online"
#define CPU_LIMIT 65536

static bool read_cpu(const char **text, unsigned long *cpu)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, &end, 10);
	*text = end;
	return *cpu < CPU_LIMIT;
}

bool cpu_list_read(const char *text, id_list *cpus)
{
	do {
		unsigned long first, last;

		if (!read_cpu(&text, &first))
			return false;
		last = first;
		if (*text == '-') {
			text++;
			if (!read_cpu(&text, &last))
				return false;
		}
		if (last < first || cpus->len > CPU_LIMIT)
			return false;
		while (first <= last)
			vec_push(cpus, first++);
	} while (*text++ == ',');
	return !text[-1];
}

static bool includes(const id_list *all, const id_list *some)
{
	autofree bool *present = xcalloc(CPU_LIMIT, sizeof(*present));

	vec_each(cpu, all)
		present[*cpu] = true;
	vec_each(cpu, some)
		if (!present[*cpu])
			return false;
	return true;
}

int cpu_list_parse(const char *option, const char *text, id_list *cpus)
{
	autofclose FILE *file = fopen(ONLINE, "re");
	autofree char *line = NULL;
	id_list online = {};
	size_t size = 0;
	bool valid;

	if (!file || getline(&line, &size, file) < 0)
		return log_error(-errno, "cannot read " ONLINE ": %m; mount /sys read-only");
	line[strcspn(line, "\n")] = '\0';
	valid = cpu_list_read(line, &online) && cpu_list_read(text, cpus) &&
		includes(&online, cpus);
	vec_free(&online);
	return valid ? 0 :
		       log_usage("invalid %s '%s'; choose from the online CPUs, %s, as numbers and "
				 "ranges separated by commas",
				 option, text, line);
}
