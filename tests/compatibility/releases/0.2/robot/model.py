from math import exp


def measure(design):
    t, a, b = design["t"], design["a"], design["b"]
    distance = ((t - 87.5) / 40) ** 2 + ((a - 35) / 45) ** 2 + ((b - 65) / 45) ** 2
    return 98 * exp(-distance) * (1 if design["base"] == "DBU" else 0.7)
