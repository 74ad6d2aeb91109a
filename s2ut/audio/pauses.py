"""Finding silence: a recording that is nothing else, its edges, and the pauses inside it."""

import numpy as np

from s2ut.audio.files import RATE, Samples

SILENT_PEAK = 1e-4  # three steps of 16-bit audio, so dither still counts as silence
QUIET = 0.02  # a root mean square of -34 dB
STEADY = 4.0  # 6 dB
ROOM_LEVEL, ROOM_EDGE = 0.03, RATE * 2 // 5  # no sound of speech stays at -30 dB for 0.4 s
EDGE_LEVEL = 0.005  # of the peak: -46 dB
STEP = RATE // 100
PAUSE_STEPS = 15
PAUSE_ENERGY = 0.003  # of the loudest step: -25 dB
SPLIT_ABOVE = 1.5
"""A model takes a clip whole up to this many times the longest that it was trained on."""


def is_silent(samples: Samples) -> bool:
    """Whether it holds nothing but clicks, and a room's quiet and steady hiss or hum."""
    if not len(samples) or float(np.ptp(samples)) < 2 * SILENT_PEAK:
        return True
    samples = samples[_above(np.abs(samples), EDGE_LEVEL * np.abs(samples).max())]
    if (count := len(samples) // (5 * STEP)) < 8:
        return len(samples) < STEP // 2
    steps = samples[: count * 5 * STEP].reshape(count, -1)
    # Speech shows through hiss in the samples, and through hum in their differences.
    plain, differences = np.sort([steps.var(axis=1), np.diff(steps).var(axis=1)])
    # In a second or more, a click and a fade don't count. In less, they could be the word.
    low, high = (count // 4, -3) if count >= 20 else (0, -1)
    is_steady = all(energy[high] < STEADY * energy[low] for energy in (plain, differences))
    return is_steady and bool(plain[high] < QUIET**2)


def _above(size: Samples, level: float) -> slice:
    loud = size >= level
    return slice(int(loud.argmax()), len(loud) - int(loud[::-1].argmax()))


def sounding(samples: Samples) -> slice:
    """From the first sample to the last that is neither silence nor the noise of the room."""
    size = np.abs(samples)
    span = _above(size, EDGE_LEVEL * (peak := size.max()))
    size, first = size[span], span.start
    before, after = (
        _above(size, 1.5 * room if (room := edge.max()) < ROOM_LEVEL * peak else 0)
        for edge in (size[:ROOM_EDGE], size[-ROOM_EDGE:])
    )
    return slice(first + before.start, first + after.stop)


def trim(samples: Samples) -> Samples:
    """Cut the silence off both ends, to the sample, so that its length can't change a result."""
    return samples[sounding(samples)]


def loudest_stretch(samples: Samples) -> slice:
    """Of the stretches of sound between pauses, the one with the most energy."""
    energy = np.square(samples[: len(samples) // STEP * STEP]).reshape(-1, STEP).sum(axis=1)
    if not len(energy):
        return slice(0, len(samples))
    loud = np.flatnonzero(energy >= PAUSE_ENERGY * energy.max())
    stretches = np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE_STEPS) + 1)
    best = max(stretches, key=lambda steps: energy[steps].sum())
    return slice(int(best[0]) * STEP, int(best[-1] + 1) * STEP)


def split(samples: Samples, seconds: float) -> list[Samples]:
    """Pieces of at most `seconds` that join up to the whole, cut where it is quietest."""
    limit = max(int(seconds * RATE) // STEP, 4 * PAUSE_STEPS)
    pieces = []
    while len(samples) > limit * STEP:
        energy = np.square(samples[: limit * STEP]).reshape(limit, STEP).mean(axis=1)
        pauses = np.convolve(energy, np.hanning(PAUSE_STEPS), mode="same")
        # Neither this piece nor the rest may be a sliver.
        first = limit // 4
        last = min(limit - PAUSE_STEPS // 2, len(samples) // STEP - first)
        quietest = first + int(pauses[first:last].argmin())
        # At the pause's end, so that the next piece has all its length for speech.
        goes_on = np.append(pauses[quietest:last] <= 1.5 * pauses[quietest], False)
        cut = (quietest + int(goes_on.argmin()) - 1) * STEP
        pieces.append(samples[:cut])
        samples = samples[cut:]
    return [*pieces, samples]


def at_least(samples: Samples, count: int) -> Samples:
    """Pad a very short clip with silence, so that a model's first window fits."""
    return np.pad(samples, (0, max(count - len(samples), 0)))
