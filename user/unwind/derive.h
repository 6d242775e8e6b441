/* Works out unwind rules from machine code that comes without any. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "unwind/spans.h"

/*
 * Covers all of `code`, with offsets that count from its start. The code may begin and end in the
 * middle of a function. What cannot be worked out gets RULE_FRAME_POINTER.
 */
span_list derive_spans(const uint8_t *code, size_t size);
