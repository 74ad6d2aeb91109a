"""Parallel Hindi and English sentences from a small grammar, for the demo.

Translating them takes real reordering: Hindi puts the verb last and the place before the object.
"""

import random

# (English, Hindi, feminine)
PEOPLE = [
    ("the boy", "लड़का", False),
    ("the girl", "लड़की", True),
    ("the farmer", "किसान", False),
    ("the woman", "औरत", True),
    ("the king", "राजा", False),
    ("the queen", "रानी", True),
    ("the teacher", "शिक्षक", False),
    ("the soldier", "सैनिक", False),
    ("my mother", "मेरी माँ", True),
    ("my brother", "मेरा भाई", False),
    ("your sister", "तुम्हारी बहन", True),
    ("your friend", "तुम्हारा दोस्त", False),
    ("our daughter", "हमारी बेटी", True),
    ("our neighbor", "हमारा पड़ोसी", False),
]
THINGS = [
    ("book", "किताब", True),
    ("chair", "कुर्सी", True),
    ("table", "मेज़", True),
    ("basket", "टोकरी", True),
    ("bottle", "बोतल", True),
    ("picture", "तस्वीर", True),
    ("shirt", "कमीज़", True),
    ("bicycle", "साइकिल", True),
    ("box", "डिब्बा", False),
    ("knife", "चाकू", False),
    ("blanket", "कंबल", False),
    ("mirror", "आईना", False),
    ("pillow", "तकिया", False),
    ("hammer", "हथौड़ा", False),
    ("drum", "ढोल", False),
    ("carpet", "कालीन", False),
]
# (English, Hindi masculine, Hindi feminine)
ADJECTIVES = [
    ("big", "बड़ा", "बड़ी"),
    ("small", "छोटा", "छोटी"),
    ("new", "नया", "नई"),
    ("black", "काला", "काली"),
    ("yellow", "पीला", "पीली"),
    ("green", "हरा", "हरी"),
    ("white", "सफ़ेद", "सफ़ेद"),
    ("heavy", "भारी", "भारी"),
    ("beautiful", "सुंदर", "सुंदर"),
    ("dirty", "गंदा", "गंदी"),
]
# (English, its third person, its participle, Hindi stem)
VERBS = [
    ("buy", "buys", "buying", "ख़रीद"),
    ("sell", "sells", "selling", "बेच"),
    ("carry", "carries", "carrying", "उठा"),
    ("bring", "brings", "bringing", "ला"),
    ("make", "makes", "making", "बना"),
    ("hide", "hides", "hiding", "छिपा"),
    ("show", "shows", "showing", "दिखा"),
    ("hold", "holds", "holding", "पकड़"),
    ("choose", "chooses", "choosing", "चुन"),
    ("throw", "throws", "throwing", "फेंक"),
]
PLACES = [
    ("in the market", "बाज़ार में"),
    ("in the garden", "बगीचे में"),
    ("in the kitchen", "रसोई में"),
    ("in the village", "गाँव में"),
    ("near the river", "नदी के पास"),
    ("near the school", "स्कूल के पास"),
    ("behind the temple", "मंदिर के पीछे"),
    ("behind the house", "घर के पीछे"),
]


def _verb(rng: random.Random, feminine: bool) -> tuple[str, str]:
    plain, third, participle, stem = rng.choice(VERBS)
    ending = "ी" if feminine else "ा"
    future = stem + ("एग" if stem.endswith("ा") else "ेग") + ending
    return rng.choice(
        [
            (third, f"{stem}त{ending} है"),
            (f"is {participle}", f"{stem} रह{ending} है"),
            (f"was {participle}", f"{stem} रह{ending} थ{ending}"),
            (f"will {plain}", future),
            (f"will not {plain}", f"नहीं {future}"),
        ]
    )


def _sentence(rng: random.Random) -> tuple[str, str]:
    person_en, person_hi, feminine = rng.choice(PEOPLE)
    verb_en, verb_hi = _verb(rng, feminine)
    thing_en, thing_hi, feminine = rng.choice(THINGS)
    if rng.random() < 0.6:
        adjective_en, *adjective_hi = rng.choice(ADJECTIVES)
        thing_en, thing_hi = f"{adjective_en} {thing_en}", f"{adjective_hi[feminine]} {thing_hi}"
    place_en, place_hi = rng.choice(PLACES) if rng.random() < 0.5 else ("", "")
    hindi = f"{person_hi} {place_hi} एक {thing_hi} {verb_hi}"
    english = f"{person_en} {verb_en} a {thing_en} {place_en}"
    return " ".join(hindi.split()) + "।", english.strip().capitalize() + "."


def sentences(count: int) -> list[tuple[str, str]]:
    """`count` different (Hindi, English) pairs, always the same ones."""
    rng = random.Random(0)
    pairs: dict[tuple[str, str], None] = {}
    while len(pairs) < count:
        pairs[_sentence(rng)] = None
    return list(pairs)
