/* Downloads of debug files through libdebuginfod, each on a thread of the process that asks. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/*
 * Starts the download for a build id in hexadecimal, or looks how it is going, and never waits.
 * When it is done, the file's path in debuginfod's cache replaces the id, and its length is
 * returned. Otherwise the result is -EINPROGRESS, -ENOENT if no server has the file, or -EIO.
 */
ssize_t fetch_poll(char *id_then_path, size_t size);
