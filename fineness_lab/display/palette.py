"""Okabe and Ito's colours, which stay apart under colour blindness, and what each one means."""

BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY = "#CC79A7", "#56B4E9", "#808080"
SERIES = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, "#A6761D", GREY)
# Text in a picture. Its contrast is over 4 to 1 on white and on the dark theme's black.
INK = "#797979"
LINE_STYLES = ("-", "--", "-.", ":")

# Each tone has a mark as well, so that colour never carries a verdict alone.
TONES = {"good": (GREEN, "✓"), "bad": (RED, "✗"), "open": (ORANGE, "?"), "none": (GREY, "·")}
_WORDS = {
    "good": "PASS, AGREES, REPRODUCED, KILLED, CERTIFYING, HONEST, GREEN, L2, L3",
    "bad": "FAIL, DISAGREES, NOT REPRODUCED, SURVIVED, UNCERTIFYING, DISHONEST, RED, L0, ERROR",
    "open": "INCONCLUSIVE, CRASHED, TIMED OUT, NEVER REACHED, L1",
}
_TONE_OF = {word: tone for tone, words in _WORDS.items() for word in words.split(", ")}


def tone_of(word: str) -> str:
    return _TONE_OF.get(word.upper().replace("_", " "), "none")


def colour_of(word: str | None) -> str:
    return BLUE if word is None else TONES[tone_of(word)][0]


def series_style(number: int) -> dict[str, str]:
    return {
        "color": SERIES[number % len(SERIES)],
        "linestyle": LINE_STYLES[number // len(SERIES) % len(LINE_STYLES)],
    }


def rgba(colour: str, alpha: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"
