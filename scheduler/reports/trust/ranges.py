"""Checks for readings outside the range of a score."""

from collections.abc import Iterator

from scheduler.campaigns.judging.scores import Score
from scheduler.reports.formats import counted, listed
from scheduler.reports.replay import Document, Replay
from scheduler.reports.trust.check import Check, Status


def outside_range(replay: Replay) -> Iterator[Check]:
    """Count the trials' readings beyond each end. Beyond the better end, agents look alike."""
    rows = [
        {"campaign": name} | row
        for name, about in replay.state.started.source.get("campaigns", {}).items()
        if "score" in about
        for row in _counts(replay, name, Score.from_json(about["score"]))
    ]
    if not any(row["readings"] for row in rows):
        return
    better, worse, bounds = (sum(row[key] for row in rows) for key in ("better", "worse", "bounds"))
    status: Status = "caution" if better or bounds else "note" if worse else "fine"
    findings, advice = [], []
    if better:
        campaigns = listed(list(dict.fromkeys(row["campaign"] for row in rows if row["better"])))
        findings.append(
            f"{counted(better, 'reading')} went beyond the better end of the range of {campaigns}, "
            "so the best agents may look alike."
        )
        advice.append(
            "They are kept, but no score exceeds 1. Give a wider range in the next study."
        )
    if bounds:
        findings.append(
            f"{counted(bounds, 'reading')} exceeded what the instrument can measure, and counted "
            "as the better end of the range."
        )
    if worse:
        (advice if findings else findings).append(
            f"{counted(worse, 'reading')} fell short of the worse end. Such a reading is kept, "
            "and no score is below 0."
        )
    finding = " ".join(findings) or "Every reading is within the range of its score."
    title = "Readings outside the range"
    yield Check("outside_range", title, status, finding, {"rows": rows}, " ".join(advice))


def _counts(replay: Replay, campaign: str, rule: Score) -> Iterator[Document]:
    wells = {
        id(reading): reading  # A shared well counts once.
        for trial in replay.trials
        if trial.key.campaign == campaign
        for reading in trial.readings(trial.funded).values()
    }.values()
    for each, points in zip(rule.objectives, rule.points(list(wells)).T, strict=True):
        yield {
            "objective": each.label,
            "low": each.low,
            "high": each.high,
            "readings": len(wells),
            "better": int((points > 1).sum()),
            "worse": int((points < 0).sum()),
            "bounds": sum(well.side(each.name) * each.span > 0 for well in wells),
        }
