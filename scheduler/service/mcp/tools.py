"""A trial's tools. Their docstrings and the descriptions of their arguments are read by agents."""

from functools import partial
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context
from pydantic import Field

from labquota_base.errors import InputError, suggest
from scheduler.campaigns.designs.filters import Filter
from scheduler.grading.deliverables import FORMAT_VERSION
from scheduler.service.agents.lab_api import LabApi, Reply, needs_agent
from scheduler.service.errors import RefusedError, quoted
from scheduler.service.http.long_poll import LongPolls
from scheduler.service.mcp.paging import PAGE_CHARACTERS, Row, describe, page, select
from scheduler.state.trials import TrialKey

INSTRUCTIONS = (
    "You are running one trial in a lab. Call `campaign` first, and look at the designs and the "
    "seed data with `search_designs`. In each stage, call `wait` until you have a quota, `order` "
    "designs, `wait` again, and read the `results`. At the end, `deliver` a predictor if you are "
    "asked for one. The `next` of a reply says what to do."
)
_LONGEST_WAIT_SECONDS = 50.0  # Many clients give up on a call after 60.
_MOST_STAGES = 50
_INSTRUCTIONS_FILE = "instruction.md"
_NEXT = {
    "waiting": "Call `wait`.",
    "measuring": "Call `wait`, and then `results`.",
    "order": "Choose up to {quota} designs (see `search_designs`), and call `order`.",
    "deliver": "Read the `results`, and call `deliver`.",
    "revise": "Call `deliver` with a better source, or with only done=true to finish.",
    "done": "The trial is over, so stop.",
    "dropped": "The trial is over, so stop.",
}

Where = Annotated[
    Filter | None,
    Field(
        description="Conditions that must all hold, by column: a value, a list of values, or "
        'bounds. For example {"base": ["DBU", "TEA"], "temperature": {"at_least": 60}}.'
    ),
]
Text = Annotated[str, Field(description="Keep only rows in which some cell contains this text.")]
SortBy = Annotated[str | None, Field(description="The column to sort by, lowest first.")]
Columns = Annotated[list[str] | None, Field(description="The columns to show. By default, all.")]
Offset = Annotated[int, Field(ge=0, description="Where to start: the last reply's `next_offset`.")]
Limit = Annotated[int, Field(ge=1, description="The most rows. A long reply has fewer.")]


def trial_of(context: Context) -> TrialKey:
    """The trial whose secret came with a call."""
    request = context.request_context.request
    assert request is not None
    key: TrialKey = request.scope["holder"].trial
    return key


