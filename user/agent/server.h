/* The thread that talks to clients. It answers /healthz and /metrics whatever the others do. */
#pragma once

#include "agent/exchange.h"

struct server;

/* Takes over `listener`. Without a `token`, anyone may ask. */
int server_open(struct server **server, int listener, const char *token, struct exchange *exchange);
/* Begins to answer. Metrics must have been published. */
int server_start(struct server *self);
/*
 * Once no other thread touches an order: sends those that are filled, refuses the rest, and frees
 * them all. Takes NULL too.
 */
void server_close(struct server *self);
