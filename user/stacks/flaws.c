/* What images lacked, as a report's losses. */
#include <inttypes.h>

#include "base/util.h"
#include "stacks/image.h"
#include "sym/files/files.h"
#include "sym/files/reader.h"

static const struct loss_kind unreadable_files = {
	"unreadable_files",
	"mapped files could not be opened, so frames of theirs lack names; -v lists them, and "
	"--symfs can supply copies",
};

static const struct loss_kind damaged_files = {
	"damaged_files",
	"mapped files, or their debug files, are damaged or not ELF, so some frames have no names; "
	"-v lists them",
};

static const struct loss_kind refused_maps = {
	"refused_perf_maps",
	"a /tmp/perf-PID.map was not used, so JIT frames have no names; make it a readable regular "
	"file that belongs to the process's user or to root",
};

static const struct loss_kind bad_map_lines = {
	"bad_perf_map_lines",
	"lines of a /tmp/perf-PID.map could not be used; each must read START SIZE NAME",
};

static const struct loss_kind inlining_too_deep = {
	"inlining_too_deep",
	"frames had 128 or more functions inlined into one another, and may lack the outer of "
	"those; nothing to do",
};

static const struct loss_kind download_unfinished = {
	"debuginfod_unfinished",
	"debug files had not yet come from debuginfod, so frames lack names; trace for longer, or "
	"fetch them first with debuginfod-find",
};

static const struct loss_kind download_failed = {
	"debuginfod_failed",
	"debug files could not be fetched within 60 s, so frames lack names; check "
	"DEBUGINFOD_URLS, that its cache can be written, and that libdebuginfod1 is installed, "
	"which the static build cannot use",
};

static const struct loss_kind jit_code_replaced = {
	"jit_code_replaced",
	"a runtime kept putting new code where stacks had passed, so a stack that recurred with "
	"the same addresses may have its earlier names; use a shorter --interval",
};

static const struct loss_kind of_setback[SETBACKS] = {
	[SETBACK_HUNG] = { "hung_filesystem",
			   "files lack names and unwind rules, as a file system does not answer; "
			   "revive or unmount" },
	[SETBACK_NO_READER] = { "file_reader_died",
				"files lack names and unwind rules, as the process bpfprof-reader "
				"was killed; start bpfprof again" },
	[SETBACK_NO_DESCRIPTORS] = { "too_many_open_files",
				     "mapped files or their debug files could not be opened, so "
				     "stacks end early or lack names; raise ulimit -Hn" },
	[SETBACK_NO_MEMORY] = { "no_memory_for_files",
				"mapped files or their debug files did not fit in memory, so "
				"stacks end early or lack names; raise ulimit -v or the memory "
				"limit" },
};

/* Lists the mounts in the report, and returns a kind whose advice ends with them. */
static const struct loss_kind *name_mounts(struct images *images, mount_list mounts,
					   struct report *report)
{
	struct loss_kind kind = of_setback[SETBACK_HUNG];
	json_t *list = json_array();

	vec_each(mount, &mounts) {
		autofree char *longer =
			xasprintf("%s%s %s", kind.advice, mount == mounts.at ? "" : ",", *mount);

		kind.advice = intern(&images->messages, longer);
		json_array_append_new(list, json_text(*mount));
	}
	json_object_set_new(report->fields, "hung_mounts", list);
	return intern_bytes(&images->messages, &kind, sizeof(kind));
}

static void count(const struct image *image, const struct loss_kind *kind, struct report *report)
{
	report_add_loss(report, kind, 1);
	log_debug("%s: %s of pid %" PRIu32, kind->name,
		  image->jit ? "the perf map" : image->mapped.path, image->witness.pid);
}

/* A setback counts in every report that it affects, as it may be over by the next. */
static void report_setbacks(struct images *images, struct report *report)
{
	mount_list mounts = reader_take_hung_mounts();
	const struct loss_kind *hung = NULL;

	for (struct image *image = images->table; image; image = image->hh.next) {
		unsigned int setbacks = image->unreported | image->setbacks;

		image->unreported = 0;
		if (setbacks & 1U << SETBACK_HUNG && !hung)
			hung = name_mounts(images, mounts, report);
		for (unsigned int i = 0; i < SETBACKS; i++)
			if (setbacks & 1U << i)
				count(image, i == SETBACK_HUNG ? hung : &of_setback[i], report);
	}
	mount_list_free(mounts);
}

/* After a setback, a sound file can look damaged or absent. */
static const struct loss_kind *flaw_of(const struct image *image)
{
	if (image->setbacks)
		return NULL;
	if (image->jit)
		return jit_map_was_refused(image->jit) ? &refused_maps : NULL;
	if (image->download == DOWNLOAD_FAILED)
		return &download_failed;
	if (image->archive)
		return archive_is_sound(image->archive) ? NULL : &damaged_files;
	if (image->file ? objfile_damaged(image->file) : image->error == -ENOEXEC)
		return &damaged_files;
	return (image->file ? objfile_was_gone(image->file) : image->error) ? &unreadable_files :
									      NULL;
}

void images_report_losses(struct images *images, struct report *report)
{
	report_add_loss(report, &inlining_too_deep, images->cut_short);
	report_add_loss(report, &jit_code_replaced, images->replacements_ignored);
	images->cut_short = images->replacements_ignored = 0;
	report_setbacks(images, report);
	for (struct image *image = images->table; image; image = image->hh.next) {
		const struct loss_kind *flaw = flaw_of(image);

		if (image->jit)
			report_add_loss(report, &bad_map_lines, jit_take_bad_lines(image->jit));
		if (image->named && image->download == DOWNLOAD_RUNNING)
			count(image, &download_unfinished, report);
		if (!flaw || !image->named || image->counted)
			continue;
		image->counted = true;
		count(image, flaw, report);
	}
}
