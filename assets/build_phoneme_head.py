"""Train a bundled phoneme head: python assets/build_phoneme_head.py {light,accurate} DATA CACHE

CACHE keeps that model's encoder states: about 2 GB for the light one, and 4 GB for the accurate one.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save_file

from building.phoneme_features import Encode, cache_states, cached_states, wav2vec2_states
from building.phoneme_head import SEQUENCE_STAGE, Example, Stage, new_head, train
from building.scenes import training_scenes
from phonebeam import Decoder
from phonebeam.audio.conformer import Conformer
from phonebeam.audio.head import PhonemeHead
from phonebeam.audio.phoneme_model import AccurateModel, LightModel
from phonebeam.neural.eight_bits import in_eight_bits
from phonebeam.neural.speech.encoder import load_wav2vec2
from phonebeam.vocabulary.tokens import Tokens


class HeadRecipe(NamedTuple):
    """The last three are folded into the output layer, so that the search's default weights suit it. Chosen on dev."""

    model: type[LightModel | AccurateModel]
    speech_scenes: int | None  # only so many of the first scenes give speech; all give their other sounds
    epochs: int
    logit_scale: float
    blank_bias: float
    silence_bias: float


RECIPES = {
    "light": HeadRecipe(LightModel, 1500, 8, 1.8, -1.0, -3.0),
    "accurate": HeadRecipe(AccurateModel, None, 6, 1.4, 1.0, -2.0),
}


def encoder_of(recipe: HeadRecipe) -> Encode:
    layers = recipe.model.shape.layers
    if recipe.model is LightModel:
        return partial(wav2vec2_states, in_eight_bits(load_wav2vec2(max(layers))), layers)
    conformer = Conformer(recipe.model.bundled.encoder, layers)
    return lambda wave, _: conformer.states(wave)


def trained(recipe: HeadRecipe, decoder: Decoder, data: Path, cache: Path, stages: Sequence[Stage]) -> PhonemeHead:
    scenes = training_scenes(data)
    shape = recipe.model.shape
    texts = [recording.text for recording in scenes.recordings]
    with_speech = recipe.speech_scenes or len(texts)
    numbers = [number for number, text in enumerate(texts) if number < with_speech or not text]
    cache_states(encoder_of(recipe), shape.layers, scenes, numbers, cache)
    examples = [Example.of(cached_states(cache, n, shape.layers), texts[n], decoder) for n in numbers]
    torch.manual_seed(0)
    head = new_head(examples, shape, len(decoder.tokens))
    for stage in stages:
        train(head, examples, decoder, stage)
    return head


@torch.no_grad()
def save(head: PhonemeHead, recipe: HeadRecipe, tokens: Tokens) -> None:
    for weights in head.output.parameters():
        weights.mul_(recipe.logit_scale)
    head.output.bias[tokens.blank] += recipe.blank_bias
    head.output.bias[tokens.silence] += recipe.silence_bias
    halves = {name: weights.half() for name, weights in head.state_dict().items()}
    save_file(halves, Path(__file__).parent / recipe.model.bundled.head_file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=RECIPES)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--sequence-loss", action="store_true", help="go on with the sequence loss after CTC")
    args = parser.parse_args()
    recipe = RECIPES[args.model]
    stages = [Stage(recipe.epochs)]
    if args.sequence_loss:
        stages.append(SEQUENCE_STAGE)
    decoder = Decoder.load()
    save(trained(recipe, decoder, args.data, args.cache, stages), recipe, decoder.model.tokens)


if __name__ == "__main__":
    main()
