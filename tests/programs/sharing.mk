# The programs of tests/e2e/test_sharing*.py and tools/bench/bench_sharing.py.

SHARING_DIR := $(PROGRAMS_DIR)/gcc-O2-none
SHARING_PROGRAMS := $(call in_variants,gcc-O2-none,sharing sharing_padded) \
	$(call in_variants,gcc-O2-none gcc-O0-none clang-O2-none,sharing_classics) \
	$(call in_variants,openmpi mpich,sharing_window)

$(SHARING_PROGRAMS): tests/programs/sharing_threads.h

$(SHARING_DIR)/sharing_padded: tests/programs/sharing_classics.c tests/programs/scenario.h
	@mkdir -p $(@D)
	$(COMPILE) -DPADDED -o $@ $<

$(SHARING_DIR)/sharing_cpp: tests/programs/sharing_openmp.cpp
	@mkdir -p $(@D)
	g++ -O2 -g -fopenmp -o $@ $<

$(SHARING_DIR)/sharing_fortran: tests/programs/sharing_openmp.f90
	@mkdir -p $(@D)
	gfortran -O2 -g -fopenmp -J $(@D) -o $@ $<

test-programs: $(SHARING_PROGRAMS) $(SHARING_DIR)/sharing_cpp $(SHARING_DIR)/sharing_fortran
bench: $(SHARING_PROGRAMS)
