# make engines: Debian's Podman and Docker, unpacked into $(O)/engines for guests to run.
# Installing them would start a daemon, and change this machine's network.

ENGINE_PACKAGES := podman conmon libgpgme11 libsubid4 golang-github-containers-common \
	golang-github-containers-image docker.io containerd runc tini apparmor

engines: $(O)/engines/usr/bin/podman

$(O)/engines/usr/bin/podman:
	$(call say,FETCH)
	$(Q)rm -rf $(O)/engines $(O)/engines.new && mkdir -p $(O)/engines.new
	$(Q)cd $(O)/engines.new && apt-get -qq -o APT::Sandbox::User=$$(id -un) download $(ENGINE_PACKAGES) && \
		for package in *.deb; do dpkg-deb --extract $$package . && rm $$package || exit; done
	$(Q)mv $(O)/engines.new $(O)/engines

.PHONY: engines