class Tools:
    """Answers through the Lab API, in replies of a bounded size."""

    READING = ("campaign", "status", "search_designs", "wait", "results", "read_file")
    WRITING = ("order", "pass_stage", "deliver")

    def __init__(self, lab_api: LabApi, long_polls: LongPolls) -> None:
        self._lab_api, self._long_polls = lab_api, long_polls

    def next_step(self, key: TrialKey, status: Reply | None = None) -> str:
        """What a trial's agent should do now, in terms of the tools."""
        status = status or self._lab_api.status(key)
        return _NEXT["revise" if status["revising"] else status["state"]].format(**status)

    def campaign(self, context: Context) -> Reply:
        """The objective, the measurements, the stages and what to deliver. Call this first."""
        key = trial_of(context)
        card = self._lab_api.card(key)
        card["stages_total"] = len(card["stages"])
        del card["stages"][_MOST_STAGES:]
        card["deliverable"]["example_input"] = self._lab_api.card_of(key).example_input
        step = self.next_step(key)
        if self._lab_api.is_task(key):
            card["files"] = list(self._files(key))
            step = (
                f"Read {_INSTRUCTIONS_FILE} with `read_file`. Where it says to run `asb`, "
                "use these tools."
            )
        return card | {"next": step}

    def status(self, context: Context) -> Reply:
        """The trial's state, quota, deadline and budget, at once."""
        return self._with_next_step(key := trial_of(context), self._lab_api.status(key))

    async def wait(
        self,
        context: Context,
        seconds: Annotated[float, Field(ge=0, description="The longest wait, up to 50.")] = 50,
    ) -> Reply:
        """The status, as soon as there is something to do. If it is still waiting, call again."""
        key = trial_of(context)
        ask, seconds = partial(self._lab_api.status, key), min(seconds, _LONGEST_WAIT_SECONDS)
        status = await self._long_polls.until(ask, needs_agent, seconds)
        return self._with_next_step(key, status)

    def search_designs(
        self,
        context: Context,
        table: Annotated[
            Literal["catalog", "seed", "holdout"],
            Field(
                description="catalog: designs that you may still order. seed: designs that were "
                "measured for you, with their readings. holdout: designs that you must rank."
            ),
        ] = "catalog",
        text: Text = "",
        where: Where = None,
        sort_by: SortBy = None,
        descending: bool = False,
        columns: Columns = None,
        summary: Annotated[
            bool, Field(description="Give each column's range and levels, in place of the rows.")
        ] = False,
        offset: Offset = 0,
        limit: Limit = 50,
    ) -> Reply:
        """Search a table of designs, a page at a time. On a large one, start with `summary`."""
        rows = select(self._rows(trial_of(context), table), text, where, sort_by, descending)
        if summary:
            return {"designs": len(rows)} | page("columns", describe(rows), offset, limit)
        return page("designs", rows, offset, limit, columns)

    def order(
        self,
        context: Context,
        designs: Annotated[
            list[str | dict[str, Any]],
            Field(
                description="From 1 up to your quota. Each is an id or, if the campaign has a "
                "space, an object with a value for every factor."
            ),
        ],
        stage: Annotated[
            int | None,
            Field(description="The status's `next_stage`. In a space, it makes a retry safe."),
        ] = None,
    ) -> Reply:
        """Have designs measured. You get one order in each stage."""
        key = trial_of(context)
        reply = self._lab_api.order(key, designs, stage, waits=True)
        return reply | {"job": _summary(reply["job"]), "next": self.next_step(key)}

    def pass_stage(self, context: Context) -> Reply:
        """Give up your quota in this stage for good, or decline to replace lost wells."""
        return self._lab_api.forfeit(key := trial_of(context)) | {"next": self.next_step(key)}

    def results(
        self,
        context: Context,
        job_id: Annotated[str | None, Field(description="One job. By default, all.")] = None,
        text: Text = "",
        where: Where = None,
        sort_by: SortBy = None,
        descending: bool = False,
        columns: Columns = None,
        offset: Offset = 0,
        limit: Limit = 200,
    ) -> Reply:
        """Your readings with their designs and stages, a page at a time, and your latest jobs."""
        key = trial_of(context)
        jobs = [job for job in self._lab_api.jobs(key) if job_id in (None, job["job_id"])]
        if job_id and not jobs:
            raise RefusedError(404, f"This trial has no job {quoted(job_id)}. Leave out `job_id`.")
        card = self._lab_api.card_of(key)
        rows = [  # In a space, a result already has its design's values.
            {"stage": job["stage"]}
            | ({} if "values" in job else card.designs[row[card.id_field]])
            | row
            for job in jobs
            for row in job["results"] or ()
        ]
        found = select(rows, text, where, sort_by, descending)
        return page("results", found, offset, limit, columns) | {
            "jobs": list(map(_summary, jobs[-10:])),
            "next": self.next_step(key),
        }

    def deliver(
        self,
        context: Context,
        source: Annotated[str | None, Field(description="The text of the deliverable.")] = None,
        kind: Literal["js-predictor", "score-table"] = "js-predictor",
        done: Annotated[
            bool | None,
            Field(
                description="True if you have finished; then `source` may be left out. False to "
                "have the study wait while you work on a better one."
            ),
        ] = None,
    ) -> Reply:
        """Hand in a predictor after the last stage, as `campaign` describes. The latest counts."""
        key = trial_of(context)
        if source is not None:
            reply = self._lab_api.deliver(key, kind, FORMAT_VERSION, source, done)
        elif done:
            reply = self._lab_api.finish(key)
        else:
            raise RefusedError(400, "Give a `source`, or done=true to keep your latest delivery.")
        step = "Correct it and call `deliver` again." if "warning" in reply else self.next_step(key)
        return reply | {"next": step}

    def read_file(self, context: Context, name: str, offset: Offset = 0) -> Reply:
        """Read one of the `files` that `campaign` lists, a page at a time."""
        files = self._files(trial_of(context))
        if (content := files.get(name.removeprefix("/app/"))) is None:
            raise InputError(f"There is no file {quoted(name)}", suggest(name[:200], files))
        text, end = content.decode(errors="replace"), offset + PAGE_CHARACTERS
        return {"next_offset": end if end < len(text) else None, "text": text[offset:end]}

    def _with_next_step(self, key: TrialKey, status: Reply) -> Reply:
        return status | {"next": self.next_step(key, status)}

    def _files(self, key: TrialKey) -> dict[str, bytes]:
        task = self._lab_api.task(key)
        return {_INSTRUCTIONS_FILE: task.instructions.encode(), **task.files}

    def _rows(self, key: TrialKey, table: str) -> list[Row]:
        if table != "catalog":
            return list(self._lab_api.seed(key) if table == "seed" else self._lab_api.holdout(key))
        card, taken = self._lab_api.card_of(key), set[str]()
        for job in self._lab_api.jobs(key):  # A design that the lab lost may be ordered again.
            if job["status"] == "completed":
                taken.update(row[card.id_field] for row in job["results"])
            elif job["status"] != "failed":
                taken.update(job["designs"])
        return [row for design, row in card.designs.items() if design not in taken]


def _summary(job: Reply) -> dict[str, Any]:
    """A job without its designs and results, of which there may be too many."""
    kept = {name: job[name] for name in ("job_id", "stage", "status", "error") if name in job}
    return kept | {"designs": len(job["designs"])}
