/* Which objects the running kernel cannot name. */
#pragma once

/* For doctor. Warns of the first that its types show. */
void warn_of_unnamed_objects(void);
