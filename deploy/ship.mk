# make install   the program, man pages, completions, the manual and the systemd unit
# make static    $(O)/bpfprof-static, which needs no other file
# make deb       $(O)/bpfprof_VERSION_ARCH.deb

ROOT := $(DESTDIR)$(PREFIX)
UNIT_DIRECTORY ?= $(PREFIX)/lib/systemd/system
ZSH_DIRECTORY ?= $(PREFIX)/share/zsh/site-functions
INSTALLED ?= $(O)/bpfprof

# The linker warns of name lookups and dlopen() in the libraries, which bpfprof never reaches.
$(O)/bpfprof-static: $(O)/obj/user/main.o $(O)/libbpfprof.a
	$(call say,LD)
	$(Q)$(CC) $(CFLAGS) -static-pie -s -Wl,-z,relro,-z,now,--gc-sections $(LDFLAGS) -o $@ $^ \
		$(LIBS) 2>$@.log || { cat $@.log >&2; exit 1; }

static: $(O)/bpfprof-static

# The pages are made by running the program, so a cross build needs a native one too.
ifeq ($(ARCH),$(HOST_ARCH))
MANUAL := $(O)/manual
$(MANUAL)/_bpfprof: $(O)/bpfprof scripts/manual $(wildcard scripts/lib/manual/*)
	$(call say,MAN)
	$(Q)scripts/manual $< $(@D)
manual: $(MANUAL)/_bpfprof
else
MANUAL := build/manual
manual:
	$(Q)$(MAKE) --no-print-directory ARCH=$(HOST_ARCH) O=build manual
endif

install: $(INSTALLED) manual
	install -D -m 755 $< "$(ROOT)/bin/bpfprof"
	install -D -m 644 -t "$(ROOT)/share/man/man1" $(MANUAL)/man1/*.1
	install -D -m 644 $(MANUAL)/bpfprof.bash "$(ROOT)/share/bash-completion/completions/bpfprof"
	install -D -m 644 -t "$(DESTDIR)$(ZSH_DIRECTORY)" $(MANUAL)/_bpfprof
	install -D -m 644 -t "$(ROOT)/share/doc/bpfprof" docs/*.md
	install -D -m 644 -t "$(ROOT)/share/doc/bpfprof/deploy" \
		deploy/alerts.yml deploy/dashboard.json deploy/daemonset.yml deploy/seccomp.json
	sed 's|/usr/bin/bpfprof|$(PREFIX)/bin/bpfprof|' deploy/bpfprof.service | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNIT_DIRECTORY)/bpfprof.service"

uninstall:
	rm -rf "$(ROOT)/bin/bpfprof" "$(ROOT)/share/doc/bpfprof" "$(ROOT)"/share/man/man1/bpfprof*.1 \
		"$(ROOT)/share/bash-completion/completions/bpfprof" \
		"$(DESTDIR)$(ZSH_DIRECTORY)/_bpfprof" "$(DESTDIR)$(UNIT_DIRECTORY)/bpfprof.service"

# dpkg knows only this machine's libraries, so a cross-built package holds the static binary.
DEB_ARCH := $(ARCH:x86=amd64)
DEB_BINARY := $(O)/bpfprof$(if $(SYSROOT),-static)
DEB_TREE := $(O)/deb/debian/bpfprof

deb: $(DEB_BINARY) manual
	$(Q)rm -rf $(O)/deb
	$(Q)$(MAKE) --silent install INSTALLED=$< DESTDIR=$(DEB_TREE) PREFIX=/usr \
		UNIT_DIRECTORY=/lib/systemd/system ZSH_DIRECTORY=/usr/share/zsh/vendor-completions
	$(Q)deploy/make-deb $(DEB_TREE) $(VERSION) $(DEB_ARCH) $(O)

.PHONY: static manual install uninstall deb
