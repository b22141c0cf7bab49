"""Build the `brain` model from a directory of whole-head label maps."""

import argparse
import logging
import math
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from ..core.errors import InputError, WaveletShapeError
from ..io.atomic import check_writable
from ..models.brain_predictor import BrainPredictor
from ..models.brain_template import SEGMENTER_CONFIG
from ..serialization.models import write_model
from ..workflows.inputs import as_model
from .brain_model import build_brain_model, fit_shape_models
from .head_atlas import build_head_atlas
from .label_maps import load_label_maps
from .synthesis import build_deep_atlas, synthesize_hemispheres
from .tissue_features import TissueFeatureEncoder
from .training import Checkpoint, TrainingConfig, train_network, write_checkpoint
from .unet import TrainableUNet


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with `arguments`, by default the process's, and return its exit status."""
    options = _build_parser().parse_args(arguments)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    try:
        _build_model(options)
    except (WaveletShapeError, FloatingPointError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _build_model(options: argparse.Namespace) -> None:
    check_writable(options.out)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    label_maps = load_label_maps(options.label_maps, device)
    if options.held_out >= len(label_maps):
        raise InputError(
            f"--held-out is {options.held_out}, and {options.label_maps} has {len(label_maps)} "
            "label maps: leave at least one for training."
        )
    training_maps = label_maps.select(slice(-options.held_out))
    validation_maps = label_maps.select(slice(-options.held_out, None))
    config = TrainingConfig(
        step_count=options.steps,
        time_limit_s=60 * options.time_limit,
        batch_size=options.batch_size or (16 if device.type == "cuda" else 2),
        learning_rate=options.learning_rate,
        seed=options.seed,
        checkpoint_interval_s=60 if device.type == "cuda" else 600,
        validation_batch_count=options.validation_batches,
    )
    checkpoint_path = options.checkpoint or options.out.with_suffix(".pt")
    if options.initial_model and not checkpoint_path.exists():
        if not (predictor := as_model(options.initial_model).brain_predictor):
            raise InputError(f"{options.initial_model} has no network: give a brain model.")
        write_checkpoint(Checkpoint(TrainableUNet.from_network(predictor.network)), checkpoint_path)
    deep_atlas = build_deep_atlas(training_maps)
    checkpoint = train_network(
        SEGMENTER_CONFIG,
        partial(synthesize_hemispheres, encoder=TissueFeatureEncoder(deep_atlas, device)),
        training_maps,
        validation_maps,
        checkpoint_path,
        config,
    )
    model = build_brain_model(
        BrainPredictor(
            checkpoint.network.export_network(), build_head_atlas(label_maps), deep_atlas
        ),
        fit_shape_models(label_maps),
        validation_maps,
        options.calibration_samples,
        options.credit,
    )
    write_model(model, options.out)


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m waveletshape.pretraining", description=__doc__)
    add = parser.add_argument
    add("label_maps", type=Path, metavar="LABEL_MAP_DIRECTORY", help="NIfTI, FreeSurfer's values")
    add("--out", type=Path, required=True, help="the model file to write (.wsm)")
    add("--checkpoint", type=Path, help="the file to resume from (default: --out with .pt)")
    add("--initial-model", help="without a checkpoint, start from this model, such as brain")
    add("--steps", type=_parse_count, default=TrainingConfig.step_count)
    add("--time-limit", type=_parse_positive, default=math.inf, metavar="MINUTES")
    add("--batch-size", type=_parse_count, help="default: 16 on a GPU, 2 on a CPU")
    add("--learning-rate", type=_parse_positive, default=TrainingConfig.learning_rate)
    add("--held-out", type=_parse_count, default=2, help="the last N maps validate (default: 2)")
    add("--validation-batches", type=_parse_count, default=TrainingConfig.validation_batch_count)
    add("--calibration-samples", type=_parse_count, default=40, help="default: %(default)s")
    add("--credit", default="", help="credit and licence to keep in the model")
    add("--seed", type=int, default=0)
    return parser


def _parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)


def _parse_positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)
