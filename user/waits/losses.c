#include "waits/losses.h"

const struct loss_kind wait_losses[WAIT_LOSSES] = {
	[LOSS_RING_FULL] = { "ring_buffer_full",
			     "the loader fell behind, so stacks show as [lost] or waits as "
			     "[overflow]; give it a free CPU, and do not stop it or its output" },
	[LOSS_STACK_STORE_FULL] = { "stack_store_full",
				    "new stacks found no room and show as [lost], with their time "
				    "kept; raise --stack-storage-size" },
	[LOSS_KERNEL_UNWINDER] = { "kernel_stack_failed",
				   "the kernel's unwinder was busy or failed, so some kernel "
				   "stacks show as [lost]; nothing to do unless they are many" },
	[LOSS_SELF_CHECK] = { "self_check_disagreed",
			      "a cache gave another stack than a fresh walk; report this" },
	[LOSS_PATH_CUT] = { "path_too_long",
			    "paths of files or cgroups lost their beginning; shorten them to 126 "
			    "components and 2,048 bytes" },
	[LOSS_ROWS_FULL] = { "row_table_full",
			     "waits found no room for a row, and their time is in the row "
			     "[overflow]; raise --stack-storage-size" },
	[LOSS_WAKER_MISSED] = { "waker_missed",
				"waits ended without a wakeup being seen, and their waker shows as "
				"[unknown]; nothing to do unless they are many" },
	[LOSS_SWITCH_MISSED] = { "switch_missed",
				 "the kernel did not report the end of some waits, which was "
				 "worked out from the thread's CPU time; nothing to do unless "
				 "they are many" },
	[LOSS_JOURNAL_FULL] = { "journal_full", "the loader fell behind the switches, so some "
						"waits have their time but "
						"not their cause; give it a free CPU" },
};

static const struct loss_kind cut_short[WALK_ENDS] = {
	[WALK_TOO_DEEP] = { "stack_too_deep",
			    "stacks of more than 1024 frames lost their root; they end in "
			    "[truncated]" },
	[WALK_UNREADABLE] = { "stack_unreadable",
			      "part of a stack was swapped out, unmapped or beyond its copy; those "
			      "stacks end in [truncated]" },
	[WALK_ASTRAY] = { "stack_no_unwind_info",
			  "stacks led into code with neither .eh_frame nor frame pointers, and end "
			  "in [truncated]; build that code with one of them" },
	[WALK_32_BIT] = { "stack_32_bit", "32-bit programs are not unwound; use a 64-bit build" },
	[WALK_NO_TABLE] = { "stack_copy_dropped",
			    "stacks came faster than the loader could finish them, and end in "
			    "[truncated]; give it a free CPU, and leave --unwind at auto" },
	[WALK_GAPS] = { "stack_frames_skipped",
			"stacks led through code that has no unwind rules and may keep no frame "
			"pointer, and say [frames may be missing] there; have it keep one" },
	[WALK_NO_SCRIPTS] = { "script_frames_missing",
			      "a runtime's functions could not be read in time, or were swapped "
			      "out, "
			      "and stacks say [frames may be missing] there; nothing to do unless "
			      "they are many" },
};

const struct loss_kind objects_summed = {
	"objects_summed",
	"waits have their time, but show as [others], as their stack waited on too many objects; "
	"a shorter trace, or --interval, names more of them",
};

void cut_stacks_add(struct cut_stacks *cut, enum walk_end end, const struct wait_sums *sums)
{
	if (end >= WALK_ENDS)
		return;
	cut->count[end] += sums->count;
	cut->ns[end] += sums->blocked_ns;
}

void cut_stacks_report(struct cut_stacks *cut, uint64_t whole_ns, struct report *report)
{
	for (int end = 0; end < WALK_ENDS; end++) {
		if (!cut_short[end].name || !cut->count[end])
			continue;
		report_add_loss(report, &cut_short[end], cut->count[end]);
		report_weigh_loss(report, &cut_short[end], cut->ns[end], whole_ns);
	}
	*cut = (struct cut_stacks){};
}
