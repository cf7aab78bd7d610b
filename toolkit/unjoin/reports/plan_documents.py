"""A plan as Markdown, for a pull request, and as SARIF, where each change is a result."""

from collections.abc import Iterator

from unjoin.documents import dumps
from unjoin.migration import Plan
from unjoin.migration.previews import Rows
from unjoin.migration.proposal import Proposal
from unjoin.reports import diagrams, markdown, sarif
from unjoin.reports import plan_wording as wording
from unjoin.reports.items import Described, described
from unjoin.reports.markdown import escaped
from unjoin.text import counted, listed
from unjoin.theory.requests import CHANGE_KINDS


def plan_markdown(plan: Plan) -> str:
    return "\n\n".join(_blocks(plan)) + "\n"


def _blocks(plan: Plan) -> Iterator[str]:
    proposal = Proposal.of(plan)
    yield f"# Plan of {escaped(plan.engine.label)}"
    yield wording.extent(plan)
    for table, changes in described(plan):
        design = table.design
        yield f"## {escaped(str(design.source.name))} ({counted(design.rows, 'row')}) {wording.outcome(table)}"
        if wording.is_divided(table):
            yield markdown.fenced_diagram(diagrams.after(proposal, design.source.name))
        for change in changes:
            yield from _change(proposal, change)
        unenforced = ("No key enforces these any more", [str(claim.dependency) for claim in design.unenforced], "")
        for title, sentences, _ in (
            *wording.remarks(table, plan.engine.is_database, [c.item for c in changes]),
            unenforced,
        ):
            yield from (f"### {title}", markdown.bullets(sentences)) if sentences else ()
    if left := list(_left_alone(plan)):
        yield from ("## Left alone", markdown.bullets(left))


def _change(proposal: Proposal, change: Described) -> Iterator[str]:
    def shown(when: str, rows: Rows) -> Iterator[str]:
        table = rows.table
        name = proposal.name_of(table) if table and when == "After" and table in proposal.tables else table
        yield from (f"{when}{f', in {escaped(str(name))}' * bool(name)}:", markdown.rows(rows.rows)) * bool(rows.rows)

    yield f"### {change.item.kind}: {escaped(change.title)}"
    yield markdown.bullets(
        [*change.sentences, *(f"It will refuse {each}." for each in change.item.refuses), *change.odd]
    )
    if change.preview:
        yield from shown("Before", change.preview.before)
        yield from (block for rows in change.preview.after if rows.rows for block in shown("After", rows))
    if change.odd_cells:
        yield from ("Odd cells:", *map(markdown.rows, change.odd_cells))


def _left_alone(plan: Plan) -> Iterator[str]:
    yield from map(wording.fate, plan.skipped)
    for names, reason in wording.unsplit_reasons(plan):
        yield f"{wording.nothing_to_do(plan)} in {listed(names)}: {reason}."
    yield from (f"{name}: {each}" for name, sentences in wording.unsplit_remarks(plan) for each in sentences)


def plan_sarif(plan: Plan) -> str:
    uri = sarif.uri_for(plan.engine.label, plan.engine.path if plan.engine.files else None)
    rules = [
        {"id": kind, "shortDescription": {"text": f"A change of the kind {kind} is planned."}} for kind in CHANGE_KINDS
    ]
    results = [
        sarif.result(
            change.item.kind,
            "note",
            " ".join([f"{change.item.source}: {change.title}.", *change.sentences]),
            uri,
            [change.item.source],
            (str(change.item.source), change.item.kind, change.title),
        )
        | {"ruleIndex": CHANGE_KINDS.index(change.item.kind), "properties": {"columns": change.item.columns}}
        for _, changes in described(plan, with_rows=False)
        for change in changes
    ]
    return dumps(sarif.log(rules, results, [*map(wording.fate, plan.skipped)]))
