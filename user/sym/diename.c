#include "sym/diename.h"

#include <dwarf.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sym/demangle.h"

#define MAX_HOPS 8
#define MAX_SCOPES 32

/* What an entry and those that it refers to say about a function. */
struct naming {
	const char *mangled, *plain;
	Dwarf_Die declaration;
};

static struct naming gather(struct units *units, const Dwarf_Die *die)
{
	struct naming naming = { .declaration = *die };
	Dwarf_Die *at = &naming.declaration;

	for (int hop = 0; hop < MAX_HOPS && !naming.mangled; hop++) {
		const char *linkage = units_string(units, at, DW_AT_linkage_name) ?:
					      units_string(units, at, DW_AT_MIPS_linkage_name);

		/* In C, a linkage name is an internal alias such as __GI_read. */
		if (linkage && is_mangled(linkage))
			naming.mangled = linkage;
		naming.plain = naming.plain ?: units_string(units, at, DW_AT_name);
		if (!units_follow(units, at, DW_AT_abstract_origin, at) &&
		    !units_follow(units, at, DW_AT_specification, at))
			break;
	}
	return naming;
}

static char *demangled(const char *mangled)
{
	autofree char *name = xstrndup(mangled, SYMBOL_NAME_MAX - 1);

	strip_symbol_suffixes(name);
	return demangle(name);
}

/* Entries do not know their parents. Steps from `scope` to its child that is or holds `die`. */
static bool step_towards(Dwarf_Die *scope, const Dwarf_Die *die)
{
	Dwarf_Die child, next;

	if (dwarf_child(scope, &child) != 0)
		return false;
	while (dwarf_siblingof(&child, &next) == 0 && next.addr > child.addr &&
	       next.addr <= die->addr)
		child = next;
	*scope = child;
	return child.addr < die->addr;
}

static void append_name(char path[SYMBOL_NAME_MAX], const char *name)
{
	autofree char *joined =
		xasprintf("%s%s%.*s", path, *path ? "::" : "", SYMBOL_NAME_MAX, name);

	*(char *)mempcpy(path, joined, strnlen(joined, SYMBOL_NAME_MAX - 1)) = '\0';
}

static void append_scope(struct units *units, Dwarf_Die *scope, const char *member,
			 char path[SYMBOL_NAME_MAX])
{
	struct naming naming = gather(units, scope);
	const char *unnamed = after_prefix(member, "operator()") ? "{lambda}" : "{unnamed type}";
	autofree char *whole = NULL;

	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		append_name(path, naming.plain ?: "(anonymous namespace)");
		break;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		append_name(path, naming.plain ?: unnamed);
		break;
	case DW_TAG_subprogram:
		if (naming.mangled) {
			whole = demangled(naming.mangled);
			path[0] = '\0';
		}
		append_name(path, whole ?: naming.plain ?: "{unnamed}");
		break;
	default:
		break;
	}
}

static bool has_scopes(Dwarf_Die *root)
{
	Dwarf_Attribute value;
	Dwarf_Word language = 0;

	dwarf_formudata(dwarf_attr(root, DW_AT_language, &value), &language);
	return language != DW_LANG_C89 && language != DW_LANG_C99 && language != DW_LANG_C11;
}

char *die_function_name(struct units *units, Dwarf_Die *die)
{
	struct naming naming = gather(units, die);
	char path[SYMBOL_NAME_MAX] = {};
	Dwarf_Die scope;

	if (naming.mangled)
		return demangled(naming.mangled);
	if (!naming.plain)
		return NULL;
	/* gcc gives no linkage name to what has internal linkage. */
	if (dwarf_diecu(&naming.declaration, &scope, NULL, NULL) && has_scopes(&scope))
		for (int depth = 0; depth < MAX_SCOPES && step_towards(&scope, &naming.declaration);
		     depth++)
			append_scope(units, &scope, naming.plain, path);
	append_name(path, naming.plain);
	return xstrdup(path);
}
