JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
# Debian's own, which sees the packages that apt installs.
PYTHON ?= /usr/bin/python3
CMAKE_FLAGS ?=
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,FLAGS)
build = echo "Building in $(1)/ ..." && cmake -S . -B $(1) $(2) $(CMAKE_FLAGS) -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF >/dev/null && \
	cmake --build $(1) --parallel $(JOBS)

.PHONY: all demo test test-guest lint bench gpu-check install clean with-tests

all:
	@scripts/install-packages build
	@$(call build,build)

demo:
	@scripts/install-packages build demo
	@$(call build,build)
	@build/bin/opencl-overlap >/dev/null # lets the runtime compile the kernel, once
	build/bin/gpuline record --quiet -o build/demo.gpuline -- build/bin/opencl-overlap
	build/bin/gpuline summary build/demo.gpuline --top 3
	build/bin/gpuline timeline build/demo.gpuline

viewer/node_modules: viewer/package-lock.json
	@command -v npm >/dev/null || scripts/install-packages node
	cd viewer && npm ci --ignore-scripts --no-audit --no-fund && touch node_modules

with-tests: viewer/node_modules
	@scripts/install-packages build demo test
	@scripts/install-cupti-headers
	@scripts/install-readers
	@$(call build,build,-DGPULINE_TESTS=ON)

# The C tests and the tests of reading run under ASan and UBSan; everything also runs as built for users.
test: with-tests
	@$(call build,build-sanitize,-DGPULINE_TESTS=ON -DGPULINE_SANITIZE=ON)
	cd build-sanitize && ctest --output-on-failure --parallel $(JOBS)
	GPULINE_BUILD=build-sanitize $(PYTHON) -m pytest -q -n $(JOBS) -m "not records"
	$(PYTHON) -m pytest -q -rs -n $(JOBS)
	node --test --test-reporter=spec viewer/test/*.test.js
	@$(MAKE) test-guest

# Live kernel tracing, in a virtual machine.
test-guest: with-tests
	@scripts/install-packages guest
	$(PYTHON) -m pytest -q tests/guest

lint: with-tests
	@scripts/install-packages lint
	scripts/lint

bench:
	@scripts/install-packages bench
	@$(MAKE) with-tests
	$(PYTHON) bench/run.py $(BENCH)

gpu-check: all
	@scripts/install-packages static
	@cmake --build build --parallel $(JOBS) --target gpuline-static
	gpu-check/bundle

install: all
	cmake --install build --prefix $(DESTDIR)$(PREFIX)

clean:
	rm -rf build build-sanitize viewer/node_modules
