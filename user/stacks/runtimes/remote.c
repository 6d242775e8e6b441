#include "stacks/runtimes/remote.h"

#include "base/util.h"

#define PAGES_PER_QUESTION 4096
#define READS_PER_QUESTION (1U << 20)

void remote_begin(struct remote *remote, struct witness witness, uint64_t since_ns)
{
	remote->witness = witness;
	remote->since_ns = since_ns;
	remote->failed = false;
	remote->budget = PAGES_PER_QUESTION;
	remote->reads_left = READS_PER_QUESTION;
}

static bool peek(const struct remote *remote, uint32_t tid, uint64_t address, void *to, size_t size,
		 uint64_t *switches)
{
	const struct peeker *peeker = &remote->peeker;

	return peeker->read &&
	       peeker->read(peeker->context, (pid_t)tid, address, to, size, switches);
}

/* The witness may have exited, and so may the process's first thread. */
static const uint8_t *page_at(struct remote *remote, uint64_t address)
{
	struct remote_page *page = &remote->pages[(mix(0, address) >> 32) % REMOTE_PAGES];
	struct witness witness = remote->witness;
	uint64_t switches;

	if (page->pid && page->pid == witness.pid && page->address == address &&
	    page->read_ns >= remote->since_ns)
		return page->is_there ? page->bytes : NULL;
	if (!remote->budget || !address)
		return NULL;
	remote->budget--;
	page->pid = witness.pid;
	page->address = address;
	page->read_ns = now_ns();
	page->is_there = peek(remote, witness.tid, address, page->bytes, REMOTE_PAGE, &switches) ||
			 (witness.pid != witness.tid &&
			  peek(remote, witness.pid, address, page->bytes, REMOTE_PAGE, &switches));
	return page->is_there ? page->bytes : NULL;
}

bool remote_read(struct remote *remote, uint64_t address, void *to, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		uint64_t into = (address + done) % REMOTE_PAGE;
		const uint8_t *page =
			remote->reads_left ? page_at(remote, address + done - into) : NULL;

		if (!page) {
			memset(to, 0, size);
			remote->failed = true;
			return false;
		}
		remote->reads_left--;
		step = MIN(size - done, REMOTE_PAGE - into);
		memcpy((char *)to + done, page + into, step);
	}
	return true;
}

bool remote_gather(struct remote *remote, const struct peek_item *items, size_t count, void *to)
{
	const struct peeker *peeker = &remote->peeker;

	return peeker->gather &&
	       peeker->gather(peeker->context, (pid_t)remote->witness.tid, items, count, to);
}

uint64_t remote_number(struct remote *remote, uint64_t address, size_t size)
{
	uint64_t number = 0;

	remote_read(remote, address, &number, size);
	return number;
}

void remote_string(struct remote *remote, uint64_t address, char *to, size_t size)
{
	size_t length = 0;

	while (length + 1 < size && (to[length] = (char)remote_byte(remote, address + length)))
		length++;
	to[length] = 0;
}

bool remote_has_rested(struct remote *remote, uint64_t sp, uint64_t switches)
{
	uint64_t now = 0;
	char byte;

	return switches && peek(remote, remote->witness.tid, sp, &byte, 1, &now) && now == switches;
}
