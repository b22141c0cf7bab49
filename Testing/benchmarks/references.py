"""Builds a shipped model's reference. Run it whenever that model's file changes:

waveletshape segment DATA_DIRECTORY/population/train.csv --model MODEL --out RESULTS
OMP_NUM_THREADS=1 python Testing/benchmarks/references.py DATA_DIRECTORY MODEL RESULTS
"""

import argparse
from pathlib import Path

import numpy as np
from rescans import coarsen_voxels

import waveletshape
from waveletshape.clinical.reference_fitting import Control, add_resolution_correction
from waveletshape.clinical.surface_samples import sample_surface
from waveletshape.io.volumes import read_volume
from waveletshape.serialization.reference_files import SHIPPED_REFERENCES
from waveletshape.serialization.references import write_reference

NAME = "IXI Hammersmith"
CREDIT = "Fitted to scans of the IXI data set, from Hammersmith Hospital. CC BY-SA 3.0."
# The brains' terms exclude them from anything that is shipped; they test the correction instead.
FINE_SCANS = (
    *("heads/colin27.nii.gz", "heads/studyforrest.nii.gz"),
    *("contrasts/images/ms07-T1.nii.gz", "contrasts/images/ms19-T1.nii.gz"),
)


def measure_resolutions(path, model):
    """The results of `model` for the 1 mm scan `path`, and for its 2 mm copy."""
    image = read_volume(path)
    visits = [waveletshape.segment_visit(scan, model) for scan in (image, coarsen_voxels(image))]
    return [
        Control(
            visit.subject,
            visit.volumes_mm3,
            {key: sample_surface(shape) for key, shape in visit.result.shapes_by_structure.items()},
        )
        for visit in visits
    ]


def build_reference(model, results_directory, heads):
    fitted = waveletshape.fit_norms(results_directory, name=NAME, credit=CREDIT)
    print(fitted.reference.describe_controls(), fitted.left_out, *fitted.warnings, sep="\n")
    reference = add_resolution_correction(fitted.reference, heads, 1.0)
    write_reference(reference, SHIPPED_REFERENCES[model])
    print(f"Intracranial volume is {reference.correction.icv_bias:+.1%} at 1 mm")
    for key, norms in reference.structures.items():
        bias, std = np.r_[norms.volume.biases, norms.volume.bias_stds]
        scatter = norms.volume.adjusted.residual_stds[0]
        print(f"{key.display_name}: {bias:+.1%} ({std:.1%}) at 1 mm; controls' SD {scatter:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", choices=SHIPPED_REFERENCES)
    parser.add_argument("results", type=Path)
    options = parser.parse_args()
    heads = [measure_resolutions(options.data / name, options.model) for name in FINE_SCANS]
    build_reference(options.model, options.results, heads)
