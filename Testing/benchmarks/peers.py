"""ANTs joint label fusion beside our method, on the same cases. It needs the extra `peers`.

OMP_NUM_THREADS=1 python Testing/benchmarks/peers.py DATA_DIRECTORY
"""

import os

os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"  # read when ANTs is imported

from dataclasses import replace

import ants
import numpy as np
from scoring import (
    compute_mask_dice,
    read_scans,
    run_benchmarks,
    simulate_click,
    summarize_dice,
    time_call,
)

import waveletshape

_TO_LPS = np.array([-1, -1, 1])
_MAX_DISPLACEMENT_MM = 15


def measure_crops(data_directory):
    """Ten atlases or training cases, and the first 20 test crops from a click."""
    ants.config.set_ants_deterministic()
    training, rng = read_scans(data_directory / "crops/train.csv", 10), np.random.default_rng(1)
    model, seconds = time_call(waveletshape.train, training, label=[1, 2], side="left")
    rows = []
    for image, labels in read_scans(data_directory / "crops/test.csv", 20):
        at, truth = simulate_click(labels, [1, 2], rng), labels.voxels > 0
        our_result, our_seconds = time_call(waveletshape.segment, image, model, at=at, side="left")
        peer_result, peer_seconds = time_call(fuse_labels, image, at, training)
        rows.append(
            [
                compute_mask_dice(our_result.labels.voxels > 0, truth),
                our_seconds,
                compute_mask_dice(peer_result > 0, truth),
                peer_seconds,
            ]
        )
    our_result, our_seconds, peer_result, peer_seconds = np.transpose(rows)
    print(f"ours: {summarize_dice(our_result)}, {our_seconds.mean():.2f} s a crop")
    print(f"ours: {seconds:.0f} s to train")
    print(f"ANTs: {summarize_dice(peer_result)}, {peer_seconds.mean():.1f} s a crop")


def fuse_labels(image, at, atlases):
    """The target's labels. Each atlas starts with its label's centroid on the click."""
    target, images, labels = as_ants(image).iMath("Normalize"), [], []
    for atlas, atlas_labels in atlases:
        shift = np.eye(4)
        shift[:3, 3] = at - atlas_labels.to_world(np.argwhere(atlas_labels.voxels).mean(axis=0))
        moving, moving_labels = (
            as_ants(replace(v, affine=shift @ v.affine)) for v in (atlas, atlas_labels)
        )
        moving = moving.iMath("Normalize")
        rigid = ants.registration(
            target,
            moving,
            "Rigid",
            initial_transform="Identity",
            aff_metric="GC",
            aff_iterations=(50, 20),
            aff_shrink_factors=(2, 1),
            aff_smoothing_sigmas=(1, 0),
            aff_random_sampling_rate=1,
        )
        (start,) = rigid["fwdtransforms"]
        start = "Identity" if has_diverged(start, at) else start
        warp = ants.registration(target, moving, "SyNOnly", start, reg_iterations=(40, 20, 5))
        images.append(warp["warpedmovout"])
        labels.append(
            ants.apply_transforms(target, moving_labels, warp["fwdtransforms"], "genericLabel")
        )
    # ANTs fuses only the labels above 0, so the background gets one too.
    region = target.new_image_like(np.any([item.numpy() for item in labels], axis=0).astype("f4"))
    fusion = ants.joint_label_fusion(
        target, region, images, rad=2, r_search=2, label_list=[item + 1 for item in labels]
    )
    return (fusion["segmentation"].numpy() - 1).clip(0)


def has_diverged(path, at):
    """Whether a rigid registration has diverged, as it now and then does on so small a crop."""
    transform, points = ants.read_transform(path), _TO_LPS * at + 15 * np.eye(3)
    moves = [transform.apply_to_point(point) - point for point in points]
    return not np.linalg.norm(moves, axis=1).max() < _MAX_DISPLACEMENT_MM


def as_ants(volume):
    axes = _TO_LPS[:, None] * volume.affine[:3, :3] / volume.spacing
    origin = tuple(_TO_LPS * volume.affine[:3, 3])
    return ants.from_numpy(volume.voxels.astype("f4"), origin, tuple(volume.spacing), axes)


if __name__ == "__main__":
    run_benchmarks(__doc__, measure_crops)
