"""The import rules: what Slicer bundles, and which way imports point."""

import ast
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = {
    "waveletshape": ROOT / "WaveletSuperquadric/waveletshape",
    "WaveletSuperquadricLib": ROOT / "WaveletSuperquadric/WaveletSuperquadricLib",
    "warplets": ROOT / "WarpletContour/warplets",
    "WarpletContourLib": ROOT / "WarpletContour/WarpletContourLib",
}
BUNDLED = {"numpy", "scipy", "vtkmodules", "SimpleITK", "PIL", "pydicom"}
OPTIONAL = {
    "waveletshape.cli.progress_bar": {"tqdm"},
    "waveletshape.io": {"nibabel"},
    "waveletshape.batch.workers": {"distributed"},
    "waveletshape.pretraining": {"nibabel", "torch"},
    "waveletshape.shape.filters": {"pywt"},
    "waveletshape.reports.paper_figures": {"matplotlib"},
    "waveletshape.reports.study_figures": {"matplotlib"},
}
# Each layer may import those before it.
LAYERS = {
    "waveletshape": """
        __version__ core structures image geometry shape priors data_terms fitting networks models
        registration measurement segmentation training statistics clinical io serialization reports
        batch workflows api cli pretraining __init__ __main__
    """,
    "warplets": "settings contour method applications io reports api cli __init__ __main__",
    "WaveletSuperquadricLib": "__init__ mrml logic widgets panels selftest",
    "WarpletContourLib": "__init__ logic panels selftest",
}
QT_LAYERS = {"widgets", "panels"}
# What Slicer's code may not import: it calls workflows, and handles only value types.
INTERNALS = (
    *("data_terms", "fitting", "networks", "training", "pretraining", "batch"),
    *("segmentation.search", "segmentation.segmenter", "segmentation.surface_fit"),
)


@cache
def parse_imports(path):
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def iter_imports(package):
    """Yield (importing module, imported name) for every import in `package`, both absolute."""
    for path in sorted(PACKAGES[package].rglob("*.py")):
        parts = path.relative_to(PACKAGES[package].parent).with_suffix("").parts
        for node in parse_imports(path):
            if isinstance(node, ast.Import):
                yield from ((".".join(parts), alias.name) for alias in node.names)
            else:
                base = [*(parts[: -node.level] if node.level else ()), *filter(None, [node.module])]
                yield from ((".".join(parts), ".".join([*base, a.name])) for a in node.names)


def iter_external_imports(package):
    for module, name in iter_imports(package):
        if (root := name.split(".")[0]) not in {package, *sys.stdlib_module_names}:
            yield module, root


@pytest.mark.parametrize("package", ["waveletshape", "warplets"])
def test_the_libraries_need_only_what_slicer_bundles(package):
    for module, root in iter_external_imports(package):
        optional = [names for prefix, names in OPTIONAL.items() if module.startswith(prefix)]
        assert root in BUNDLED.union({"waveletshape"}, *optional), module


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_point_one_way(package):
    layers = LAYERS[package].split()
    for module, name in iter_imports(package):
        if name.split(".")[0] == package:
            assert layers.index(name.split(".")[1]) <= layers.index(module.split(".")[1]), module


@pytest.mark.parametrize(
    ("package", "dependencies"),
    [
        ("WaveletSuperquadricLib", {"waveletshape"}),
        ("WarpletContourLib", {"waveletshape", "warplets", "WaveletSuperquadricLib"}),
    ],
)
def test_only_widgets_and_panels_use_qt(package, dependencies):
    for module, root in iter_external_imports(package):
        qt_packages = {"qt", "ctk"} if module.split(".")[1] in QT_LAYERS else set()
        assert root in {"slicer", "vtk", "numpy", "PIL"} | dependencies | qt_packages, module


def test_shared_slicer_code_does_not_depend_on_one_modules_logic():
    for module, name in iter_imports("WaveletSuperquadricLib"):
        if module.split(".")[1] == "widgets":
            assert not name.startswith("WaveletSuperquadricLib.logic"), module
    for module, name in iter_imports("WarpletContourLib"):
        if name.startswith("WaveletSuperquadricLib") and module.split(".")[1] != "selftest":
            allowed = {"mrml", "widgets"} if module.split(".")[1] == "panels" else {"mrml"}
            assert name.split(".")[1] in allowed, module


@pytest.mark.parametrize("package", ["WaveletSuperquadricLib", "WarpletContourLib"])
def test_slicer_code_calls_workflows_and_not_their_internals(package):
    for module, name in iter_imports(package):
        assert not name.startswith(tuple(f"waveletshape.{item}." for item in INTERNALS)), module


@pytest.mark.parametrize(
    ("code", "slow_packages"),
    [
        ("import waveletshape.cli.main, warplets.cli.main", {"numpy"}),
        ("import waveletshape as w; w.segment(w.sample_head())", {"scipy", "pywt", "matplotlib"}),
        (
            "import warplets.cli.cases, waveletshape.batch.case_loop",
            {"SimpleITK", "vtkmodules", "scipy"},
        ),
    ],
)
def test_slow_imports_wait_until_needed(code, slow_packages):
    process = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert not slow_packages & set(process.stdout.split())
