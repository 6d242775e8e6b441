#include "agent/exchange.h"

#include "base/util.h"

/* Work for clients takes at most about one part in so many of the time. */
#define REST_FACTOR 20
#define MIN_REST_NS (200 * NS_PER_MS)
#define MAX_REST_NS (2 * NS_PER_S)

struct exchange exchange_new(void)
{
	return (struct exchange){ .to_desk.bell = -1,
				  .to_renderer.bell = -1,
				  .to_server.bell = -1 };
}

int exchange_open(struct exchange *exchange)
{
	return mailbox_open(&exchange->to_desk)		    ?:
		       mailbox_open(&exchange->to_renderer) ?:
							      mailbox_open(&exchange->to_server);
}

void exchange_close(struct exchange *exchange)
{
	mailbox_close(&exchange->to_desk);
	mailbox_close(&exchange->to_renderer);
	mailbox_close(&exchange->to_server);
	snapshot_free(atomic_exchange(&exchange->newest, NULL));
}

void snapshot_free(struct snapshot *snapshot)
{
	if (snapshot)
		free(snapshot->text);
	free(snapshot);
}

uint64_t rest_after(uint64_t began_ns)
{
	uint64_t now = now_ns();

	return now + MIN(MAX((now - began_ns) * REST_FACTOR, MIN_REST_NS), MAX_REST_NS);
}
