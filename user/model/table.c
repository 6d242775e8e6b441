#include "model/table.h"

#include "base/cleanup.h"
#include "base/escape.h"
#include "sys/cgroup.h"

json_t *table_add_row(struct table *table)
{
	json_t *row = json_object();

	json_array_append_new(table->rows, row);
	return row;
}

json_t *json_text(const char *text)
{
	autofree char *mended = NULL;

	if (!text)
		return json_null();
	if (escape_changes(text, ESCAPE_UTF8))
		mended = escape(text, ESCAPE_UTF8);
	return json_string_nocheck(mended ?: text);
}

void row_set_text(json_t *row, const char *key, const char *text)
{
	json_object_set_new(row, key, json_text(text));
}

void row_set_number(json_t *row, const char *key, int64_t number)
{
	json_object_set_new(row, key, json_integer(number));
}

void row_set_cgroup(json_t *row, const char *path)
{
	struct cgroup_owner owner;

	row_set_text(row, "cgroup", path);
	cgroup_owner_of(path ?: "", &owner);
	if (owner.container_id[0])
		row_set_text(row, "container_id", owner.container_id);
	if (owner.pod_uid[0])
		row_set_text(row, "pod_uid", owner.pod_uid);
	if (owner.unit[0])
		row_set_text(row, "unit", owner.unit);
}
