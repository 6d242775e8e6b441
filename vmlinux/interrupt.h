/* Interrupt handlers. */
#pragma once

#include "core.h"

struct irqaction {
	const char *name;
} CORE;
