/* What the files for HotSpot share. */
#pragma once

#include "stacks/runtimes/runtime.h"

/* What only the loader needs, as in struct hotspot_layout. */
struct hotspot {
	unsigned int major;
	uint16_t flags; /* ConstMethod */
	uint16_t source_index; /* ConstantPool; in version 11, InstanceKlass */
	uint16_t symbol_length, symbol_text; /* Symbol */
	uint16_t method, places, places_end, scopes, metadata; /* nmethod */
	uint16_t immutable_data, mutable_data; /* nmethod, if the layout has offsets */
	uint16_t pool_bytes, place_bytes; /* the sizes of ConstantPool and PcDesc */
};

/* The members of hotspot_runtime. */
enum recognition hotspot_recognise(struct installation *found, const struct candidate *candidate);
void hotspot_describe(struct installation *installation, struct remote *remote,
		      const union script_facts *any, size_t size, bool lines,
		      struct script_code *code);
