"""The bundled acoustic models. Apart from their package, so that listing them loads no torch."""

from typing import NamedTuple


class BundledModel(NamedTuple):
    """A phoneme head of ours, on an encoder that is downloaded from the Hugging Face Hub on first use."""

    name: str
    encoder: str
    megabytes: int

    @property
    def head_file(self) -> str:
        return f"{self.name}_head.safetensors"

    @property
    def size(self) -> str:
        if self.megabytes < 1000:
            return f"{self.megabytes} MB"
        return f"{self.megabytes / 1000:.1f} GB"

    @property
    def is_downloaded(self) -> bool:
        from huggingface_hub import try_to_load_from_cache  # comes with the "audio" and "app" extras

        return isinstance(try_to_load_from_cache(self.encoder, "model.safetensors"), str)

    @property
    def download_notice(self) -> str:
        return f"The {self.name} acoustic model needs a download of {self.size} ({self.encoder}). This happens once."


LIGHT = BundledModel("light", "facebook/wav2vec2-base-960h", 380)
ACCURATE = BundledModel("accurate", "nvidia/parakeet-tdt-0.6b-v3", 2510)

ACOUSTIC_MODELS = {model.name: model for model in (LIGHT, ACCURATE)}
"""The bundled acoustic models by name. Each has the `size` of its download, and says if it `is_downloaded`."""
DEFAULT_ACOUSTIC_MODEL = ACCURATE.name
"""The name of the acoustic model that is used when none is chosen."""
