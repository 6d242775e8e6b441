/* What a thread waits on. A wait carries an object's id, and the loader is told its name once. */
#pragma once

#include "abi/stacks.h"

#define OBJECT_TEXT_SIZE 512
#define KNOWN_OBJECT_SETS 16384
#define OBJECT_ALLOWANCES 4096
/* One stack may bring so many new objects at once, and then one in each NEW_OBJECT_EVERY_NS. */
#define NEW_OBJECTS_AT_ONCE 256
#define NEW_OBJECT_EVERY_NS 100000000ULL
/* The object of a wait this long is named however many came before it. */
#define ALWAYS_NAMED_NS 10000000ULL

enum object_kind {
	OBJECT_NONE,
	OBJECT_FILE,
	OBJECT_DEVICE,
	OBJECT_SOCKET,
	OBJECT_PIPE,
	OBJECT_LOCK,
	OBJECT_PROCESS,
	OBJECT_CGROUP,
	OBJECT_KINDS,
};

/* Which members of a record make up the name. */
enum name_form {
	NAME_TEXT,
	NAME_PATH,
	NAME_LOOKUP, /* `text`, which starts from `path` unless it is absolute */
	NAME_ANONYMOUS, /* `text` is the kind of a file that has no path */
	NAME_INET,
	NAME_UNIX, /* `number` bytes of `text` */
	NAME_PIPE, /* `number` is its inode */
	NAME_VARIABLE, /* `number` is its address */
	NAME_KERNEL_MUTEX, /* `text` is its symbol, or else its address */
	NAME_KERNEL_RWSEM,
	NAME_GIL,
	NAME_MONITOR, /* `number` is its address */
};

enum socket_side {
	SIDE_UNKNOWN,
	SIDE_CLIENT, /* it connected */
	SIDE_SERVER, /* it was accepted */
	SIDE_LISTENER,
};

/*
 * An id is a hash of all that goes into the name, and of the holder, so it never comes to mean
 * something else. A bare kind stands for the objects of that kind that were too many to name.
 */
static inline __u64 object_id(enum object_kind kind, __u64 hash)
{
	return mix(hash, kind) | 1ULL << 63;
}

static inline bool is_unnamed_object(__u64 id)
{
	return id && id < OBJECT_KINDS;
}

struct inet_name {
	__u8 address[16]; /* IPv4 has the first four */
	__u16 family, protocol;
	__u16 port; /* in the host's order; 0 for a server's client */
	__u16 unused;
};

/* Where a variable lies in a program or a library. All is 0 for other memory. */
struct variable_place {
	__u64 image;
	__u64 area_offset; /* in the file, of the last area before it that maps the file */
	__u64 distance; /* from the start of that area */
};

/* Members that the form does not use are zero, and `text` is empty. */
struct object_record {
	struct record_header header;
	__u64 id;
	struct object_facts {
		__u8 kind, form, side;
		__u8 unused[5];
		__u32 holder_pid, holder_tid; /* 0 without one */
		char holder_comm[COMM_SIZE];
		char device[32]; /* that a file lies on */
		__u64 number;
		struct inet_name inet;
		struct variable_place variable;
	} facts;
	char text[OBJECT_TEXT_SIZE];
	struct reversed_path path;
};
