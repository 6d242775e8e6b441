#include "agent/access.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

#define BACKLOG 128
#define MAX_TOKEN 1024
#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool parse_host(char *host, uint16_t port, union address *address)
{
	*address = (union address){};
	if (!*host) {
		address->v6.sin6_family = AF_INET6;
		address->v6.sin6_port = htons(port);
		return true;
	}
	if (*host == '[' && has_suffix(host, "]")) {
		host[strlen(host) - 1] = '\0';
		address->v6.sin6_family = AF_INET6;
		address->v6.sin6_port = htons(port);
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
	}
	address->v4.sin_family = AF_INET;
	address->v4.sin_port = htons(port);
	return inet_pton(AF_INET, streq(host, "localhost") ? "127.0.0.1" : host,
			 &address->v4.sin_addr) == 1;
}

int address_parse(const char *text, union address *address)
{
	autofree char *host = xstrdup(text);
	char *colon = strrchr(host, ':');

	if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
		unsigned long port = strtoul(colon + 1, NULL, 10);

		*colon = '\0';
		if (port <= UINT16_MAX && parse_host(host, port, address))
			return 0;
	}
	return log_usage("invalid --listen '%s'; give a numeric address and a port, such as "
			 "127.0.0.1:9477 or [::1]:9477",
			 text);
}

bool address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

char *address_text(const union address *address)
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET6)
		return xasprintf("[%s]:%u",
				 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
				 ntohs(address->v6.sin6_port));
	return xasprintf("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			 ntohs(address->v4.sin_port));
}

static int cannot_listen(const union address *address, int err)
{
	autofree char *text = address_text(address);
	const char *remedy = "give --listen an address that this machine has";

	if (err == -EADDRINUSE)
		remedy = "stop what holds the port, or give --listen another";
	else if (err == -EACCES)
		remedy = "give --listen a port above 1023";
	return log_error(err, "cannot listen on %s: %m; %s", text, remedy);
}

/* [::] stands for the addresses of both families, whatever net.ipv6.bindv6only says. */
static int open_socket(union address *address)
{
	const int type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
	autoclose int fd = socket(address->any.sa_family, type, 0);

	if (address->any.sa_family != AF_INET6 || !IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr))
		return take_fd(&fd);
	if (fd < 0 && errno == EAFNOSUPPORT) {
		*address = (union address){ .v4 = { AF_INET, address->v6.sin6_port } };
		return socket(AF_INET, type, 0);
	}
	if (fd < 0 || setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int)))
		return -1;
	return take_fd(&fd);
}

int address_listen(union address *address)
{
	autoclose int fd = open_socket(address);
	socklen_t size = sizeof(*address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, &address->any, size) || listen(fd, BACKLOG) ||
	    getsockname(fd, &address->any, &size))
		return cannot_listen(address, -errno);
	return take_fd(&fd);
}

int token_read(const char *path, char **token)
{
	autofclose FILE *file = fopen(path, "re");
	char text[2 * MAX_TOKEN];
	size_t size = file ? fread(text, 1, sizeof(text) - 1, file) : 0, length = 0;
	const char *start, *end;

	if (!file || ferror(file))
		return log_error(-errno, "cannot read the token in %s: %m; check --token-file",
				 path);
	text[size] = '\0';
	start = after_prefix(text, BYTE_ORDER_MARK) ?: text;
	start += strspn(start, BLANKS);
	while (start[length] > ' ' && start[length] <= '~')
		length++;
	end = start + length + strspn(start + length, BLANKS);
	if (!length || length > MAX_TOKEN || end != text + size || !feof(file))
		return log_usage("%s does not hold a token; give it one word of 1 to %d ASCII "
				 "characters, as from: head -c 24 /dev/urandom | base64",
				 path, MAX_TOKEN);
	*token = xstrndup(start, length);
	return 0;
}

/* Up to the first character that is not base64. */
static char *decode_base64(const char *text)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *bytes = xcalloc(strlen(text) + 1, 1), *to = bytes;
	unsigned int bits = 0, count = 0;

	for (const char *digit; *text && (digit = strchr(digits, *text)); text++) {
		bits = bits << 6 | (digit - digits);
		count += 6;
		if (count >= 8) {
			count -= 8;
			*to++ = (char)(bits >> count);
		}
	}
	return bytes;
}

/* The time that it takes does not depend on where the two differ. */
static bool matches(const char *token, const char *guess)
{
	size_t length = strlen(token), guessed = strlen(guess);
	volatile unsigned char difference = length != guessed;

	for (size_t i = 0; i < guessed; i++)
		difference |= guess[i] ^ token[i % length];
	return !difference;
}

static const char *after_scheme(const char *header, const char *scheme)
{
	size_t length = strlen(scheme);

	if (!header || strncasecmp(header, scheme, length) || header[length] != ' ')
		return NULL;
	return header + length + strspn(header + length, " ");
}

bool token_is_given(const char *token, const char *header)
{
	const char *bearer = after_scheme(header, "Bearer");
	autofree char *login = decode_base64(after_scheme(header, "Basic") ?: "");
	const char *colon = strchr(login, ':');

	return bearer ? matches(token, bearer) : colon && matches(token, colon + 1);
}
