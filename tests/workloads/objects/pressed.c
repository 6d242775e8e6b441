/*
 * pressed HOW FILE: runs into its cgroup's memory limit until it is killed.
 *
 * `write` dirties more of FILE than fits, `read` goes round and round in it, `grow` takes memory
 * that cannot be reclaimed, and `direct` reads a block device.
 */
#include <fcntl.h>

#include "../workload.h"

#define BLOCK 65536
#define BLOCKS 512

int main(int argc, char **argv)
{
	static char block[BLOCK] __attribute__((aligned(4096)));
	int file;

	MUST(argc == 3);
	file = open(argv[2], *argv[1] == 'd' ? O_RDONLY | O_DIRECT : O_RDWR | O_CREAT, 0600);
	MUST(file >= 0);
	for (off_t i = 0;; i = (i + 1) % BLOCKS) {
		if (*argv[1] == 'w') {
			MUST(pwrite(file, block, BLOCK, i * BLOCK) == BLOCK);
		} else if (*argv[1] == 'g') {
			char *volatile taken = malloc(BLOCK);

			memset(taken, 1, BLOCK);
		} else {
			MUST(pread(file, block, BLOCK, i * BLOCK) >= 0);
		}
	}
}
