# Fixtures for tests/unit/sym_*_test.c, which run on the build machine only.
ifeq ($(ARCH),$(HOST_ARCH))

SYM := $(O)/tests/workloads/sym
SYM_SRC := tests/workloads/sym
SYM_FLAGS := -O2 -g -fno-optimize-sibling-calls -rdynamic

SYM_C := $(addprefix $(SYM)/c-,gcc clang dwarf4 static zlib no-id)
SYM_CXX := $(addprefix $(SYM)/cxx-,gcc clang lto)
SYM_GO := $(addprefix $(SYM)/go-,plain pie lld dwarf)
SYM_SHAPES := $(addprefix $(SYM)/shapes-,x86 x86-ibt arm64 arm64-bti)
WORKLOADS += $(SYM_C) $(SYM_CXX) $(SYM_GO) $(SYM_SHAPES)

$(SYM)/c-%: SYM_BUILD = $(CC)
$(SYM)/c-clang: SYM_BUILD = clang -fuse-ld=lld -Wl,--build-id=sha1
$(SYM)/c-dwarf4: SYM_BUILD = $(CC) -gdwarf-4 -no-pie -Wl,-z,ibtplt
$(SYM)/c-static: SYM_BUILD = $(CC) -static
$(SYM)/c-zlib: SYM_BUILD = $(CC) -gz=zlib -fno-asynchronous-unwind-tables -fno-unwind-tables
$(SYM)/c-no-id: SYM_BUILD = $(CC) -Wl,--build-id=none -Wl,--hash-style=sysv
$(SYM)/cxx-gcc: SYM_BUILD = $(CXX)
$(SYM)/cxx-clang: SYM_BUILD = clang -x c++ -fno-exceptions
$(SYM)/cxx-lto: SYM_BUILD = $(CXX) -flto

$(SYM_C): $(SYM_SRC)/marks.c $(SYM_SRC)/mark.h
$(SYM_CXX): $(SYM_SRC)/marks.cc $(SYM_SRC)/mark.h
$(SYM_C) $(SYM_CXX):
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(SYM_BUILD) $(SYM_FLAGS) -o $@ $(filter-out %.h,$^)

$(SYM)/go-dwarf: SYM_BUILD =
$(SYM)/go-plain: SYM_BUILD = -ldflags='-s -w'
$(SYM)/go-pie: SYM_BUILD = -buildmode=pie -ldflags='-s -w'
$(SYM)/go-lld: SYM_BUILD = -buildmode=pie -ldflags='-s -w -linkmode=external -extldflags=-fuse-ld=lld'

$(SYM_GO): $(SYM_SRC)/marks.go
	$(call say,GO)
	@mkdir -p $(@D)
	$(Q)GOCACHE=$(abspath $(O))/go-cache go build $(SYM_BUILD) -o $@ $<

$(SYM)/shapes-x86: SYM_BUILD = --target=x86_64-linux-gnu
$(SYM)/shapes-x86-ibt: SYM_BUILD = --target=x86_64-linux-gnu -Wl,-z,force-ibt
$(SYM)/shapes-arm64: SYM_BUILD = --target=aarch64-linux-gnu
$(SYM)/shapes-arm64-bti: SYM_BUILD = --target=aarch64-linux-gnu -Wl,-z,force-bti,-z,pac-plt

# The linker warns of each feature that it is forced into.
$(SYM_SHAPES): $(SYM_SRC)/shapes.S
	$(call say,AS)
	@mkdir -p $(@D)
	$(Q)said=$$(clang $(SYM_BUILD) -fuse-ld=lld -nostdlib -shared -o $@ $< 2>&1) || \
		{ echo "$$said" >&2; exit 1; }

endif
