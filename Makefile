# A front for CMake that also installs missing Debian and Ubuntu packages.
#
#   make                 builds build/quench
#   make run             builds it, runs an example, and makes its report
#   make test            builds and runs the tests
#   make test-long       runs the long tests: of mishaps, several ranks, the manual and generated CUDA
#   make test-fetched    runs the tests that fetch packages: of installing, ParaView and NVRTC 12.0
#   make test-sanitized  runs the unit tests under AddressSanitizer and UBSan, and the fuzzers
#   make separately      compiles each file on its own, which shows that it includes the headers it needs
#   make lint            runs the formatters' checks and the linters
#
# Pass options to CMake as in `make CMAKE_FLAGS=-DQUENCH_CUDA=OFF`.

# Not from the environment, where conda's compilers put a BUILD of their own.
BUILD = build
JOBS ?= $(shell n=$$(getconf _NPROCESSORS_ONLN); echo $$((n < 16 ? n : 16)))
CMAKE_FLAGS ?=

SOURCES = $(shell find app io kernels solvers tests -name '*.[ch]pp' -o -name '*.cuh')
CLANG ?= clang-22
CLANG_FORMAT ?= clang-format-19
RUN_CLANG_TIDY ?= run-clang-tidy-22

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all run test test-long test-fetched test-sanitized separately lint clean

all:
	@cmake/install-packages $(CMAKE_FLAGS)
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS) --target quench

run: all
	$(BUILD)/quench inputs/vortex_pair.toml --overwrite
	@python=$$(cmake/install-packages -DQUENCH_REPORT=ON $(CMAKE_FLAGS) -DQUENCH_VTK=OFF) && \
	  PYTHONPATH=postprocess$${PYTHONPATH:+:$$PYTHONPATH} "$$python" -m quench report vortex_pair.out

test:
	@cmake/install-packages -DQUENCH_TESTS=ON $(CMAKE_FLAGS)
	cmake -S . -B $(BUILD) -DQUENCH_TESTS=ON $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel 2 --output-on-failure --label-exclude 'fetches|long'

# The next three need what `make test` installs.
test-long:
	ctest --test-dir $(BUILD) --parallel 2 --output-on-failure --label-regex long

test-fetched:
	@tests/paraview/fetch-paraview $(BUILD)/paraview
	python3 -m pip install --quiet --upgrade --target $(BUILD)/nvrtc nvidia-cuda-nvrtc-cu12==12.0.76
	cmake -S . -B $(BUILD) \
	  -DQUENCH_OLDEST_NVRTC=$(abspath $(BUILD))/nvrtc/nvidia/cuda_nvrtc/lib/libnvrtc.so.12
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel 2 --output-on-failure --label-regex fetches

test-sanitized:
	cmake -S . -B $(BUILD)/sanitized -DCMAKE_C_COMPILER=$(CLANG) \
	  -DCMAKE_CXX_COMPILER=$(subst clang,clang++,$(CLANG)) -DQUENCH_SANITIZE=ON -DQUENCH_TESTS=ON \
	  -DQUENCH_CUDA=OFF -DQUENCH_VTK=OFF $(CMAKE_FLAGS)
	cmake --build $(BUILD)/sanitized --parallel $(JOBS) --target unit_tests deck_fuzzer formula_fuzzer
	ctest --test-dir $(BUILD)/sanitized --parallel 2 --output-on-failure --tests-regex '^(units|fuzz)'

# Only the compiler's verdict matters, so it makes no code. Generated sources do not exist yet.
separately:
	cmake -S . -B $(BUILD)/separately -DQUENCH_UNITY=OFF -DCMAKE_BUILD_TYPE=None $(CMAKE_FLAGS)
	cp cmake/common_headers.hpp $(BUILD)/separately
	$(CXX) -std=c++20 -fopenmp -DFMT_SHARED $(BUILD)/separately/common_headers.hpp
	python3 -c 'import json, os, sys; print(*(entry["command"] + " -fsyntax-only" \
	  " -include $(BUILD)/separately/common_headers.hpp" for entry in json.load(sys.stdin) if os.path.exists(entry["file"])), sep="\n")' \
	  < $(BUILD)/separately/compile_commands.json | xargs -d '\n' -n 1 -P $(JOBS) sh -c

lint:
	@$(CLANG_FORMAT) --dry-run --Werror $(SOURCES)
	ruff format --check .
	ruff check .
	mypy
	cmake -S . -B $(BUILD)/lint -DQUENCH_TESTS=ON -DQUENCH_UNITY=ON $(CMAKE_FLAGS)
	$(RUN_CLANG_TIDY) -quiet -p $(BUILD)/lint -j $(JOBS) \
	  'UnifiedSource|$(CURDIR)/(app|io|kernels|solvers|tests)/'

clean:
	cmake --build $(BUILD) --target clean
