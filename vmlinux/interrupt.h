/* Interrupt handlers. */
#pragma once

#include "core.h"

struct irqaction {
	const char *name;
} CORE;

struct hrtimer {
	int (*function)(struct hrtimer *);
} CORE;
