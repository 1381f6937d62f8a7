"""pyproject.toml declares exactly what the packages import."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
# What an extra brings, which may not be installed.
OPTIONAL = {"distributed": "dask", "grpc": "grpcio", "sila": "unitelabs-sila"}
OPTIONAL |= {
    name: name.replace("_", "-") for name in ["baybe", "gest_api", "optuna", "pandas", "torch"]
}
# pybandits runs in an environment of its own, and an example's file imports the one beside it.
ELSEWHERE = {"pybandits", "reaction"}
INDIRECT = {"python-multipart"}  # Starlette imports it to read forms.


def names(requirements):
    return {re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", each)[0]).lower() for each in requirements}


def imported():
    modules = set()
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    tops = {module.partition(".")[0] for module in modules}
    return tops - sys.stdlib_module_names - {*PACKAGES, *ELSEWHERE}


def test_each_import_is_declared_and_each_dependency_is_imported():
    owners, project = packages_distributions(), PROJECT["project"]
    needed = names(owners[module][0] for module in imported() - OPTIONAL.keys())
    assert needed | INDIRECT == names(project["dependencies"])
    extras = names(each for extra in project["optional-dependencies"].values() for each in extra)
    assert set(OPTIONAL.values()) <= extras
