#include "spe/record/absence.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/open.h"
#include "spe/record/system.h"

#define LOG_SIZE (4 << 20)
#define BARE_METAL "SPE needs bare metal, so in a cloud choose a bare-metal instance"
#define KPTI_OFF \
	"boot with kpti=off, at a cost in security: that gives up the defence against Meltdown"

static bool file_has(const char *path, const char *part)
{
	autofree char *line = read_first_line("%s%s", spe_system_root(), path);

	return line && strstr(line, part);
}

static bool exists(const char *path)
{
	autofree char *whole = xasprintf("%s%s", spe_system_root(), path);

	return access(whole, F_OK) == 0;
}

/* Arm has no instruction that tells, so this goes by what firmware says. */
static bool in_virtual_machine(const char *log)
{
	static const char *const products[] = { "KVM",	  "QEMU",      "Virtual",
						"VMware", "Parallels", "Google Compute Engine" };
	static const char vendor[] = "/sys/class/dmi/id/sys_vendor";
	static const char product[] = "/sys/class/dmi/id/product_name";

	for (size_t i = 0; i < ARRAY_SIZE(products); i++)
		if (file_has(product, products[i]) || file_has(vendor, products[i]))
			return true;
	return (file_has(vendor, "Amazon EC2") && !file_has(product, ".metal")) ||
	       file_has("/sys/firmware/devicetree/base/compatible", "linux,dummy-virt") ||
	       exists("/sys/hypervisor/type") || strstr(log, "All CPU(s) started at EL1");
}

/* KASLR can turn it on in cores that Meltdown spares, and then only the log says so. */
static bool kpti_is_on(const char *log)
{
	return strstr(log, "profiling buffer inaccessible") ||
	       strstr(log, "Kernel page table isolation (KPTI)") ||
	       file_has("/sys/devices/system/cpu/vulnerabilities/meltdown", "PTI") ||
	       file_has("/proc/cmdline", "kpti=on") || file_has("/proc/cmdline", "kpti=1");
}

struct reason {
	const char *cause, *remedy;
};

static struct reason find_reason(const char *log)
{
	if (in_virtual_machine(log) && kpti_is_on(log))
		return (struct reason){ "this is a virtual machine (VM), and KPTI is on",
					BARE_METAL ", and if KPTI is on there too, " KPTI_OFF };
	if (in_virtual_machine(log))
		return (struct reason){ "this is a virtual machine (VM)", BARE_METAL };
	if (kpti_is_on(log))
		return (struct reason){ "KPTI is on, which hides the buffer from the hardware",
					KPTI_OFF };
	if (strstr(log, "owned by higher exception level"))
		return (struct reason){ "the firmware or a hypervisor keeps it for itself",
					"enable SPE in the firmware's settings" };
	/* The second is the wording of 6.12, which says the same of other devices. */
	if (strstr(log, "SPE must be homogeneous") ||
	    strstr(log, "arm,spe-v1: must be homogeneous"))
		return (struct reason){ "the cores differ in SPE, which ACPI cannot describe",
					"boot with a device tree" };
	if (!exists("/sys/bus/platform/drivers/arm_spe_pmu"))
		return (struct reason){ "the module arm_spe_pmu is not loaded",
					"run modprobe arm_spe_pmu, which needs a kernel built with "
					"CONFIG_ARM_SPE_PMU" };
	return (struct reason){
		"the CPU lacks SPE, or the firmware names no interrupt for it",
		*log ? "look for an SPE setting or an update of the firmware" :
		       "run as root, as the kernel's log may tell of KPTI or firmware"
	};
}

int spe_explain_absence(const char *aside)
{
	autofree char *log = xcalloc(LOG_SIZE + 1, 1);
	struct utsname name;
	struct reason reason;

	spe_system_uname(&name);
	if (!after_prefix(name.machine, "aarch64"))
		return log_unsupported(
			"there is no SPE PMU to record with: this machine is %s, not "
			"arm64%s; record on an arm64 machine, and bring the file here "
			"for spe report",
			name.machine, aside);
	spe_system_log(log, LOG_SIZE);
	reason = find_reason(log);
	return log_unsupported("there is no SPE PMU to record with: %s%s; %s", reason.cause, aside,
			       reason.remedy);
}
