"""A results directory to export, whose scan has an oblique grid away from the origin."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

import waveletshape
from batch_runs import run_command
from phantoms import make_paired_phantom

CASE_ID = "sub-01_ses-2"


def write_bids_results(directory, model_file):
    """Segment a BIDS data set into `directory`/out; return the paths of that, and of its scan."""
    image, transform = make_paired_phantom(1)[0], np.eye(4)
    transform[:3] = np.c_[Rotation.from_rotvec([0.1, -0.05, 0.1]).as_matrix(), [40, -70, 25]]
    scan_path = directory / f"bids/sub-01/ses-2/anat/{CASE_ID}_T1w.nii.gz"
    waveletshape.save(replace(image, affine=transform @ image.affine), scan_path)
    assert run_command(f"segment {directory}/bids --model {model_file} --out {directory}/out") == 0
    return directory / "out", scan_path
