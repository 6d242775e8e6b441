/* Protocol buffers, written straight to a stream. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdio.h>

struct protobuf_stream {
	ProtobufCBuffer buffer;
	FILE *out;
};

static inline void protobuf_append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
	fwrite_unlocked(data, 1, size, ((struct protobuf_stream *)buffer)->out);
}

static inline void protobuf_write(FILE *out, const ProtobufCMessage *message)
{
	struct protobuf_stream stream = { { protobuf_append }, out };

	protobuf_c_message_pack_to_buffer(message, &stream.buffer);
}
