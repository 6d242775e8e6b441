#include "model/table.h"
#include "out/formats.h"

static json_t *holder_json(const struct holder *holder)
{
	json_t *json;

	if (!holder->comm)
		return json_null();
	json = json_object();
	row_set_number(json, "pid", holder->pid);
	row_set_number(json, "tid", holder->tid);
	row_set_text(json, "comm", holder->comm);
	return json;
}

json_t *waited_object_json(const struct object *object)
{
	json_t *json;

	if (!object)
		return json_null();
	json = json_object();
	row_set_text(json, "kind", object_kind_name(object->kind));
	row_set_text(json, "name", object->name);
	json_object_set_new(json, "holder", holder_json(&object->holder));
	if (object->device)
		row_set_text(json, "device", object->device);
	if (object->side)
		row_set_text(json, "side", socket_side_name(object->side));
	return json;
}
