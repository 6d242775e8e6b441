# What the writers are built from besides C: protocol buffer schemas, and the HTML page's parts.

PROTOC_C ?= protoc-c
PROTOS := $(patsubst user/out/proto/%.proto,$(O)/skel/%.pb-c,$(wildcard user/out/proto/*.proto))
SKELETONS += $(PROTOS:=.h)
OBJECTS += $(PROTOS:=.o)

$(O)/skel/%.pb-c.c $(O)/skel/%.pb-c.h: user/out/proto/%.proto
	$(call say,PROTO)
	@mkdir -p $(@D)
	$(Q)$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(O)/skel/%.pb-c.o: $(O)/skel/%.pb-c.c
	$(call say,CC)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(patsubst %,$(O)/obj/user/out/%.o,html navigator page_frame stalls_page graph_picture): $(wildcard user/out/page/*)
