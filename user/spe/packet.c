#include "spe/packet.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

static struct spe_packet read_extended(const uint8_t *at, size_t left, uint64_t position)
{
	const struct spe_packet cut = { .kind = SPE_PACKET_CUT, .size = left };
	struct spe_packet packet;

	if (left < 2)
		return cut;
	if (at[1] == 0) {
		size_t alignment = 2U << (at[0] & 0xf);
		size_t size = alignment - position % alignment;

		return size > left ? cut : (struct spe_packet){ SPE_PACKET_PADDING, .size = size };
	}
	if ((at[1] & 0xf8) == 0x98)
		packet = spe_packet_with(SPE_PACKET_COUNTER, 0, at + 1, left - 1, 2);
	else if ((at[1] & 0xf8) == 0xb0)
		packet = spe_packet_with(SPE_PACKET_ADDRESS, 0, at + 1, left - 1, 8);
	else
		return (struct spe_packet){ .kind = SPE_PACKET_BAD, .size = 1 };
	packet.index = (at[0] & 3) << 3 | (at[1] & 7);
	packet.size++;
	return packet;
}

struct spe_packet spe_packet_read_rare(const uint8_t *at, size_t left, uint64_t position)
{
	size_t payload_bytes = 1U << (*at >> 4 & 3);

	if ((*at & 0xfc) == 0x20)
		return read_extended(at, left, position);
	if ((*at & 0xcf) == 0x42)
		return spe_packet_with(SPE_PACKET_EVENTS, 0, at, left, payload_bytes);
	if ((*at & 0xcf) == 0x43)
		return spe_packet_with(SPE_PACKET_SOURCE, 0, at, left, payload_bytes);
	return (struct spe_packet){ .kind = SPE_PACKET_BAD, .size = 1 };
}

PRINTF(2, 3) static void append(char *text, const char *format, ...)
{
	size_t length = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + length, SPE_TEXT_SIZE - length, format, args);
	va_end(args);
}

static void append_if(char *text, bool condition, const char *word)
{
	if (condition)
		append(text, " %s", word);
}

static void describe_events(uint64_t events, char *text)
{
	static const char *const names[] = {
		"EXCEPTION-GEN", "RETIRED",   "L1D-ACCESS",    "L1D-REFILL",	   "TLB-ACCESS",
		"TLB-REFILL",	 "NOT-TAKEN", "MISPRED",       "LLC-ACCESS",	   "LLC-REFILL",
		"REMOTE-ACCESS", "ALIGNMENT", [16] = "TXN",    "SVE-PARTIAL-PRED", "SVE-EMPTY-PRED",
		"L2D-ACCESS",	 "L2D-MISS",  "DATA-MODIFIED", "RECENTLY-FETCHED", "SNOOPED",
		"STREAMING-SVE", "SME-UNIT",
	};

	append(text, "EV");
	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++) {
		if (names[bit] && events >> bit & 1) {
			append(text, " %s", names[bit]);
			events &= ~(UINT64_C(1) << bit);
		}
	}
	if (events)
		append(text, " 0x%" PRIx64, events);
}

static void describe_vector(uint64_t operation, char *text)
{
	append(text, " EVLEN %u", 32U << (operation >> 4 & 7));
}

static void describe_access(uint64_t operation, char *text)
{
	uint64_t subclass = operation & 0xfe;

	append(text, "%s", operation & 1 ? "ST" : "LD");
	append_if(text, subclass == 0x00, "GP-REG");
	append_if(text, subclass == 0x04, "SIMD-FP");
	append_if(text, subclass == 0x10, "UNSPEC-REG");
	append_if(text, subclass == 0x30, "NV-SYSREG");
	if (spe_is_extended_access(operation)) {
		append_if(text, operation & 0x04, "AT");
		append_if(text, operation & 0x08, "EXCL");
		append_if(text, operation & 0x10, "AR");
	} else if ((operation & 0x0a) == 0x08) {
		describe_vector(operation, text);
		append_if(text, operation & 0x04, "PRED");
		append_if(text, operation & 0x80, "SG");
	}
}

static void describe_operation(unsigned int class, uint64_t operation, char *text)
{
	if (class == SPE_CLASS_MEMORY) {
		describe_access(operation, text);
	} else if (class == SPE_CLASS_BRANCH) {
		append(text, "B");
		append_if(text, operation & 1, "COND");
		append_if(text, operation & 2, "IND");
	} else if (class != SPE_CLASS_OTHER) {
		append(text, "OP-TYPE 0x%" PRIx64 " (%u)", operation, class);
	} else if ((operation & 0x89) == 0x08) {
		append(text, "SVE-OTHER");
		describe_vector(operation, text);
		append_if(text, operation & 2, "FP");
		append_if(text, operation & 4, "PRED");
	} else {
		append(text, "OTHER %s", operation & 1 ? "COND-SELECT" : "INSN-OTHER");
	}
}

static void describe_address(unsigned int index, uint64_t payload, char *text)
{
	static const char *const code[] = {
		[SPE_ADDRESS_PC] = "PC",
		[SPE_ADDRESS_TARGET] = "TGT",
		[SPE_ADDRESS_PREVIOUS_TARGET] = "PBT",
	};
	unsigned int top = payload >> 56;

	if (index == SPE_ADDRESS_DATA)
		append(text, "VA 0x%" PRIx64, payload);
	else if (index == SPE_ADDRESS_PHYSICAL)
		append(text, "PA 0x%" PRIx64 " ns=%u ch=%u pat=%x", payload & SPE_ADDRESS_BITS,
		       top >> 7, top >> 6 & 1, top & 0xf);
	else if (index < ARRAY_SIZE(code))
		append(text, "%s 0x%" PRIx64 " el%u ns=%u", code[index], payload & SPE_ADDRESS_BITS,
		       spe_exception_level(payload), top >> 7);
	else
		append(text, "ADDR 0x%" PRIx64 " (%u)", payload, index);
}

void spe_packet_describe(const struct spe_packet *packet, char text[static SPE_TEXT_SIZE])
{
	static const char *const counters[] = { "TOT", "ISSUE", "XLAT" };
	static const char *const plain[] = { "BAD", "CUT", "PAD", "END" };

	*text = '\0';
	switch (packet->kind) {
	case SPE_PACKET_TIMESTAMP:
		return append(text, "TS %" PRIu64, packet->payload);
	case SPE_PACKET_EVENTS:
		return describe_events(packet->payload, text);
	case SPE_PACKET_SOURCE:
		return append(text, "DATA-SOURCE %" PRIu64, packet->payload);
	case SPE_PACKET_CONTEXT:
		return append(text, "CONTEXT 0x%" PRIx64 " el%u", packet->payload,
			      packet->index + 1);
	case SPE_PACKET_OPERATION:
		return describe_operation(packet->index, packet->payload, text);
	case SPE_PACKET_COUNTER:
		if (packet->index >= ARRAY_SIZE(counters))
			return append(text, "LAT %" PRIu64 " (%u)", packet->payload, packet->index);
		return append(text, "LAT %" PRIu64 " %s", packet->payload, counters[packet->index]);
	case SPE_PACKET_ADDRESS:
		return describe_address(packet->index, packet->payload, text);
	default:
		return append(text, "%s", plain[packet->kind]);
	}
}
