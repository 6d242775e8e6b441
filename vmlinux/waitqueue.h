/* What poll, select, epoll and io_uring keep while a thread waits in them. */
#pragma once

#include "fs.h"
#include "sched.h"

struct qspinlock {
	__u8 locked;
} CORE;

struct wait_queue_head {
	struct {
		struct {
			struct qspinlock raw_lock;
		} CORE rlock;
	} CORE lock;
} CORE;

struct wait_queue_entry {
	void *private;
	struct list_head entry;
} CORE;

struct poll_table_entry {
	struct file *filp;
	struct wait_queue_entry wait;
	struct wait_queue_head *wait_address;
} CORE;

struct poll_table_page {
	struct poll_table_page *next;
	struct poll_table_entry *entry;
	struct poll_table_entry entries[];
} CORE;

struct poll_wqueues {
	struct poll_table_page *table;
	struct task_struct *polling_task;
	int inline_index;
	struct poll_table_entry inline_entries[1];
} CORE;

struct epitem {
	struct list_head rdllink;
	struct {
		struct file *file;
	} CORE ffd;
} CORE;

struct eventpoll {
	struct wait_queue_head wq;
	struct list_head rdllist;
	struct epitem *ovflist;
	struct file *file;
} CORE;

/* Each list starts with a pointer to its newest node, whether it is an llist or an mpscq. */
struct io_uring_task {
	const struct io_ring_ctx *last;
	struct {
	} task_list;
} CORE;

struct io_ring_ctx {
	struct {
	} work_llist, work_list;
} CORE;

struct io_kiocb {
	struct file *file;
	struct io_ring_ctx *ctx;
	struct {
	} io_task_work, work;
} CORE;

struct io_worker {
	struct io_wq_work *cur_work;
} CORE;
