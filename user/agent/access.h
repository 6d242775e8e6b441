/* Where the agent listens, and whom it answers. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* "127.0.0.1:9477", "[::1]:9477", "localhost:9477", or ":9477" for all of IPv4 and IPv6. */
int address_parse(const char *text, union address *address);
bool address_is_loopback(const union address *address);
/* The caller frees it. */
char *address_text(const union address *address);
/* Returns a listening socket. A port of 0 is replaced by the one that the kernel chose. */
int address_listen(union address *address);

/* The caller frees `*token`. */
int token_read(const char *path, char **token);
/* `header` is Authorization's value or NULL: the token as Bearer, or as any user's password. */
bool token_is_given(const char *token, const char *header);
