from pathlib import Path

import pytest

from s2ut.errors import UserError
from s2ut.models.config import S2UTConfig, TwoPassConfig
from s2ut.recipe.compose import _groups, load_settings
from s2ut.recipe.units import unit_source

BASE = ["pair=hi-en", "corpus.root=data"]


def test_the_default_is_the_published_system():
    settings = load_settings(BASE)
    units, vocoder = settings.units, settings.vocoder
    assert settings.model == S2UTConfig()
    source = unit_source(settings, "en")
    assert (source.encoder, source.layer, units.clusters) == ("facebook/hubert-base-ls960", 6, 100)
    assert unit_source(settings, "pa").encoder == "utter-project/mHuBERT-147"
    assert (vocoder.generator.kind, vocoder.adversarial_from) == ("hifigan", 0)
    assert (settings.translate.beam, settings.translate.max_len_a) == (10, 1)


@pytest.mark.parametrize(
    "choice", [f"{g}={name}" for g, names in _groups().items() for name in names if name != "demo"]
)
@pytest.mark.parametrize("recipe", ["baseline", "quick", "best"])
def test_every_choice_composes_with_every_recipe(recipe, choice):
    assert load_settings([*BASE, f"recipe={recipe}", choice]).pair == "hi-en"


def test_the_command_line_wins_over_the_recipe_and_later_words_over_earlier():
    assert isinstance(load_settings([*BASE, "recipe=quick"]).model, TwoPassConfig)
    settings = load_settings([*BASE, "train.lr=1", "model=s2ut", "recipe=quick", "train.lr=3e-4"])
    assert settings.model == S2UTConfig() and settings.train.lr == 3e-4


@pytest.mark.parametrize("path", ["my data/हिंदी (new), v=2", "C:\\data\\", "007", "it's", "${x}"])
def test_paths_are_taken_as_typed(path):
    assert (
        load_settings(["pair=no-en", f"corpus.root={path}"]).corpus.root
        == f"{Path(path).absolute()}"
    )


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("train.max_update=3", "Did you mean train.max_updates?"),
        ("+trian.lr=3", "Did you mean train.lr?"),
        ("lr=3", "vocoder.lr or train.lr"),
        ("recipe=quik", "Did you mean quick?"),
        ("until=unit", "Did you mean units?"),
        ("train.lr=fast", "train.lr=fast"),
        ("train.lr=1,2", "train.lr=1,2"),
        ("train.lr=-1", "above 0"),
        ("model.encoder.dropout=1", "below 1"),
        ("model.encoder.heads=7", "multiple of model.encoder.heads"),
        ("model.unit_stage=ctc", "a setting of model=two_pass"),
        ("vocoder.generator.upsample_rates=[2,2]", "multiply to 320"),
        ("pair=hindi", "like hi-en"),
        ("pairs=[en-hi]", "Give one direction"),
        ("corpus.root=null", "corpus.root=DIR"),
        ("verbose", "name=value"),
    ],
)
def test_a_wrong_setting_gets_a_message_that_names_it(word, message):
    with pytest.raises(UserError) as error:
        load_settings([*BASE, word])
    assert message in str(error.value)
