# These run the project's own tools, so their versions are the ones that CI has.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: scripts/uv run --quiet ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: scripts/uv run --quiet ruff format --force-exclude
        language: system
        types: [python]
      - id: workspace
        name: the generated parts of pyproject.toml
        entry: scripts/uv run --quiet python scripts/workspace.py --check
        language: system
        files: pyproject\.toml$
        pass_filenames: false
