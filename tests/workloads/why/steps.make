# A build for `make -j`, whose critical path is configure, download, compile and link. The manual
# and its index are made during the download, which lasts until well after they are done.
# STEP is the path of the program in step.c.

link: compile index
	@$(STEP) $@ compute 150
compile: download
	@$(STEP) $@ compute 250
download: configure
	@$(STEP) $@ sleep 300 index
index: manual
	@$(STEP) $@ compute 120
manual: configure
	@$(STEP) $@ sleep 150
configure:
	@$(STEP) $@ sleep 200
