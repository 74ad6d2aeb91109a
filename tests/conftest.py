"""Small real things for the tests: a spoken corpus, encoders on disk, and a finished run."""

import os
import shutil
from pathlib import Path

import pytest
import torch

from helpers import run_tiny, tiny_encoder
from s2ut.corpora.demo import DemoConfig, build_demo
from s2ut.scoring import blaser
from s2ut.training.process import import_fairseq

import_fairseq()  # before any test module does, and takes over the root logger


BLASER_HOME = blaser.environment()
os.environ["S2UT_BLASER"] = os.devnull  # so that no run downloads SONAR


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("S2UT_TEST_DATA")
    if not folder:
        pytest.skip("needs real recordings: set S2UT_TEST_DATA to the folder of test data")
    return Path(folder)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    build_demo(folder, DemoConfig(train=12, dev=3, test=7, readings=1, voice="espeak:en"))
    return folder


@pytest.fixture(scope="session")
def hubert(tmp_path_factory):
    return tiny_encoder("hubert", tmp_path_factory.mktemp("encoders") / "tiny-hubert")


@pytest.fixture(scope="session")
def finished(tmp_path_factory, corpus, hubert):
    """A run of every stage. Tests that change it work on a copy."""
    return run_tiny(corpus, hubert, tmp_path_factory.mktemp("finished"), "until=report")


@pytest.fixture
def run_copy(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "run")


@pytest.fixture
def blaser_home():
    return BLASER_HOME
