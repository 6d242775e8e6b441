/* Where HotSpot keeps what a walk needs, and what the walk tells the loader. */
#pragma once

#include "abi/types.h"

/* So much is read of a code heap, of a blob of code and of a ConstMethod. */
#define HOTSPOT_HEAP_BYTES 264
#define HOTSPOT_BLOB_BYTES 384
#define HOTSPOT_METHOD_BYTES 48
/* From the frame pointer of an interpreted frame. */
#define HOTSPOT_SLOT_METHOD (-24)

/* Members of 16 bits are offsets in the structure that their comment names, unless it says else. */
struct hotspot_layout {
	__u64 heaps, interpreter, call_stub_return; /* the addresses of variables */
	__u16 array_length, array_data; /* GrowableArray */
	__u16 heap_low, heap_high, heap_map, heap_shift; /* CodeHeap */
	__u16 stub_buffer, stub_limit; /* StubQueue */
	__u16 header_size, frame_size, frame_complete, code_begin; /* CodeBlob */
	__u16 compile_id, original_pc, deopt_handlers[2]; /* nmethod */
	__u16 const_method; /* Method */
	__u16 constants, name_index, code_size; /* ConstMethod */
	__u16 pool_holder, class_name, symbol_hash; /* ConstantPool, Klass and Symbol */
	__u16 pending_monitor; /* JavaThread */
	__u16 block_bytes, nmethod_bytes, const_method_bytes; /* sizes */
	bool has_offsets; /* a blob has offsets from its start, in place of pointers to its parts */
};

enum hotspot_form {
	HOTSPOT_INTERPRETED,
	HOTSPOT_COMPILED,
};

#define HOTSPOT_NOWHERE 0xffffffffU

/* A frame. The loader reads the names, and believes them if `check` still holds afterwards. */
struct hotspot_facts {
	__u64 address; /* of a Method, or of an nmethod */
	__u64 check; /* see hotspot_method_check(); of an nmethod, its compile id */
	__u32 position; /* in its bytecode or machine code, or HOTSPOT_NOWHERE */
	__u16 form;
	__u16 class_hash; /* HotSpot's own, of the class's name; 0 if that was not in memory */
};

static inline __u64 hotspot_method_check(__u64 const_method, __u64 class_name, __u16 name_index)
{
	return mix(mix(mix(0, const_method), class_name), name_index);
}
