"""A study's report: the trials to look at first, the methods, and each job's curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from limbscope.report.section import Picture, Section, Table, Verdict, link, tally
from limbscope.report.study_curves import Curves

LONGEST_NAME = 40
WORDS = {"good": "No flags", "check": "Check", "failed": "Failed"}


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialLine:
    """What the report says of a trial. `page` and `steps_page` are paths from the report."""

    file: str
    stem: str
    job: str
    person: str
    side: str
    task: str
    verdict: Verdict
    summary: str
    reasons: str
    page: str | None
    steps_page: str | None

    @property
    def name(self) -> str:
        """Its file, or its stem where that is long, as a link to its own page."""
        name = self.file if len(self.file) <= LONGEST_NAME else self.stem
        return link(name, self.page) if self.page else name


def study_sections(
    lines: Sequence[TrialLine],
    urgent: Sequence[int],
    scans: Mapping[int, bytes],
    curves: Curves,
    methods: Sequence[str],
    notes: Sequence[str],
    titles: Mapping[str, str],
) -> list[Section]:
    """Lay out the report. `urgent` are places in `lines`, and `scans` are JPEGs of some."""
    blocks: list[Picture | Table] = []
    if urgent:
        rows = tuple(
            (WORDS[line.verdict], line.name, line.reasons) for line in (lines[n] for n in urgent)
        )
        blocks.append(Table("Look at these first", ("Status", "Trial", "Why"), rows))
    blocks += [Picture(lines[place].stem, "image/jpeg", scan) for place, scan in scans.items()]
    paragraph, *sources = methods
    rows_of_text = ((paragraph,), *((source,) for source in sources))
    blocks.append(Table("What was run, to adapt for a paper", ("Methods",), rows_of_text))
    overview = Section(
        title="The study",
        verdict=_verdict(lines, doubtful=bool(notes)),
        summary=f"{tally([line.verdict for line in lines])}.",
        notes=tuple(notes),
        blocks=tuple(blocks),
    )
    jobs = {job: [line for line in lines if line.job == job] for job in titles}
    return [
        overview,
        *(_job_section(job, titles[job], own, curves) for job, own in jobs.items() if own),
    ]


def _verdict(lines: Sequence[TrialLine], *, doubtful: bool = False) -> Verdict:
    verdicts = {line.verdict for line in lines}
    return (
        "failed"
        if verdicts == {"failed"}
        else "check"
        if doubtful or verdicts - {"good"}
        else "good"
    )


def _job_section(job: str, title: str, lines: Sequence[TrialLine], curves: Curves) -> Section:
    header = "Trial", "Person", "Side", "Task", "Status", "Result", ""
    rows = tuple(
        (
            line.name,
            line.person,
            line.side,
            line.task,
            WORDS[line.verdict],
            line.summary or line.reasons,
            link("Steps", line.steps_page) if line.steps_page else "",
        )
        for line in lines
    )
    return Section(
        title=title,
        verdict=_verdict(lines),
        summary=f"{tally([line.verdict for line in lines])}.",
        notes=("Further signals are in the tables only.",) * bool(curves.unplotted[job]),
        blocks=(
            *(chart.picture for chart in curves.charts(job)),
            Table("Every trial", header, rows),
        ),
    )
