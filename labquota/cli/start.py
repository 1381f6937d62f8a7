"""The commands to get started with: `demo` and `init`."""

from pathlib import Path

import click

import labquota
from labquota.cli import options
from labquota.cli.options import PATH
from labquota.cli.output import describe_result, notice, respond
from labquota.cli.parsing import command


@command(example="demo --out out/demo")
@click.option("--out", type=PATH, default="out/demo", metavar="DIR", help="The folder to write to.")
@click.option(
    "--live", is_flag=True, help="Serve a study with a simulated robot, and print its links."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="P", help="The port for --live."
)
@options.policy
def demo(out: Path, live: bool, port: int, policy: str | None) -> None:
    """Run a whole study on bundled measured data and write its report."""
    from labquota._api.demo import write_demo
    from labquota.cli.running.progress import study_progress, track
    from scheduler.engine.registry import policy_class

    if policy is not None:
        policy_class(policy)  # Refuse a misspelt name before any work.
    if live:
        from labquota.cli.running.live_demo import show_live_demo

        show_live_demo(out, port, policy)
        return
    notice("1/3 Making a record: each agent runs on other splits of three measured tables.")
    path = write_demo(out, track)
    notice("2/3 Running the study.")
    study = labquota.load_study(path, policy=policy)
    with study_progress(study.plan()) as progress:
        result = labquota.run_study(
            study, leave_unfinished=True, on_event=progress, on_notice=notice
        )
    notice("3/3 Writing the report.")
    report = labquota.write_report(result, out / "report.html")
    document = result.to_json() | {"report": str(report)}
    respond(document, "", describe_result(result), f"\nThe report is {report}")


@command(example="init my-study")
@click.argument("folder", type=PATH, metavar="DIR", help="The folder for study.toml.")
@click.option(
    "--example",
    type=click.Choice(["optimisers"]),
    help="Write a study that compares optimisers in a space, with the code that it names.",
)
def init(folder: Path, example: str | None) -> None:
    """Write a commented study that runs. No file is overwritten."""
    from labquota._api.files import write_example

    path = write_example(folder, example)
    word = f'"{path}"' if " " in str(path) else path
    steps = f"  labquota check {word}\n  labquota {'simulate' if example else 'run'} {word}"
    respond({"study": str(path)}, f"Wrote {path}. Next:", steps)
