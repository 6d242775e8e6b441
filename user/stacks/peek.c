#include "stacks/peek.h"

#include <errno.h>

#include "base/util.h"
#include "loader/iterator.h"

int peek_read(void *peeker, pid_t tid, uint64_t address, void *to, size_t size)
{
	const struct peeker *self = peeker;
	struct peek *request = self->request;

	for (size_t done = 0; done < size; done += request->size) {
		int err;

		request->address = address + done;
		request->size = MIN(size - done, PEEK_SIZE);
		request->error = -ESRCH;
		err = iterator_run_on(self->program, tid, NULL) ?: request->error;
		if (err)
			return err;
		memcpy((char *)to + done, request->bytes, request->size);
	}
	return 0;
}
