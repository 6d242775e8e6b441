#include "agent/order.h"

#include <sys/eventfd.h>
#include <utlist.h>

#include "base/cleanup.h"

void order_free(struct order *order)
{
	kept_free(order->profile);
	answer_free(order->answer);
	question_free(&order->question);
	free(order->file_name);
	free(order->refusal);
	free(order->body);
	free(order);
}

int mailbox_open(struct mailbox *mailbox)
{
	*mailbox = (struct mailbox){ PTHREAD_MUTEX_INITIALIZER, NULL,
				     eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	if (mailbox->bell < 0)
		return log_error(-errno, "cannot start the HTTP server: %m; raise ulimit -n");
	return 0;
}

void mailbox_close(struct mailbox *mailbox)
{
	close_at(&mailbox->bell);
}

void mailbox_ring(struct mailbox *mailbox)
{
	eventfd_write(mailbox->bell, 1);
}

void mailbox_post(struct mailbox *mailbox, struct order *order)
{
	pthread_mutex_lock(&mailbox->lock);
	LL_APPEND(mailbox->orders, order);
	pthread_mutex_unlock(&mailbox->lock);
	mailbox_ring(mailbox);
}

struct order *mailbox_take(struct mailbox *mailbox)
{
	struct order *order;
	eventfd_t rings;

	eventfd_read(mailbox->bell, &rings);
	pthread_mutex_lock(&mailbox->lock);
	order = mailbox->orders;
	if (order)
		mailbox->orders = order->next;
	pthread_mutex_unlock(&mailbox->lock);
	return order;
}
