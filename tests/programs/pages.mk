# The pages collector's targets, which need neither symbols, nor a loader, nor libc.

$(eval $(call program_rules,static))
$(eval $(call program_rules,static-stripped))
$(PROGRAMS_DIR)/static/%: COMPILE = gcc -O2 -static $(PROGRAM_FLAGS)
$(PROGRAMS_DIR)/static-stripped/%: COMPILE = gcc -O2 -static -s $(PROGRAM_FLAGS)

$(PROGRAMS_DIR)/go-stripped/pages: GO_FLAGS = -ldflags='-s -w'
$(PROGRAMS_DIR)/go/pages $(PROGRAMS_DIR)/go-stripped/pages: tests/programs/pages.go
	GOCACHE=$(abspath $(BUILD))/go-cache CGO_ENABLED=0 go build $(GO_FLAGS) -o $@ $<

test-programs: $(call in_variants,gcc-O2-none static static-stripped go go-stripped,pages)

BENCH_PROGRAMS += $(call in_variants,gcc-O2-none,pages)
