/* From a place in an image to the functions there. */
#include "abi/objects.h"
#include "base/util.h"
#include "stacks/image.h"
#include "sym/files/files.h"

#define MAX_INLINED 128

static bool name_from_file(struct images *images, struct objfile *file, uint64_t offset,
			   struct code_place place, struct pool *pool, frame_list *named)
{
	struct symbol symbols[MAX_INLINED];
	size_t count = objfile_symbolize(file, offset, images->lines, pool, symbols, MAX_INLINED);

	images->cut_short += count == MAX_INLINED;
	for (size_t i = 0; i < count; i++) {
		const struct stack_frame function = {
			.kind = FRAME_NATIVE,
			.name = symbols[i].name,
			.source = symbols[i].source ? basename(symbols[i].source) : NULL,
			.line = symbols[i].source ? symbols[i].line : 0,
			.place = place,
			.inlined = place.file && i + 1 < count,
		};

		vec_push(named, frame_intern(pool, function));
	}
	return count;
}

static const struct stack_frame *unnamed(const struct image *image, struct frame frame,
					 const struct code_file *file, struct pool *pool)
{
	if (frame.image == IMAGE_SIGNAL)
		return frame_mark(pool, FRAME_SIGNAL);
	if (frame.image == IMAGE_GAP || is_script_frame(frame))
		return frame_mark(pool, FRAME_GAP);
	return frame_intern(pool,
			    (struct stack_frame){
				    .kind = FRAME_UNNAMED,
				    .name = image ? basename(image->mapped.path) : "[unknown]",
				    .place = { file, frame.offset },
			    });
}

static bool name_jit_code(struct image *image, struct frame frame, struct pool *pool,
			  frame_list *named)
{
	const char *name = image ? jit_name(image->jit, frame.offset) : NULL;
	const struct stack_frame function = { .kind = FRAME_JIT, .name = name };
	const struct stack_frame address = { .kind = FRAME_UNNAMED,
					     .name = "[anon]",
					     .place.offset = without_edition(frame.offset) };

	vec_push(named, frame_intern(pool, name ? function : address));
	return name;
}

static void name_file_code(struct images *images, struct image *image, struct frame frame,
			   bool places, struct pool *pool, frame_list *named)
{
	uint64_t offset = frame.offset;
	struct objfile *code = image ? image_file_at(image, &offset) : NULL;
	struct code_place place = {};
	struct code_file file;

	/* An unnamed frame in an archive is still shown by its offset in that. */
	if (image && image->is_moved_text)
		frame.offset = offset;
	if (places && image) {
		file.path = frame.image == IMAGE_VDSO ? "[vdso]" : image->mapped.path;
		file.build_id = code ? objfile_build_id(code) : NULL;
		place = (struct code_place){ &file, offset };
	}
	if (image && image->is_moved_text && !code)
		vec_push(named, unnamed(NULL, frame, NULL, pool));
	else if (!code || !name_from_file(images, code, offset, place, pool, named))
		vec_push(named, unnamed(image, frame, place.file, pool));
}

bool images_name(struct images *images, struct frame frame, bool places, struct pool *pool,
		 frame_list *named)
{
	struct image *image = image_held(images, frame.image);
	bool settled = true;

	file_take_setbacks();
	if (frame.image & IMAGE_ANONYMOUS)
		settled = name_jit_code(image, frame, pool, named);
	else
		name_file_code(images, image, frame, places, pool, named);
	if (image) {
		image->named = true;
		image->setbacks |= file_take_setbacks();
	}
	return settled;
}

char *images_variable(struct images *images, const struct variable_place *place)
{
	struct image *image = image_held(images, place->image);
	char *name;

	if (!image || !image->file)
		return NULL;
	file_take_setbacks();
	name = objfile_variable(image->file, place);
	image->setbacks |= file_take_setbacks();
	return name;
}
