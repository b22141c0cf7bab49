"""Wall-clock time and peak memory of each feature through each interface, on one core (Linux).

python Testing/benchmarks/speed.py DATA_DIRECTORY [PART...]

The part `slicer` needs SLICER_EXECUTABLE and a display. `peers` runs ANTs if the extra of that name
is installed, and the commands in HIPPODEEP_COMMAND and BRAINCHOP_COMMAND with a scan's path added.
"""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scoring import read_scans, run_benchmarks, simulate_click, time_call

import waveletshape
from waveletshape.io.cases import read_cases
from waveletshape.io.tables import write_table
from waveletshape.io.volumes import read_volume

HERE = Path(__file__).parent
MODULES = [HERE.parents[1] / name for name in ("WaveletSuperquadric", "WarpletContour")]
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS")
ALL_CORES = {name: value for name, value in os.environ.items() if name not in THREAD_LIMITS}
ONE_CORE = ALL_CORES | dict.fromkeys(THREAD_LIMITS, "1")
# A small launcher stands between, since a child inherits its parent's peak memory.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
CALLER = """
import tempfile, time, warplets, waveletshape as w
for _ in range(2):
    out, start = tempfile.mkdtemp(dir="."), time.perf_counter()
    {call}
print(time.perf_counter() - start)
"""
HEADS, LABELS = ("head.nii.gz", "fine-head.nii.gz"), ("label.nrrd", "fine-label.nrrd")
# A call, its command, and the small and the large input for {0}.
SEGMENTATION_FEATURES = {
    "segment": ("w.segment('{0}').labels", "segment {0}", *HEADS),
    "segment with brain": ("w.segment('{0}', 'brain').labels", "segment {0} --model brain", *HEADS),
    "track": ("w.track(['{0}'] * 2)", "track {0}", HEADS[0]),
}
PATIENT_FEATURES = {
    "change": ("w.measure_change(['{0}', 'rescan-{0}'])", "change {0} rescan-{0}", *HEADS),
    "signal": (
        "w.measure_signal(w.load_visit('case/head'), '{0}')",
        "signal case/head {0}",
        *(f"rescan-{name}" for name in HEADS),
    ),
    "report": ("w.write_report('{0}', out + '.pdf')", "report {0}", "case/head", "brain/head"),
    "export": (
        "w.export('{0}', out, ['gifti', 'stl'])",
        "export {0} --format gifti,stl",
        *("case", "brain"),
    ),
}
SHAPE_FEATURES = {
    "fit a label": ("w.fit('{0}')", "fit {0}", *LABELS),
    "fit points": ("w.fit('{0}')", "fit {0}", "1000.csv", "200000.csv"),
    "classify": (
        "w.classify('{0}', dict(a='hippocampus'))",
        "classify {0} --classes hippocampus",
        *LABELS,
    ),
    "explore": ("w.explore(w.load_shape('{0}'), levels=2)", "explore {0} --levels 2", "shape.json"),
    "evaluate": ("w.evaluate('{0}', 'label.nrrd')", "", *LABELS),
    "correct": ("w.correct(s := w.load_shape('{0}'), s.vertices[99::600] + 1)", "", "shape.json"),
    "warplets": ("warplets.analyze('{0}')", "analyze {0}", "500-xy.csv", "100000-xy.csv"),
}
STUDY_FEATURES = {
    "norms": ("w.fit_norms('{0}')", "norms {0}", "train"),
    "compare": (
        "w.compare('{0}', out, test='age', covariates=['sex'])",
        "compare {0} --test age --covariates sex",
        *("test", "train"),
    ),
}
OUTPUT_SUFFIXES = {"report": ".pdf", "norms": ".json"}


def measure_segmentation(data_directory):
    with tempfile.TemporaryDirectory() as directory:
        write_heads(data_directory, Path(directory), [""])
        time_features(directory, SEGMENTATION_FEATURES)
        code = CALLER.format(call=f"w.segment('{HEADS[0]}', 'brain').labels")
        seconds = measure_process(directory, "-c", code, environment=ALL_CORES)[0]
        print(f"segment with brain on {os.cpu_count()} cores: call {seconds:.3f} s")
        for program in ("waveletshape", "warplets"):
            print(f"{program} --help: {measure_process(directory, '-m', program, '-h')[1]:.2f} s")


