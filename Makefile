PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

# Most of what is installed is never imported, so Python compiles the rest as it comes to it.
unexport PYTHONDONTWRITEBYTECODE

# uv, if it is there, installs in half of pip's time.
ifneq ($(shell command -v uv),)
into = uv pip install --python $(1)/bin/python
else
into = $(1)/bin/python -m pip install --no-compile
endif

.PHONY: run test lint install browser docs old-studio

run: install
	$(BIN)/labeler up $(ARGS)

# Two processes with a thread each are quicker than one with two. ARGS=-n0 runs just one.
test: lint browser
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

# mypy and import-linter cannot follow the package-dir mapping of pyproject.toml, so they read a
# copy that is laid out as the package installs.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -Rp labeler pyproject.toml build/lint/
	cp -Rp backends migrations templates build/lint/labeler/
	cd build/lint && ../../$(BIN)/mypy --cache-dir ../../.mypy_cache labeler
	cd build/lint && ../../$(BIN)/lint-imports --no-cache --no-logo

docs: install
	$(BIN)/python docs/generate.py

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt constraints-studio.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(call into,.venv) --no-deps -r constraints.txt -r constraints-studio.txt --editable .
	touch $@

# The browser tests take the system's Chromium, or else the one that Playwright downloads. Its
# headless shell is the quicker build.
browser: install
	@{ command -v chromium-headless-shell || command -v chromium; } >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && apt-get update -q && apt-get install -qy --no-install-recommends \
		chromium-headless-shell fonts-liberation fonts-noto-color-emoji; } \
	|| $(BIN)/playwright install chromium

# A release that treats stored addresses differently. Without it, its one test is skipped.
old-studio: .venv-old-studio/installed

.venv-old-studio/installed:
	$(PYTHON) -m venv .venv-old-studio
	$(call into,.venv-old-studio) --quiet label-studio==1.22.0
	touch $@
