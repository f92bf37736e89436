"""The folders include each other only as docs/developing.md says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
MAY_INCLUDE = {
    "core": {"core"},
    "policies": {"core", "policies"},
    "algorithms": {"core", "policies", "algorithms"},
    "io": {"core", "io"},
}
LAYERS = {*MAY_INCLUDE, "app"}


def includes(folder):
    """Each file, and the parts of each path of the project that it includes."""
    found = [
        (path.relative_to(ROOT), name.removeprefix("sagitta/").split("/"))
        for path in (ROOT / folder).rglob("*.?pp")
        for name in re.findall(r'#include "(.*)"', path.read_text())
    ]
    assert found
    return found


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_a_layer_includes_only_those_below_it(layer):
    forbidden = LAYERS - MAY_INCLUDE[layer]
    assert [(path, parts) for path, parts in includes(layer) if parts[0] in forbidden] == []


def test_stages_know_no_chain_and_chains_no_runtime():
    users = {"chains": {"chains", "runtime"}, "runtime": {"runtime"}}
    wrong = [
        (path, parts)
        for path, parts in includes("algorithms")
        if len(parts) > 2 and parts[1] in users and path.parts[1] not in users[parts[1]]
    ]
    assert wrong == []


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_an_installed_header_includes_only_installed_ones(layer):
    for path in (ROOT / layer).glob("include/sagitta/*/*.hpp"):
        for name in re.findall(r'#include "(.*)"', path.read_text()):
            assert name.startswith("sagitta/"), path
            assert "/detail/" not in name, path
