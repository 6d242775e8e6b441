/* Sockets, by their remote end. Those that have none go by their own address. */
#pragma once

#include <bpf/bpf_endian.h>

#include "net.h"
#include "objects/memo.h"

#define UNIX_NAME_WORDS 14

static __always_inline void read_address(struct inet_name *name, const struct sock_common *common,
					 bool own)
{
	__u64 *words = (void *)name->address;

	if (name->family == AF_INET) {
		words[0] = own ? BPF_CORE_READ(common, skc_rcv_saddr) :
				 BPF_CORE_READ(common, skc_daddr);
	} else if (bpf_core_field_exists(common->skc_v6_daddr)) {
		if (own)
			bpf_core_read(words, sizeof(name->address), &common->skc_v6_rcv_saddr);
		else
			bpf_core_read(words, sizeof(name->address), &common->skc_v6_daddr);
	}
}

/* Sending gives a UDP socket a port too, but nobody knows it by that. */
static __always_inline bool is_listener(const struct sock *sock, __u16 protocol)
{
	if (protocol != IPPROTO_UDP)
		return BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_LISTEN;
	return BPF_CORE_READ_BITFIELD_PROBED(sock, sk_userlocks) &
	       (SOCK_BINDADDR_LOCK | SOCK_BINDPORT_LOCK);
}

static __always_inline void name_inet_socket(struct object_search *search, const struct sock *sock,
					     __u16 family)
{
	struct inet_name name = { .family = family,
				  .protocol = BPF_CORE_READ(sock, sk_protocol),
				  .port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport)) };
	enum socket_side side = name.port ? SIDE_CLIENT : SIDE_LISTENER;
	const __u64 *words = (const void *)&name;

	if (name.protocol != IPPROTO_TCP && name.protocol != IPPROTO_UDP &&
	    name.protocol != IPPROTO_MPTCP)
		return;
	if (!name.port) {
		if (!is_listener(sock, name.protocol))
			return;
		name.port = BPF_CORE_READ(sock, __sk_common.skc_num);
	} else if (BPF_CORE_READ(sock, sk_max_ack_backlog)) {
		/* An accepted socket is a copy of its listener, backlog and all. */
		side = SIDE_SERVER;
		name.port = 0;
	}
	read_address(&name, &sock->__sk_common, side == SIDE_LISTENER);
	if (!is_new_object(search, OBJECT_SOCKET,
			   mix(mix(mix(mix(0, side), words[0]), words[1]), words[2])))
		return;
	search->record.facts.form = NAME_INET;
	search->record.facts.side = side;
	search->record.facts.inet = name;
	announce_object(search);
}

/* The name has `length` bytes, and is at the start of the search's copy of the stack. */
__noinline int name_unix_address(struct object_search *search, __u32 length, __u32 side)
{
	__u64 hash = mix(mix(0, length), side);

	if (!search)
		return 0;
	for (__u32 i = 0; i < UNIX_NAME_WORDS && i * 8 < length; i++)
		hash = mix(hash, search->stack[i]);
	if (!is_new_object(search, OBJECT_SOCKET, hash))
		return 0;
	search->record.facts.form = NAME_UNIX;
	search->record.facts.side = side;
	search->record.facts.number = length;
	__builtin_memcpy(search->record.text, search->stack, UNIX_NAME_WORDS * 8);
	return announce_object(search);
}

/* Makes room for the name in a struct sockaddr_un of `size` bytes, and returns its length. */
static __always_inline __u64 begin_unix_name(struct object_search *search, __u32 size)
{
	__u64 length = size > sizeof(short) ? size - sizeof(short) : 0;

	__builtin_memset(search->stack, 0, UNIX_NAME_WORDS * 8);
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(length) : "i"(UNIX_PATH_MAX));
	return length;
}

/*
 * The server's end shares its listener's address. The kernel knows the peer as the process that
 * listened or connected. For a pair that is only its creator, so a pair gets no holder.
 */
static __always_inline void name_unix_socket(struct object_search *search, const struct sock *sock)
{
	const struct unix_sock *own = (const void *)sock;
	const struct unix_sock *peer = (const void *)BPF_CORE_READ(own, peer);
	const struct unix_address *address = BPF_CORE_READ(own, addr);
	const struct unix_address *remote = peer ? BPF_CORE_READ(peer, addr) : NULL;
	enum socket_side side = peer ? SIDE_SERVER : SIDE_LISTENER;
	__u64 length;

	if (remote && (!address || BPF_CORE_READ(address, refcnt.refs.counter) <=
					   BPF_CORE_READ(remote, refcnt.refs.counter))) {
		address = remote;
		side = SIDE_CLIENT;
	}
	if (!address) {
		name_unix_address(search, 0, SIDE_UNKNOWN);
		return;
	}
	if (peer)
		search->holder = task_of_pid(BPF_CORE_READ(sock, sk_peer_pid));
	length = begin_unix_name(search, BPF_CORE_READ(address, len));
	bpf_probe_read_kernel(search->stack, length,
			      (const void *)address + bpf_core_field_offset(address->name) +
				      sizeof(short));
	name_unix_address(search, length, side);
}

__noinline int name_socket(struct object_search *search, __u64 file)
{
	const struct file *open = (const void *)file;
	const struct socket *socket = BPF_CORE_READ(open, private_data);
	const struct sock *sock = BPF_CORE_READ(socket, sk);
	__u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);

	if (!search)
		return 0;
	if (family == AF_INET || family == AF_INET6) {
		name_inet_socket(search, sock, family);
		/* TCP has a hash of both ends there, and then their ports. */
		if (BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP)
			remember_file(search, open, &sock->__sk_common.skc_hash);
	} else if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
		name_unix_socket(search, sock);
		if (BPF_CORE_READ(sock, sk_type) != SOCK_DGRAM)
			remember_file(search, open, &((const struct unix_sock *)sock)->peer);
	}
	return 0;
}

/* A Unix socket that waits for room in a backlog has no peer yet. False for other families. */
static __always_inline bool name_unix_destination(struct object_search *search,
						  struct task_struct *foreign)
{
	__u64 address = search->arguments[1], length;
	__u16 family;

	if (read_user(&family, sizeof(family), address, foreign) || family != AF_UNIX)
		return false;
	length = begin_unix_name(search, search->arguments[2]);
	if (!read_user(search->stack, length, address + sizeof(family), foreign))
		name_unix_address(search, length, SIDE_CLIENT);
	return true;
}
