"""The shipped models on heads of every contrast and age; docs/validation.md gives the data.

OMP_NUM_THREADS=1 python Testing/benchmarks/clinical.py DATA_DIRECTORY [PART...]
"""

import csv
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
from scoring import STRUCTURES, compute_mask_dice, read_scans, run_benchmarks

import waveletshape
from waveletshape.models.brain_predictor import predict_deep_brain
from waveletshape.models.head_pose import estimate_head_pose

REFERENCE_VALUES = STRUCTURES | {"pallidum": (56, 55), "accumbens": (30, 23), "brain stem": (35,)}
LARGE_STRUCTURES = ("hippocampus", "thalamus", "caudate", "putamen")
SIDES = ("left", "right")


def read_rows(table):
    with table.open(encoding="utf-8") as file:
        return [row | {"image": table.parent / row["image"]} for row in csv.DictReader(file)]


def measure_deep_brain(data_directory):
    """Dice of the network's positive logits, and of the fitted surfaces."""
    model, scores = waveletshape.load_model("brain"), defaultdict(list)
    for image, labels in read_scans(data_directory / "brains/test.csv"):
        result, predictor = waveletshape.segment(image, model), model.brain_predictor
        pose = estimate_head_pose(predictor.head_atlas, image.to_canonical())
        for key, prediction in predict_deep_brain(predictor, image.to_canonical(), pose).items():
            reference = labels.voxels == REFERENCE_VALUES[key.name][key.side == "right"]
            logits, positive = prediction.logits, np.zeros_like(reference)
            box = labels.find_bounding_box(logits.to_world(np.argwhere(logits.voxels > 0)), 2)
            positive[box] = (
                logits.sample_linear(labels.crop_to_box(box).compute_voxel_centres()) > 0
            )
            fitted = result.labels.voxels == model.label_table[key].value
            dice = [compute_mask_dice(mask, reference) for mask in (positive, fitted)]
            scores[key.name].append(
                [*dice, fitted.sum() / reference.sum(), result[key].verdict == "pass"]
            )
    for name, rows in scores.items():
        before, after, ratio, passed = np.mean(rows, axis=0)
        print(
            f"{name}: Dice {before:.3f} before the fit and {after:.3f} after it "
            f"(worst {np.min(rows, axis=0)[1]:.3f}); volume ratio {ratio:.2f}; {passed:.0%} pass"
        )


def measure_contrasts(data_directory):
    """Each contrast against the same subject's T1, on one grid."""
    model, rows = waveletshape.load_model("brain"), read_rows(data_directory / "contrasts/test.csv")
    labels = {
        (r["person"], r["contrast"]): waveletshape.segment(r["image"], model).labels for r in rows
    }
    scores = defaultdict(list)
    for (subject, contrast), volume in labels.items():
        for key, label in model.label_table.items():
            if contrast != "T1" and key.name in LARGE_STRUCTURES:
                mask, t1_mask = (x.voxels == label.value for x in (volume, labels[subject, "T1"]))
                scores[contrast, key.name].append(
                    (compute_mask_dice(mask, t1_mask), mask.sum() / t1_mask.sum() - 1)
                )
    for key, pairs in scores.items():
        print(*key, "Dice {:.3f}, volume {:+.1%}".format(*np.mean(pairs, axis=0)))


def measure_hospital(data_directory):
    for model in ("hippocampus", "brain"):
        for row, result in segment_cohort(data_directory / "hospital/test.csv", model):
            volumes = [round(result["hippocampus", side].volume_mm3 or 0) for side in SIDES]
            print(f"  {row['id']}: {volumes}, intracranial {(result.icv_mm3 or 0) / 1000:.0f} mL")


def measure_population(data_directory):
    """Correlations are with another program's volumes, which the table has for some subjects."""
    for model in ("hippocampus", "brain"):
        pairs = defaultdict(list)
        for row, result in segment_cohort(data_directory / "population/test.csv", model):
            for side in SIDES if row["peer_icv"] else ():
                pairs["intracranial"].append((result.icv_mm3 or 0, float(row["peer_icv"])))
                volume_mm3 = result["hippocampus", side].volume_mm3 or 0
                pairs["hippocampus"].append((volume_mm3, float(row[f"peer_{side}"])))
        print({name: round(np.corrcoef(np.transpose(p))[0, 1], 3) for name, p in pairs.items()})


def segment_cohort(table, model_name):
    """Return each row with its result, and print the verdicts and the worst location error."""
    model, results, verdicts, distances = waveletshape.load_model(model_name), [], Counter(), []
    for row in read_rows(table):
        result = waveletshape.segment(row["image"], model)
        results.append((row, replace(result, image=None)))
        verdicts.update((f.structure == "hippocampus", f.verdict) for f in result)
        for side in SIDES:
            if shape := result["hippocampus", side].shape:
                centre = np.array(row[f"{side}_centre"].split(), float)
                distances.append(np.linalg.norm(shape.centroid - centre))
    counts = ", ".join(
        f"{count} {'hippocampi' if is_hippocampus else 'others'} {verdict}"
        for (is_hippocampus, verdict), count in sorted(verdicts.items(), reverse=True)
    )
    print(f"{model_name}: {counts}; hippocampi at most {max(distances):.1f} mm off", flush=True)
    return results


if __name__ == "__main__":
    run_benchmarks(
        __doc__, measure_deep_brain, measure_contrasts, measure_hospital, measure_population
    )
