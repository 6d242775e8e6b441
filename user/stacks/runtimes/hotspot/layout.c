/* Tells HotSpot's version, and takes its offsets from the process. */
#include <stdio.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "runtime_code.h"
#include "stacks/runtimes/hotspot/hotspot.h"
#include "stacks/runtimes/hotspot/structs.h"

/* Compiled code is freed only after a collection or a sweep has seen it on no stack. */
#define TRUST_NS (16 * NS_PER_MS)

#define VALUE(name) vm_value(structs, name, NULL)

/* The VM's own version will not do, as that of Java 8 begins with 25. */
static bool read_version(struct installation *found, struct vm_structs *structs,
			 const struct candidate *candidate)
{
	uint64_t variable = VALUE("Abstract_VM_Version::_s_internal_vm_info_string");
	const char *version;
	char text[256];

	remote_string(candidate->remote, remote_word(candidate->remote, candidate->bias + variable),
		      text, sizeof(text));
	version = strstr(text, "JRE (");
	if (!version)
		return false;
	version += strlen("JRE (");
	snprintf(found->version, VERSION_SIZE, "%.*s", (int)strcspn(version, "+-)"), version);
	((struct hotspot *)found->own)->major = strtoul(version, NULL, 10);
	return true;
}

static void read_code_cache(struct hotspot_layout *layout, struct vm_structs *structs)
{
	uint64_t memory = VALUE("CodeHeap::_memory");

	layout->heaps = VALUE("CodeCache::_heaps");
	layout->interpreter = VALUE("AbstractInterpreter::_code");
	layout->call_stub_return = VALUE("StubRoutines::_call_stub_return_address");
	layout->array_length =
		vm_value(structs, "GrowableArrayBase::_len", "GenericGrowableArray::_len");
	layout->array_data = VALUE("GrowableArray<int>::_data");
	layout->heap_low = memory + VALUE("VirtualSpace::_low");
	layout->heap_high = memory + VALUE("VirtualSpace::_high");
	layout->heap_map = VALUE("CodeHeap::_segmap") + VALUE("VirtualSpace::_low");
	layout->heap_shift = VALUE("CodeHeap::_log2_segment_size");
	layout->block_bytes = VALUE("HeapBlock");
	layout->stub_buffer = VALUE("StubQueue::_stub_buffer");
	layout->stub_limit = VALUE("StubQueue::_buffer_limit");
}

static void read_blobs(struct hotspot_layout *layout, struct hotspot *own,
		       struct vm_structs *structs)
{
	layout->has_offsets = own->major >= 25;
	layout->header_size = VALUE("CodeBlob::_header_size");
	layout->frame_size = VALUE("CodeBlob::_frame_size");
	layout->frame_complete = VALUE("CodeBlob::_frame_complete_offset");
	layout->nmethod_bytes = VALUE("nmethod");
	layout->compile_id = VALUE("nmethod::_compile_id");
	layout->original_pc = VALUE("nmethod::_orig_pc_offset");
	own->places = VALUE("nmethod::_scopes_pcs_offset");
	own->place_bytes = VALUE("PcDesc");
	if (layout->has_offsets) {
		layout->code_begin = VALUE("CodeBlob::_code_offset");
		layout->deopt_handlers[0] = VALUE("nmethod::_deopt_handler_offset");
		layout->deopt_handlers[1] = VALUE("nmethod::_deopt_mh_handler_offset");
		own->method = VALUE("nmethod::_method");
		own->scopes = own->places_end = VALUE("nmethod::_scopes_data_offset");
		own->metadata = VALUE("CodeBlob::_relocation_size");
		own->immutable_data = VALUE("nmethod::_immutable_data");
		own->mutable_data = VALUE("CodeBlob::_mutable_data");
	} else {
		layout->code_begin = VALUE("CodeBlob::_code_begin");
		layout->deopt_handlers[0] = VALUE("CompiledMethod::_deopt_handler_begin");
		layout->deopt_handlers[1] = VALUE("CompiledMethod::_deopt_mh_handler_begin");
		own->method = VALUE("CompiledMethod::_method");
		own->scopes = VALUE("CompiledMethod::_scopes_data_begin");
		own->places_end = VALUE("nmethod::_dependencies_offset");
		own->metadata = VALUE("nmethod::_metadata_offset");
	}
}

static void read_methods(struct hotspot_layout *layout, struct hotspot *own,
			 struct vm_structs *structs)
{
	layout->const_method = VALUE("Method::_constMethod");
	layout->constants = VALUE("ConstMethod::_constants");
	layout->name_index = VALUE("ConstMethod::_name_index");
	layout->code_size = VALUE("ConstMethod::_code_size");
	layout->const_method_bytes = VALUE("ConstMethod");
	layout->pool_holder = VALUE("ConstantPool::_pool_holder");
	layout->class_name = VALUE("Klass::_name");
	/* After 11, the hash is the upper half of a word that it shares with a count. */
	layout->symbol_hash = own->major == 11 ? VALUE("Symbol::_identity_hash") :
						 VALUE("Symbol::_hash_and_refcount") + 2;
	own->flags = vm_value(structs, "ConstMethod::_flags", "ConstMethod::_flags._flags");
	own->source_index = own->major == 11 ? VALUE("InstanceKlass::_source_file_name_index") :
					       VALUE("ConstantPool::_source_file_name_index");
	own->symbol_length = VALUE("Symbol::_length");
	own->symbol_text = VALUE("Symbol::_body");
	own->pool_bytes = VALUE("ConstantPool");
}

/* A walk reads only so much of each structure. */
static bool fits_walk(const struct hotspot_layout *layout, const struct hotspot *own)
{
	return MAX(MAX(layout->heap_high, layout->heap_map), layout->heap_shift) <
		       HOTSPOT_HEAP_BYTES &&
	       layout->nmethod_bytes <= HOTSPOT_BLOB_BYTES &&
	       MAX(layout->name_index, layout->code_size) < HOTSPOT_METHOD_BYTES &&
	       own->place_bytes;
}

enum recognition hotspot_recognise(struct installation *found, const struct candidate *candidate)
{
	cleanup_with(vm_structs_free) struct vm_structs all = {};
	struct runtime_layout *layout = &found->table.layout;
	struct vm_structs *structs = &all;
	struct hotspot *own = found->own;

	if (!candidate_symbol(candidate, "gHotSpotVMStructs"))
		return RUNTIME_IS_OTHER;
	if (!vm_structs_read(structs, candidate) || !read_version(found, structs, candidate))
		return RUNTIME_IS_UNREADABLE;
	/* The tables say where members are, but not how they are encoded. */
	if (own->major != 11 && own->major != 17 && own->major != 21 && own->major != 25)
		return RUNTIME_IS_UNKNOWN;
	*layout = (struct runtime_layout){
		.kind = RUNTIME_HOTSPOT,
		.on_stack = true,
		.trust_ns = TRUST_NS,
		.slots = { HOTSPOT_SLOT_METHOD, HOTSPOT_SLOT_BYTECODE, HOTSPOT_SLOT_METHOD },
	};
	read_code_cache(&layout->hotspot, structs);
	read_blobs(&layout->hotspot, own, structs);
	read_methods(&layout->hotspot, own, structs);
	layout->hotspot.pending_monitor = vm_value(structs, "JavaThread::_current_pending_monitor",
						   "Thread::_current_pending_monitor");
	return !structs->lacks_one && fits_walk(&layout->hotspot, own) ? RUNTIME_IS_KNOWN :
									 RUNTIME_IS_UNKNOWN;
}