def measure_patients(data_directory):
    with tempfile.TemporaryDirectory() as directory:
        write_heads(data_directory, Path(directory), ["", "rescan-"])
        for name, model in (("case", "hippocampus"), ("brain", "brain")):
            waveletshape.segment_cohort(Path(directory, HEADS[0]), Path(directory, name), model)
        time_features(directory, PATIENT_FEATURES)


def measure_shapes(data_directory):
    with tempfile.TemporaryDirectory() as directory:
        write_shapes(data_directory, Path(directory))
        time_features(directory, SHAPE_FEATURES)


def measure_studies(data_directory):
    with tempfile.TemporaryDirectory() as directory:
        for name in ("train", "test"):
            table = data_directory / f"population/{name}.csv"
            waveletshape.segment_cohort(table, Path(directory, name))
        time_features(directory, STUDY_FEATURES)


def time_features(directory, features):
    """The second call in a process, and the whole command."""
    for name, (call, command, *inputs) in features.items():
        for item in inputs:
            code = CALLER.format(call=call.format(item))
            seconds, _, gigabytes = measure_process(directory, "-c", code)
            line = f"{name}, {item}: call {seconds:.3f} s"
            if command:
                program = "warplets" if name == "warplets" else "waveletshape"
                output = tempfile.mkdtemp(dir=directory) + OUTPUT_SUFFIXES.get(name, "")
                arguments = [*command.format(item).split(), "--out", output]
                _, seconds, gigabytes = measure_process(directory, "-m", program, *arguments)
                line += f", command {seconds:.2f} s"
            print(f"{line}, {gigabytes:.2f} GB", flush=True)


def measure_seeded(data_directory):
    model, rng, times = waveletshape.load_model(), np.random.default_rng(1), []
    for image, labels in read_scans(data_directory / "crops/test.csv"):
        at = simulate_click(labels, [1, 2], rng)
        result, seconds = time_call(waveletshape.segment, image, model, at=at, side="left")
        times.append(seconds + time_call(getattr, result, "labels")[1])
    print(f"a crop from a click: median {np.median(times):.3f} s")


def measure_training(data_directory):
    """The command, on both sides of one head, and on ten crops at 1 mm and at 0.5 mm."""
    head = read_volume(data_directory / "heads/studyforrest.nii.gz")
    crops = read_scans(data_directory / "crops/train.csv", 10)
    for name, scans, options in (
        ("one head", [(head, waveletshape.segment(head).labels)], "--label 1 --mirror-label 2"),
        ("10 crops", crops, "--label 1,2"),
        ("10 crops at 0.5 mm", [upsample_scan(*scan) for scan in crops], "--label 1,2"),
    ):
        with tempfile.TemporaryDirectory() as directory:
            rows = [
                {"id": n, "image": f"{n}.nii", "label": f"{n}-label.nii"} for n in range(len(scans))
            ]
            for row, (image, labels) in zip(rows, scans, strict=True):
                waveletshape.save(image, Path(directory, row["image"]))
                waveletshape.save(labels, Path(directory, row["label"]))
            write_table(Path(directory, "cases.csv"), list(rows[0]), rows)
            arguments = f"-m waveletshape train cases.csv {options} --side left --out a.wsm"
            _, seconds, gigabytes = measure_process(directory, *arguments.split())
            print(f"training on {name}: {seconds:.0f} s, {gigabytes:.2f} GB", flush=True)


def upsample_scan(image, labels):
    fine = image.resample_to_spacing(0.5)
    return fine, replace(fine, voxels=labels.sample_nearest(fine.compute_voxel_centres()))


