"""What Slicer needs in order to find, package and list the extension."""

import ast
import json
import re
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
MODULES = re.findall(r"add_subdirectory\((\w+)\)", (ROOT / "CMakeLists.txt").read_text())


def test_every_module_directory_is_built():
    assert set(MODULES) == {
        path.stem for path in ROOT.glob("*/*.py") if path.stem == path.parent.name
    }


@pytest.mark.parametrize("module", MODULES)
def test_cmake_lists_exactly_the_files_on_disk(module):
    directory = ROOT / module
    text = (directory / "CMakeLists.txt").read_text()
    files = {
        path.relative_to(directory).as_posix()
        for path in directory.rglob("[!.]*")
        if path.is_file() and path.suffix != ".pyc" and path.name != "CMakeLists.txt"
    }
    scripts = {name for name in files if name.endswith(".py")}
    for kind, expected in (("SCRIPTS", scripts), ("RESOURCES", files - scripts)):
        listed = re.search(rf"set\(MODULE_PYTHON_{kind}(.*?)\)", text, re.DOTALL)[1].split()
        assert sorted(listed) == sorted(expected)


@pytest.mark.parametrize("module", MODULES)
def test_dropping_the_directory_on_slicer_finds_the_module(module):
    (script,) = (ROOT / module).glob("*.py")
    tree = ast.parse(script.read_text(encoding="ascii"))
    bases = {node.name: node.bases for node in tree.body if isinstance(node, ast.ClassDef)}
    assert [base.id for base in bases[module]] == ["ScriptedLoadableModule"]
    assert (ROOT / module / f"Resources/Icons/{module}.png").exists()


def test_the_catalogue_entry_and_icon_follow_the_rules():
    name = re.search(r"project\((\w+)\)", (ROOT / "CMakeLists.txt").read_text())[1]
    entry = json.loads((ROOT / f"Resources/{name}.json").read_text())
    assert {"$schema", "category", "scm_url"} <= entry.keys()
    description = re.search(r'DESCRIPTION "(.*)"', (ROOT / "CMakeLists.txt").read_text())[1]
    assert 1 <= description.count(".") <= 2
    with Image.open(ROOT / f"Resources/{name}.png") as icon:
        assert icon.size == (128, 128)
