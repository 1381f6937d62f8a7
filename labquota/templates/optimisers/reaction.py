"""An invented reaction to simulate on. Its best yield is 98%."""

import math

BASES = {"DBU": 0.8, "TEA": 1.0, "K2CO3": 0.6}


def measure(design):
    distance = math.hypot(
        (design["temperature"] - 92) / 35,
        math.log10(design["catalyst"] / 2) / 0.9,
        (design["water"] - 25) / 40,
        (design["ethanol"] - 65) / 40,
    )
    return 98 * BASES[design["base"]] * math.exp(-(distance**2))
