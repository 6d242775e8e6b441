#include "cmd/command.h"

extern const struct command offwake_command;
extern const struct command why_command;
extern const struct command stalls_command;
extern const struct command wall_command;
extern const struct command kwork_command;
extern const struct command throttle_command;
extern const struct command pmu_sched_audit_command;
extern const struct command stat_command;
extern const struct command spe_command;
extern const struct command report_command;
extern const struct command agent_command;
extern const struct command doctor_command;

/* clang-format off */
const struct command *const commands[] = {
	&offwake_command,
	&why_command,
	&stalls_command,
	&wall_command,
	&kwork_command,
	&throttle_command,
	&pmu_sched_audit_command,
	&stat_command,
	&spe_command,
	&report_command,
	&agent_command,
	&doctor_command,
	NULL,
};
/* clang-format on */
