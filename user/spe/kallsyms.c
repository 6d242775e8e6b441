#include "spe/kallsyms.h"

#include "base/cleanup.h"

/* The list gives no sizes. Beyond this, an address is more likely in code that it leaves out. */
#define LONGEST_FUNCTION (256 << 10)

struct kallsym {
	uint64_t address;
	uint32_t name;
	bool function;
};

static void add_line(struct kallsyms *kallsyms, char *line)
{
	const char *address = strtok_r(line, " \t", &line), *type = strtok_r(NULL, " \t", &line);
	const char *name = strtok_r(NULL, " \t\r\n", &line);
	struct kallsym symbol = { .name = kallsyms->names.len };

	if (!address || !type || !name || *name == '$')
		return;
	symbol.address = strtoull(address + strcspn(address, "0123456789abcdefABCDEF"), NULL, 16);
	symbol.function = strchr("tTwW", *type) && !has_suffix(name, "etext");
	if (!symbol.address)
		return;
	vec_push(&kallsyms->symbols, symbol);
	do
		vec_push(&kallsyms->names, *name);
	while (*name++);
}

static int by_address(const void *left, const void *right)
{
	const struct kallsym *a = left, *b = right;

	return compare(a->address, b->address) ?: compare(a->name, b->name);
}

int kallsyms_load(struct kallsyms *kallsyms, const char *path)
{
	autofclose FILE *file = fopen(path, "re");
	char line[1024];

	if (!file)
		return -errno;
	while (fscanf(file, " %1023[^\r\n]", line) == 1)
		add_line(kallsyms, line);
	vec_sort(&kallsyms->symbols, by_address);
	return kallsyms->symbols.len ? 0 : -ENODATA;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	vec_free(&kallsyms->symbols);
	vec_free(&kallsyms->names);
}

const char *kallsyms_name(const struct kallsyms *kallsyms, uint64_t address)
{
	size_t low = 0, high = kallsyms->symbols.len;
	const struct kallsym *symbol;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (kallsyms->symbols.at[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	/* The last has no known end, and a list that was cut must not lend its name to the rest. */
	if (!low || low == kallsyms->symbols.len)
		return NULL;
	symbol = &kallsyms->symbols.at[low - 1];
	if (!symbol->function || address - symbol->address >= LONGEST_FUNCTION)
		return NULL;
	return kallsyms->names.at + symbol->name;
}

uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name)
{
	vec_each(symbol, &kallsyms->symbols)
		if (streq(kallsyms->names.at + symbol->name, name))
			return symbol->address;
	return 0;
}
