#include "agent/renderer.h"

#include <ctype.h>
#include <limits.h>
#include <malloc.h>
#include <poll.h>

#include "base/cleanup.h"
#include "base/gzip.h"
#include "base/thread.h"
#include "base/util.h"

/* Only such bytes as need no quoting in a header or a shell. */
static char *file_name_of(const struct report *report, enum format format)
{
	time_t start = (time_t)(report_start_time(report) / NS_PER_S);
	autofree char *host = xstrndup(report->provenance.host ?: "host", HOST_NAME_MAX);
	char time[32];

	for (char *at = host; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr(".-", *at))
			*at = '_';
	strftime(time, sizeof(time), "%Y%m%dT%H%M%SZ", gmtime_r(&start, &(struct tm){}));
	return xasprintf("%s-%s-%s%s", report->command, host, time, format_extension(format));
}

static void write_body(struct order *order)
{
	const struct report *report =
		order->answer ? &order->answer->report : &order->profile->report;
	struct output output;

	output_open_memory(&output, order->format, &order->body, &order->size);
	if (order->answer)
		answer_write(order->answer, &output, output_write);
	else
		output_write(&output, report);
	output_close(&output);
	order->file_name = file_name_of(report, order->format);
	answer_free(take_ptr(order->answer));
	kept_free(take_ptr(order->profile));
	if (order->gzip) {
		autofree char *plain = order->body;

		order->body = gzip_bytes(plain, &order->size);
	}
}

static void render(struct exchange *exchange, struct order *order)
{
	uint64_t began_ns = now_ns();

	if (!order->refusal)
		write_body(order);
	if (order->kind == WANTS_HISTORY)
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
