#include "cmd/command.h"

extern const struct command offwake_command;
extern const struct command doctor_command;

const struct command *const commands[] = {
	&offwake_command,
	&doctor_command,
	NULL,
};
