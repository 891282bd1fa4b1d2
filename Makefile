# A front for CMake that also installs missing Debian and Ubuntu packages.
#
#   make        builds build/quench
#   make run    builds it, and runs an example
#   make test   builds and runs the tests
#   make lint   runs the formatters' checks and the linters
#
# Pass options to CMake as in `make CMAKE_FLAGS=-DQUENCH_CUDA=OFF`.

BUILD ?= build
JOBS ?= $(shell n=$$(getconf _NPROCESSORS_ONLN); echo $$((n < 16 ? n : 16)))
CMAKE_FLAGS ?=

SOURCES = $(shell find app io kernels solvers tests -name '*.[ch]pp' -o -name '*.cuh')
LLVM_SUFFIX ?= -19

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all run test lint clean

all:
	@cmake/install-packages $(CMAKE_FLAGS)
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS) --target quench

run: all
	$(BUILD)/quench inputs/vortex_pair.toml --overwrite

test:
	@cmake/install-packages -DQUENCH_TESTS=ON $(CMAKE_FLAGS)
	cmake -S . -B $(BUILD) -DQUENCH_TESTS=ON $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel 2 --output-on-failure

# After `make test`, which writes the compile commands.
lint:
	@clang-format$(LLVM_SUFFIX) --dry-run --Werror $(SOURCES)
	ruff format --check .
	ruff check .
	mypy
	run-clang-tidy$(LLVM_SUFFIX) -quiet -p $(BUILD) -j $(JOBS) '$(CURDIR)/(app|io|kernels|solvers|tests)/'

clean:
	cmake --build $(BUILD) --target clean
