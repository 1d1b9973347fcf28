"""What the symbols of other phone sets stand for in ARPAbet: IPA's, TIMIT's, and ARPAbet's own extra ones."""

import re
import unicodedata
from collections.abc import Collection, Mapping

from phonebeam.vocabulary.arpabet import SOUNDS

# One sound, as the phonemes that it can be, the likeliest first.
Choice = tuple[str, ...]
Reading = tuple[Choice, ...]
Readings = Mapping[str, Reading]

NOTHING = "BLANK"
SILENCE = "SIL"
STOPS = frozenset({"P", "T", "K", "B", "D", "G", "CH", "JH"})
PAUSES = frozenset({"sil", "[sil]", "<sil>", "sp", "<sp>", "[sp]", "h#", "pau", "[pau]"})
WORD_ENDS = frozenset({"|", "‖", "#", "<space>", "▁"})


def _table(text: str) -> dict[str, Reading]:
    """From entries such as `ɾ=T|D` and `n̩=AH+N`. A `-` is no sound."""
    entries = (entry.split("=") for entry in text.split())
    return {
        unicodedata.normalize("NFD", symbol): tuple(
            tuple(choice.replace("-", NOTHING).split("|")) for choice in sounds.split("+")
        )
        for symbol, sounds in entries
    }


_ARPABET = {name.lower(): ((name,),) for name in SOUNDS} | _table("""
    ax=AH ax-h=AH ix=IH|AH axr=ER ux=UW dx=T|D nx=N hv=HH h=HH wh=W q=T|- epi=-
    el=AH+L em=AH+M en=AH+N eng=IH+NG bcl=B dcl=D gcl=G pcl=P tcl=T kcl=K
""")
_IPA = _table("""
    p=P b=B t=T d=D k=K g=G ɡ=G f=F v=V θ=TH ð=DH s=S z=Z ʃ=SH ʒ=ZH h=HH ɦ=HH m=M ɱ=M n=N ŋ=NG l=L ɫ=L
    r=R ɹ=R ɻ=R ˞=R w=W ʍ=W hw=W j=Y tʃ=CH ʧ=CH dʒ=JH ʤ=JH ɾ=T|D t̬=T|D ɾ̃=N ʔ=T|-
    i=IY ɪ=IH ɛ=EH æ=AE ɑ=AA ɒ=AA|AO ɔ=AO ʊ=UH u=UW ʉ=UW ʌ=AH ə=AH ɐ=AH ᵊ=AH|- ᵻ=IH|AH ɨ=IH|AH ᵿ=UH|AH
    a=AA|AE e=EY|EH o=OW|AO ɚ=ER ɝ=ER ɜ=ER ə˞=ER ɜ˞=ER ər=ER əɹ=ER ɜr=ER ɜɹ=ER r̩=ER ɹ̩=ER
    eɪ=EY ɛɪ=EY ej=EY ei=EY aɪ=AY ɑɪ=AY ʌɪ=AY aj=AY ai=AY ɔɪ=OY oɪ=OY ɔj=OY ɔi=OY oi=OY
    aʊ=AW ɑʊ=AW æʊ=AW aw=AW au=AW oʊ=OW əʊ=OW ow=OW əw=OW ou=OW
    l̩=AH+L ɫ̩=AH+L m̩=AH+M n̩=AH+N ŋ̩=IH+NG or=AO+R oɹ=AO+R er=EH+R eɹ=EH+R ɪr=IH|IY+R ɪɹ=IH|IY+R
    iə=IY|IH+AH|R|ER ɪə=IH|IY+R|AH|ER eə=EH+R ɛə=EH+R ʊə=UH|UW+R|AH|ER aɪə=AY+AH|ER|R aʊə=AW+ER|AH|R aɪɚ=AY+ER|R
""")
# Narrow transcriptions of English have these, but other languages have them more.
_RARE = _table("c=K ɟ=G ç=HH ɲ=N ʎ=L x=K ɬ=L ʈ=T ɖ=D ʋ=V")
_FOREIGN = _table("β=B ɸ=F ɣ=G χ=K q=K ʝ=Y ɥ=W ʁ=R ʀ=R ɕ=SH ʂ=SH ʑ=ZH ʐ=ZH y=UW ʏ=UH ø=ER œ=ER ɯ=UW ɤ=AH ɾ=R")
# Accents that say no R after a vowel. The lexicon is American.
_BRITISH = _table("ə=AH|ER ɑ=AA|AE+R|- ɔ=AO+R|- a=AE|AA")
_BRITISH_SIGNS = ("ɒ", "əʊ", "ɪə", "eə", "ɛə", "ʊə")
_AMERICAN_SIGNS = ("ɚ", "ɝ", "˞", "ɾ", "oʊ", "t̬")

# Two symbols in a row that can be one phoneme, where a set has no symbol for it.
_SPLIT = "tʃ dʒ eɪ ej aɪ ɑɪ aj ɔɪ oɪ ɔj aʊ ɑʊ aw oʊ əʊ ow ər əɹ ɜr ɜɹ ə˞ ɜ˞"
SPLIT_SOUNDS = {symbol: _IPA[symbol][0][0] for symbol in _SPLIT.split()}
# Sets that lack one of these phonemes write it as the other. TIMIT's 39 lack the first two.
MERGED_SOUNDS = {"AO": "AA", "ZH": "SH", "AA": "AO"}

# Length, ties, and detail that tells no English words apart.
_DETAIL = re.compile("[ːˑ:\u0361\u035c\u200d‿ʰʲʷˠ\u031a\u032a\u032f\u0325\u0320\u031f\u031d\u031e\u0308\u0306()]")
_NASAL = re.compile("(?<!ɾ)\u0303")
_BREAKS = re.compile("[ˈˌ'.,;!?_/\\[\\]\"\u2019012-]+")  # stress, syllables and punctuation
_SYMBOL = re.compile("|".join(sorted(map(re.escape, _IPA | _RARE), key=len, reverse=True)) + "|.")


def arpabet_reading(name: str) -> Reading | None:
    """The reading of one of ARPAbet's or TIMIT's names, in any letter case and with any stress."""
    return _ARPABET.get(re.sub("[012]?(_[bies])?$", "", name.lower()))


def ipa_symbols(text: str) -> list[str]:
    """Cut IPA into its symbols, without marks of stress and length."""
    plain = _NASAL.sub("", _DETAIL.sub("", unicodedata.normalize("NFD", text))).replace("\u030d", "\u0329")
    return [symbol for part in _BREAKS.split(plain) for symbol in _SYMBOL.findall(part)]


def nearest_arpabet(name: str) -> str:
    """The phoneme that is most like a phone of any language, or else the name itself."""
    symbols = ipa_symbols(name)
    reading = (_IPA | _RARE | _FOREIGN).get(symbols[0]) if symbols else None
    return reading[0][0] if reading else name


def is_rare(symbol: str) -> bool:
    return symbol in _RARE


def ipa_readings(used: Collection[str], may_be_british: bool = False) -> Readings:
    """The reading of each symbol, in a transcription that uses these ones."""
    readings = _IPA | _RARE
    is_american = any(sign in symbol for sign in _AMERICAN_SIGNS for symbol in used)
    is_british = not is_american and (may_be_british or any(sign in used for sign in _BRITISH_SIGNS))
    if is_british:
        readings |= _BRITISH
    if "ɛ" not in used and (is_british or "eɪ" in used):
        readings |= _table("e=EH")
    elif "eɪ" in used:
        readings |= _table("e=EH|EY")
    if "oʊ" in used:
        readings |= _table("o=AO|OW")
    return readings
