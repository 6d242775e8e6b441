/* The thread that makes files of profiles, which can take a second for a large one. */
#pragma once

#include "agent/exchange.h"

struct renderer {
	struct exchange *exchange;
	pthread_t thread;
	bool running;
	atomic_bool stopping;
};

int renderer_start(struct renderer *renderer, struct exchange *exchange);
/* Lets it finish the orders that it has. Takes one that never started too. */
void renderer_stop(struct renderer *renderer);
