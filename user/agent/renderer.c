#include "agent/renderer.h"

#include <malloc.h>
#include <poll.h>

#include "base/cleanup.h"
#include "base/thread.h"
#include "base/util.h"

static void render(struct exchange *exchange, struct order *order)
{
	uint64_t began_ns = now_ns();

	if (order->kind == WANTS_PAGE)
		order->profile = history_sum(&order->slices);
	history_free(&order->slices);
	order->body = output_render(order->format, &order->profile->report, &order->size);
	kept_free(take_ptr(order->profile));
	if (order->kind == WANTS_PAGE)
		exchange->page_allowed_ns = rest_after(began_ns);
	mailbox_post(&exchange->to_server, order);
	malloc_trim(0); /* or the largest profile would set the memory for good */
}

static void work(void *context)
{
	struct renderer *self = context;
	struct mailbox *mailbox = &self->exchange->to_renderer;

	for (;;) {
		bool stopping = self->stopping;
		struct order *order = mailbox_take(mailbox);

		if (order)
			render(self->exchange, order);
		else if (stopping)
			return;
		else if (!self->stopping) /* whose ring may just have been taken */
			poll(&(struct pollfd){ mailbox->bell, POLLIN, 0 }, 1, -1);
	}
}

int renderer_start(struct renderer *renderer, struct exchange *exchange)
{
	int err;

	*renderer = (struct renderer){ .exchange = exchange };
	err = thread_start(&renderer->thread, "renderer", work, renderer);
	renderer->running = !err;
	return err ? log_error(err, "cannot start a thread: %m; raise the limit on tasks") : 0;
}

void renderer_stop(struct renderer *renderer)
{
	if (!renderer->running)
		return;
	renderer->stopping = true;
	mailbox_ring(&renderer->exchange->to_renderer);
	pthread_join(renderer->thread, NULL);
	renderer->running = false;
}
