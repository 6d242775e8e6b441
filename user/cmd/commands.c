#include "cmd/command.h"

extern const struct command doctor_command;

const struct command *const commands[] = {
	&doctor_command,
	NULL,
};
