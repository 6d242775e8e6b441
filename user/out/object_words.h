/* Objects in words for people. The caller frees each result, which is untrusted text. */
#pragma once

#include "model/causes.h"

/* As one frame of a stack: "[tcp 10.0.0.7:5432]". */
char *object_frame(const struct object *object);
/* To follow "waited for": "/var/db/log on vda", "a client on tcp 10.0.0.9". */
char *object_words(const struct object *object);
/* To follow those: ", held by reloader (pid 7)". It is empty without a holder. */
char *holder_words(const struct object *object);
/* What a thread waited for: its object if that has a name, and else its kind of wait. */
char *awaited_words(enum wait_kind kind, const struct object *object);
