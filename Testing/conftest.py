import pytest
from hypothesis import settings

import waveletshape
from phantoms import make_paired_phantom
from three_structures import make_three_structure_phantom
from waveletshape.models.model import Model

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def phantom_model():
    """A paired model, trained on both sides of three synthetic scans."""
    scans = [make_paired_phantom(seed) for seed in range(3)]
    return waveletshape.train(
        scans, label=1, side="left", mirror_label=2, name="bean", grid=(24, 16), effort=0.4
    )


@pytest.fixture(scope="session")
def phantom_model_file(phantom_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "bean.wsm"
    waveletshape.save(phantom_model, path)
    return path


@pytest.fixture(scope="session")
def held_out_scan():
    return make_paired_phantom(100)


@pytest.fixture(scope="session")
def sample_result():
    return waveletshape.segment(waveletshape.sample_head())


@pytest.fixture(scope="session")
def brain_result():
    return waveletshape.segment(waveletshape.sample_head(), "brain")


@pytest.fixture(scope="session")
def three_structure_scan():
    """An image and its labels, with the values of `three_structure_model`."""
    return make_three_structure_phantom(100)


@pytest.fixture(scope="session")
def three_structure_model(phantom_model):
    """The paired "bean" (1 and 2), and the unpaired "ball" (3) and "cap" (5), which touch."""
    scans = [make_three_structure_phantom(seed) for seed in range(3)]
    models = [
        waveletshape.train(scans, label=value, name=name, grid=(16, 16), effort=0.2)
        for name, value in (("ball", 3), ("cap", 5))
    ]
    structures = [model.get_structure() for model in (phantom_model, *models)]
    return Model.from_structures(structures, name="phantom")
