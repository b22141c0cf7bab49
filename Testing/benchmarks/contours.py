"""Speed, compression, search and anomaly detection of warplets, on outlines traced from Colin27.

python Testing/benchmarks/contours.py /usr/share/mricron/templates/ch2better.nii.gz
"""

import sys
import timeit
from functools import partial
from itertools import product
from pathlib import Path

import contourpy
import numpy as np
import pywt
from scipy import ndimage

import warplets
from warplets.applications.search import compute_dissimilarities
from warplets.applications.segment_windows import SegmentWindows, create_symmetric_copies
from warplets.method.analysis import compute_rms
from waveletshape.core.blas import limit_blas_threads
from waveletshape.io.volumes import read_volume

sys.path.append(str(Path(__file__).parents[1]))
from outlines import LEFT_WHITE_MATTER, add_bump

# In these axial slices, the white matter of the two hemispheres is disconnected.
SLICE_POSITIONS_MM = range(37, 57, 2)


def trace_white_matter(volume, position_mm, side_sign):
    """Return the longest isocontour at intensity 100 on one side of an axial slice."""
    index = round(volume.to_index(np.array([0, 0, position_mm]))[2])
    pixels = volume.voxels[:, :, index].astype(float)
    smoothed = ndimage.gaussian_filter(pixels, 0.5 / volume.spacing[0])
    lines = contourpy.contour_generator(z=smoothed.T).lines(100)
    outlines = [volume.to_world(np.c_[line, np.full(len(line), index)])[:, :2] for line in lines]
    side_outlines = [outline for outline in outlines if np.sign(outline[:, 0].mean()) == side_sign]
    return warplets.contours(max(side_outlines, key=len))[0]


def compute_reconstruction_error(points):
    return warplets.analyze(points, points=len(points), modes=2).rms_mm


def measure_speed():
    (contour,) = warplets.contours(LEFT_WHITE_MATTER)
    for point_count in (512, 65_536):
        points = contour.to_world(contour.sample_uniformly(point_count))[:, :2]
        seconds = timeit.repeat(partial(compute_reconstruction_error, points), number=5, repeat=21)
        print(f"{point_count} points: {200 * np.median(seconds):.2f} ms")


def measure_search_accuracy(slice_triples):
    """Search each outline's segments in the next slice, where the match is at the same position."""
    for mirrored in (True, False):
        hit_rates = []
        for _, contour, above in slice_triples:
            queries = SegmentWindows.from_contour(contour, 48)
            targets = SegmentWindows.from_contour(above, 48)
            copies = create_symmetric_copies(queries.segments, mirrored=mirrored, two_sided=False)
            best_indices = compute_dissimilarities(copies, targets.segments, 8).argmin(axis=1)
            hit_rates.append(np.mean(np.abs(targets.centres[best_indices] - queries.centres) < 3))
        print(f"Top hit within 3 mm, mirrored={mirrored}: {np.mean(hit_rates):.1%}")


def measure_bump_detection(slice_triples):
    rng, detections_by_reference = np.random.default_rng(0), {}
    for (below, contour, above), _ in product(slice_triples, range(5)):
        samples, centre_index = contour.sample_uniformly(1024), rng.integers(1024)
        for name, references in (
            ("the next slice", [above]),
            ("both neighbouring slices", [below, above]),
            ("the original outline", [contour]),
        ):
            peak = warplets.compare(add_bump(samples, centre_index), references).peak
            distance = abs(complex(*peak[:2]) - samples[centre_index])
            is_detected = distance < 16 * contour.length / 1024
            detections_by_reference.setdefault(name, []).append(is_detected)
    for name, detections in detections_by_reference.items():
        print(
            f"Maximum distance is at the bump, against {name}: "
            f"{np.mean(detections):.0%} of {len(detections)}"
        )


def measure_compression():
    samples = warplets.contours(LEFT_WHITE_MATTER)[0].sample_uniformly(512)
    sizes_and_errors = []
    for segment, terms in product((8, 16, 32, 64, 128, 256), range(2, 13)):
        if terms < segment:
            analysis = warplets.analyze(LEFT_WHITE_MATTER, segment=segment, terms=terms)
            for mode_count, error in enumerate(analysis.rms_by_mode_count):
                # Stored values: each segment's pose and scores, and the mean and the modes.
                size = len(analysis.scores) * (4 + mode_count) + (mode_count + 1) * 2 * (terms - 1)
                sizes_and_errors.append((size, error))
    for budget in (128, 256, 512):
        warplet_error = min(error for size, error in sizes_and_errors if size <= budget)
        spectrum = np.fft.fft(samples) * (np.abs(np.fft.fftfreq(512, 1 / 512)) <= (budget - 2) // 4)
        fourier_error = compute_rms(np.fft.ifft(spectrum) - samples)
        level = int(np.log2(1024 / budget))
        approximation, *details = pywt.wavedec(samples, "sym8", "periodization", level)
        coefficients = [approximation, *map(np.zeros_like, details)]
        wavelet_error = compute_rms(pywt.waverec(coefficients, "sym8", "periodization") - samples)
        print(
            f"{budget} numbers, RMS mm: warplets {warplet_error:.2f}, sym8 {wavelet_error:.2f}, "
            f"elliptic Fourier {fourier_error:.2f}"
        )


def main():
    volume = read_volume(sys.argv[1]).to_canonical()
    slice_triples = [
        [trace_white_matter(volume, position_mm + offset, side_sign) for offset in (-1, 0, 1)]
        for position_mm, side_sign in product(SLICE_POSITIONS_MM, (-1, 1))
    ]
    with limit_blas_threads():
        measure_speed()
        measure_compression()
        measure_search_accuracy(slice_triples)
        measure_bump_detection(slice_triples)


if __name__ == "__main__":
    main()
