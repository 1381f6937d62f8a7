"""Banks a world's runs and prints its agents' pass rates, or calibrates its gates afresh."""

import argparse
from statistics import fmean

from simulations.calibration import calibrate
from simulations.sources.bank import build_banks, load_bank
from simulations.worlds import WORLDS, World, load_world


def print_needs(world: World) -> None:
    """Print the `needs` tables of the world's file, with each missed rule as a comment."""
    for split in world.splits:
        print(f"\n[needs.{split}]")
        for campaign in world.campaigns(split):
            found = calibrate(campaign, world.reference)
            for rule in found.unmet:
                print(f"# {campaign.name}: {rule}.")
            needs = f"discovery = {found.discovery:g}, learning = {found.learning:g}"
            print(f"{campaign.name} = {{ {needs} }}")


def print_pass_rates(world: World, jobs: int) -> None:
    """Print a Markdown table of pass rates, averaged over the splits."""
    splits = [world.campaigns(split) for split in world.splits]
    build_banks(
        (campaign for split in splits for campaign in split), world.agents, world.runs, jobs
    )
    print(f"| Agent | {' | '.join(spec.name for spec in world.specs)} | Mean |")
    print("|---" * (len(world.specs) + 2) + "|")
    for agent in world.agents:
        rates = [
            fmean(load_bank(campaign, agent, world.runs).pass_rate for campaign in versions)
            for versions in zip(*splits, strict=True)
        ]
        print(f"| `{agent}` | {' | '.join(f'{rate:.2f}' for rate in (*rates, fmean(rates)))} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m simulations.worlds", description=__doc__)
    parser.add_argument("worlds", nargs="+", choices=WORLDS)
    parser.add_argument("--calibrate", action="store_true", help="print needs for the world's file")
    parser.add_argument("--jobs", type=int, default=-1, help="cores to use; default all")
    args = parser.parse_args()
    for world in map(load_world, args.worlds):
        if args.calibrate:
            print_needs(world)
        else:
            print_pass_rates(world, args.jobs)


if __name__ == "__main__":
    main()
