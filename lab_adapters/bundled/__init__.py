"""Tables of real measurements that ship with labquota. CREDITS.md gives sources and terms."""

from pathlib import Path
from typing import NamedTuple

from labquota_base.errors import InputError, suggest


class BundledTable(NamedTuple):
    """What a bundled table holds, and who measured it."""

    science: str
    description: str
    credit: str


_LANGNER = "Langner et al., Advanced Materials 1907801 (2020)"
_OLYMPUS = "Häse et al., arXiv 2010.04153 (2020)"

BUNDLED = {
    "suzuki": BundledTable(
        "chemistry",
        "Yields of 5,760 Suzuki-Miyaura couplings: 15 pairs of reactants under 384 conditions",
        "Perera et al., Science 359:429 (2018)",
    ),
    "buchwald": BundledTable(
        "chemistry",
        "Yields of 3,955 Buchwald-Hartwig aminations",
        "Ahneman et al., Science (2018)",
    ),
    "hplc": BundledTable(
        "chemistry",
        "Peak areas of a robotic chromatograph under 1,007 settings",
        "Roch et al., ChemRxiv 5953606 (2018)",
    ),
    "pce10": BundledTable(
        "materials", "Photodegradation of 1,040 solar-cell blends with PBQ-QF", _LANGNER
    ),
    "wf3": BundledTable(
        "materials", "Photodegradation of 1,040 solar-cell blends with PTB7-Th", _LANGNER
    ),
    "gb1": BundledTable(
        "biology",
        "Binding fitness of 25,015 four-site variants of the protein GB1",
        "Wu et al., eLife (2016)",
    ),
    "pard": BundledTable(
        "biology",
        "How well 8,000 variants of the antitoxin ParD3 neutralise each of two toxins",
        "Lite et al., eLife 60924 (2020)",
    ),
    "smn1": BundledTable(
        "biology",
        "Exon inclusion for 6,000 5' splice sites in the gene SMN1",
        "Wong et al., Molecular Cell (2018); Zhou et al., PNAS (2022)",
    ),
    "dmsc": BundledTable(
        "biology",
        "Translation efficiency of 6,000 Shine-Dalgarno sequences in E. coli",
        "Kuo et al., Genome Research 30:711 (2020)",
    ),
    "trna": BundledTable(
        "biology", "Fitness of 1,000 variants of a yeast tRNA", "Domingo et al., Nature (2018)"
    ),
    "intron": BundledTable(
        "biology",
        "Fitness of 1,000 variants of a self-splicing intron",
        "Soo et al., PLoS Genetics 17:e1009353 (2021)",
    ),
    "fyn": BundledTable(
        "biology",
        "Abundance of 1,000 variants of the core of the protein domain FYN-SH3",
        "Escobedo et al., Science (2025)",
    ),
    "f1u": BundledTable(
        "biology",
        "Activity of 2,000 variants of a ligase ribozyme",
        "Rotrattanadumrong and Yokobayashi, Nature Communications (2022)",
    ),
    "snar": BundledTable(
        "chemistry",
        "Waste per product in 66 runs of an aromatic substitution in flow",
        "Schweidtmann et al., Chemical Engineering Journal 352:277 (2018)",
    ),
    "benzylation": BundledTable(
        "chemistry", "Impurity in 73 runs of an N-benzylation in flow", _OLYMPUS
    ),
    "fullerenes": BundledTable(
        "chemistry",
        "The share of the wanted adduct in 246 reactions of C60 in flow",
        "Walker et al., Reaction Chemistry and Engineering 2:785 (2017)",
    ),
    "suzuki-conditions": BundledTable(
        "chemistry", "Yields of one Suzuki coupling under 247 continuous settings", _OLYMPUS
    ),
    "colours-3": BundledTable(
        "chemistry", "Distance from a target green of 102 mixtures of three dyes", _OLYMPUS
    ),
    "colours-5": BundledTable(
        "chemistry", "Distance from a target green of 241 mixtures of five dyes", _OLYMPUS
    ),
}


def bundled_path(name: str) -> Path:
    """The CSV file that a study means by `bundled:NAME`."""
    if name not in BUNDLED:
        raise InputError(f"There is no bundled table {name!r}", suggest(name, BUNDLED))
    return Path(__file__).with_name(f"{name}.csv")
