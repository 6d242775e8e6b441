/* The files of io_uring's requests: the one that a worker serves, and the one that ends a wait. */
#pragma once

#include "objects/search.h"
#include "waitqueue.h"

/* 0 for any other task, and for an idle worker. */
__noinline __u64 file_of_io_worker(__u64 address)
{
	const struct task_struct *task = (const void *)address;
	const struct io_worker *worker;
	const struct io_kiocb *request;
	const void *work;

	if (!bpf_core_field_exists(struct io_worker, cur_work) ||
	    !(BPF_CORE_READ(task, flags) & PF_IO_WORKER))
		return 0;
	worker = BPF_CORE_READ(task, worker_private);
	work = BPF_CORE_READ(worker, cur_work);
	request = container_by_core(work, struct io_kiocb, work);
	return work ? (__u64)BPF_CORE_READ(request, file) : 0;
}

static __always_inline __u64 newest_file_on(const void *list, const struct io_ring_ctx *ring)
{
	const struct io_kiocb *request =
		container_by_core(read_word(list), struct io_kiocb, io_task_work);

	return BPF_CORE_READ(request, ctx) == ring ? (__u64)BPF_CORE_READ(request, file) : 0;
}

/* A request is handed to its thread to finish, on one of two lists, or a worker finishes it. */
__noinline __u64 file_that_ends_io_uring(struct object_search *search)
{
	const struct io_uring_task *own;
	const struct io_ring_ctx *ring;
	const struct task_struct *task;
	__u64 file;

	if (!search || !bpf_core_field_exists(struct io_uring_task, task_list))
		return 0;
	task = searched_task(search);
	own = BPF_CORE_READ(task, io_uring);
	ring = BPF_CORE_READ(own, last);
	if (!ring)
		return 0;
	file = newest_file_on(&own->task_list, ring);
	if (!file && bpf_core_field_exists(ring->work_llist))
		file = newest_file_on(&ring->work_llist, ring);
	if (!file && bpf_core_field_exists(ring->work_list))
		file = newest_file_on(&ring->work_list, ring);
	return file ?: file_of_io_worker(search->waker);
}
