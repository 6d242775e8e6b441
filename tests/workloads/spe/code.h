/* The shape of the two libraries in which generated program counters lie. */
#pragma once

#define FUNCTIONS 2000
#define FUNCTION_SIZE 256
