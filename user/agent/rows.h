/* Reads a report's tables by the names that JSON gives them. What is missing is empty, or 0. */
#pragma once

#include "base/util.h"
#include "model/report.h"

static inline const json_t *rows_of(const struct report *report, const char *key)
{
	vec_each(table, &report->tables)
		if ((*table)->key && streq((*table)->key, key))
			return (*table)->rows;
	return NULL;
}

static inline const char *text_at(const json_t *row, const char *key)
{
	return json_string_value(json_object_get(row, key)) ?: "";
}

static inline uint64_t number_at(const json_t *row, const char *key)
{
	return json_integer_value(json_object_get(row, key));
}