def measure_slicer(data_directory):
    if not (executable := os.environ.get("SLICER_EXECUTABLE")):
        print("Slicer is skipped: SLICER_EXECUTABLE is not set.")
        return

    def run_slicer(*options):
        # Through a pipe: Slicer rewinds a file as it exits, and later lines would cover its own.
        command = [executable, "--no-splash", "--disable-settings", *options]
        print(subprocess.check_output(command, stderr=subprocess.STDOUT, text=True), flush=True)

    run_slicer("--python-script", HERE.resolve() / "slicer_start.py")
    for options in (["--no-main-window"], []):
        print("Slicer", *options, flush=True)
        script = ["--python-script", HERE / "in_slicer.py", "--additional-module-paths", *MODULES]
        run_slicer("--testing", *options, *script)


def measure_peers(data_directory):
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(data_directory / "heads/studyforrest.nii.gz", Path(directory, HEADS[0]))
        for variable in ("HIPPODEEP_COMMAND", "BRAINCHOP_COMMAND"):
            if command := shlex.split(os.environ.get(variable, "")):
                _, seconds, gigabytes = measure_process(directory, HEADS[0], program=command)
                print(f"{variable}: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)
            else:
                print(f"{variable} is not set.")
    if importlib.util.find_spec("ants"):
        subprocess.run(
            [sys.executable, HERE / "peers.py", data_directory], env=ONE_CORE, check=True
        )
    else:
        print("ANTs is skipped: the extra 'peers' is not installed.")


def write_heads(data_directory, directory, prefixes):
    """A head at 1 mm and at 0.45 mm for each of `prefixes`; all but the first have more noise."""
    head, rng = read_volume(data_directory / "heads/studyforrest.nii.gz"), np.random.default_rng(0)
    for index, prefix in enumerate(prefixes):
        noise = rng.normal(0, 0.03 * index * head.voxels.std(), head.voxels.shape)
        scan = replace(head, voxels=head.voxels + noise * (head.voxels > 0))
        for name, volume in zip(HEADS, (scan, scan.resample_to_spacing(0.45)), strict=True):
            volume = replace(volume, voxels=volume.voxels.astype(head.voxels.dtype))
            waveletshape.save(volume, directory / f"{prefix}{name}")


def write_shapes(data_directory, directory):
    head = read_volume(data_directory / "heads/studyforrest.nii.gz")
    label = read_volume(read_cases(data_directory / "crops/test.csv")[0].label)
    smooth = replace(label, voxels=label.voxels > 0).resample_to_spacing(0.25)
    shape, rng = waveletshape.segment(head)["right"].shape, np.random.default_rng(0)
    for name, value in {
        "label.nrrd": label,
        "fine-label.nrrd": replace(smooth, voxels=(smooth.voxels > 0.5).astype(np.uint8)),
        "shape.json": shape,
    }.items():
        waveletshape.save(value, directory / name)
    for count in (1000, 200_000):
        points = rng.choice(shape.vertices, count) + rng.normal(0, 0.3, (count, 3))
        np.savetxt(directory / f"{count}.csv", points, "%.3f", ",", header="x,y,z", comments="")
    for count in (500, 100_000):
        angles = np.arange(count) * 2 * np.pi / count
        points = (50 + 8 * np.cos(7 * angles))[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        np.savetxt(directory / f"{count}-xy.csv", points, "%.5f", ",", header="x,y", comments="")


def measure_process(directory, *arguments, program=(sys.executable,), environment=ONE_CORE):
    """The number that `program` prints last if `arguments` are code, its seconds and peak GB."""
    command = [sys.executable, "-c", LAUNCHER, *program, *arguments]
    *words, seconds, kilobytes = subprocess.check_output(
        command, cwd=directory, env=environment
    ).split()
    return float(words[-1]) if arguments[0] == "-c" else None, float(seconds), int(kilobytes) / 1e6


if __name__ == "__main__":
    run_benchmarks(
        __doc__,
        *(measure_segmentation, measure_seeded, measure_patients, measure_shapes),
        *(measure_studies, measure_training, measure_slicer, measure_peers),
    )
