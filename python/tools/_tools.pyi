# rocwheel writes the module itself into each wheel.

PAYLOAD: str
TOOLS: dict[str, tuple[str, bool]]
"""By entry point: the path in the payload, and whether to expand the devel root for it."""
PYTHON_SCRIPTS: dict[str, str]
"""By a tool's path: the Python script that it is, or links to."""
SEARCH_PATHS: dict[str, list[str]]
"""By environment variable: folders in site-packages to put first."""
ROOT_VARIABLES: list[str]
"""Environment variables to drop, unless they lead into these wheels."""
