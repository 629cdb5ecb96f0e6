# Targets of the tests of jobs, differences, queries and exports.

$(BUILD)/tests/programs/gcc-O2-none/version-%: tests/programs/versions.c
	@mkdir -p $(@D)
	$(COMPILE) -DVERSION=$* -Wl,--build-id -o $@ $<

test-programs: $(addprefix $(BUILD)/tests/programs/,gcc-O2-none/version-1 gcc-O2-none/version-2 \
	gcc-O2-none/workers openmpi/traffic)
