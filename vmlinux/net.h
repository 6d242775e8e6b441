/* Sockets. */
#pragma once

#include "core.h"

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define IPPROTO_MPTCP 262
#define SOCK_DGRAM 2
#define TCP_LISTEN 10
#define SOCK_BINDADDR_LOCK 4
#define SOCK_BINDPORT_LOCK 8
#define UNIX_PATH_MAX 108

struct in6_addr {
	struct {
		__u8 u6_addr8[16];
	} CORE in6_u;
} CORE;

struct sock_common {
	__u32 skc_daddr, skc_rcv_saddr;
	unsigned int skc_hash;
	__u16 skc_dport, skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
} CORE;

struct sock {
	struct sock_common __sk_common;
	__u8 sk_userlocks : 4;
	__u16 sk_type, sk_protocol;
	__u32 sk_max_ack_backlog;
	struct pid *sk_peer_pid;
} CORE;

struct socket {
	struct sock *sk;
} CORE;

struct sockaddr_un {
	char sun_path[UNIX_PATH_MAX];
} CORE;

struct unix_address {
	struct {
		struct {
			int counter;
		} CORE refs;
	} CORE refcnt;
	int len;
	struct sockaddr_un name[];
} CORE;

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
} CORE;
