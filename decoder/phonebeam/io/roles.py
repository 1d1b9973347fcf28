"""What people call the columns and keys of their files. Names are compared as `plain` gives them, best first."""

import re
from collections.abc import Iterable


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def looks_like_id(word: str) -> bool:
    """As 19-198-0000, utt_7 or LJ001 do, and no word or number of a sentence does."""
    if len(word) > 500 or re.fullmatch(r"[^\w\s]*\d[\d.,:/]*(-\d\d?)?(-?[a-z]+)?\W*", word, re.IGNORECASE):
        return False
    return bool(re.search(r"\d.*\d|[_/].*\d|[a-z]{3}\d|\.(wav|flac|mp3|npy|pt)$", word))


def _joined(qualities: Iterable[str], nouns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for quality in qualities for noun in nouns for name in (quality + noun, noun + quality))


_PREDICTED = ("predicted", "decoded", "pred", "prediction", "hyp", "hypothesis", "greedy", "output", "estimated")
_TRUE = ("groundtruth", "gt", "true", "truth", "reference", "ref", "target", "gold", "cue", "label", "actual")
_SOUNDS = ("phonemes", "phoneme", "phones", "phone", "phonemeseq", "phonemesequence", "seq", "sequence")
_TEXTS = ("text", "texts", "sentence", "sentences", "transcript", "transcription")
_OUTPUTS = ("logit", "logits", "logprob", "logprobs", "output", "outputs", "out", "emission", "emissions", "frame")
_ENCODED = ("encoded", "encoder", "enc", "encoderout", "encoderoutput", "encoderoutputs")
_SIZES = ("lengths", "lens", "length", "len")

LOGITS = (
    *("logits", "decodedlogits", "logprobs", "encoderoutputs", "encoderout"),
    *("logprob", "logprobabilities", "emissions", "emission", "probs", "probabilities", "posteriors"),
)
MODEL_INPUTS = ("inputfeatures", "neuralfeatures")  # large, and of no use to a decoder
# torch's CTC loss calls the logits' lengths so, but they can also count a model's input before it was shortened.
INPUT_LENGTH = (*(word + size for word in ("input", "x") for size in _SIZES), "ntimesteps")
# Not seq_len, which counts the reference's phonemes in brain-to-text files.
LENGTH = (
    *("adjustedlens", "adjustedlen"),
    *(word + size for word in (*_OUTPUTS, *_ENCODED, "") for size in _SIZES),
    *("outputsizes", "numframes", "nframes", "olens", "hlens"),
    *INPUT_LENGTH,
)
PREDICTION = (*_joined((*_PREDICTED, "model"), _SOUNDS), *_PREDICTED, "predictions", "preds", "modeloutput")
PHONEMES = ("phonemes", "phoneme", "phones", "phonemeseq", "phonemesequence")  # a model's, if there is no prediction
TRUE_PHONEMES = _joined(_TRUE, _SOUNDS)
REFERENCE = (
    *("transcription", "transcriptions"),
    *_joined(_TRUE, _TEXTS),
    *("reference", "references", "text", "transcript", "transcripts"),
)
CONTEXT = ("context", "contexts")
ID = ("id", "ids", "uttid", "uttids", "utteranceid", "utteranceids")

# Beside logits, the names that these add often hold something else, such as token ids.
TABLE_REFERENCE = (
    *_joined(_TRUE, _TEXTS),
    *("reference", "groundtruth", "gt", "truth", "ref", "text"),
    *REFERENCE,
    *("sentence", "sentences", "texts", "normalizedtext", "normalisedtext", "target", "label", "gold"),
)
TABLE_ID = (
    *ID,
    *(word + "id" for word in ("sample", "trial", "segment", "recording", "audio", "file", "clip", "example")),
    *("key", "utt", "file", "filename", "filepath", "path", "audio", "audiofile", "audiopath", "audiofilepath"),
    *("wav", "wavfilename", "wavpath", "name", "utterance", "sample", "trial", "index", "idx"),
)
