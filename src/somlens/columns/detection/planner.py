"""Making a table's plan from one or two surveys of it."""

from collections.abc import Callable, Mapping

from somlens.columns.detection.evidence import Evidence
from somlens.columns.detection.forms import notations_in
from somlens.columns.detection.identifiers import earlier_results
from somlens.columns.detection.roles import Refusal, detect
from somlens.columns.kinds import Skipped
from somlens.columns.overrides import day_of
from somlens.columns.plan import Column, Plan
from somlens.columns.scale import Scaling
from somlens.columns.survey import Survey
from somlens.errors import InputError
from somlens.files.meaning.notation import Notation
from somlens.wording import listed


def planned(
    look: Callable[[Mapping[str, Notation]], Survey], scaling: Scaling, as_of: str | None = None
) -> tuple[Plan, Survey]:
    """The plan for a table and its last survey. `look` surveys all of it by some notations.

    A clean table is surveyed once. Any other is surveyed again once its notations are known.

    >>> from somlens.columns.overrides import Overrides
    >>> from somlens.columns.survey import survey_of
    >>> from somlens.files.frames import table_of
    >>> table = table_of({"id": [1, 2, 3], "kg": ["4.5", "<1", "6"], "pet": ["cat", "dog", "cat"]})
    >>> plan, _ = planned(lambda own: survey_of(table, Overrides(), notations=own), "robust")
    >>> for column in plan.columns:
    ...     print(f"{column.role}: {column.treatment}")
    skipped: an identifier, by its name
    number: scaled to 0..1
    flag: cat as 0, dog as 1
    """
    survey = look({})
    if not survey.requests:
        raise InputError("The table has no columns.")
    if not survey.n_rows:
        raise InputError("There are no rows to fit: the table is empty, or all weights are zero.")
    results = earlier_results(survey)
    notations, refusals = notations_in(survey)
    if notations:
        survey = look(notations).as_of(None if as_of is None else day_of(as_of))
    if as_of is not None and not refusals and all(own.form != "date" for own in notations.values()):
        raise InputError("`as_of=` has no effect. Name a column of dates in `numeric=`.")
    columns = []
    for name in survey.requests:
        try:
            columns.append(_column(survey, name, scaling, name in results))
        except InputError as error:
            refusals.setdefault(name, error)
    if refusals:
        in_order = {name: refusals[name] for name in survey.requests if name in refusals}
        raise _refusal_of_all(in_order)
    return Plan(tuple(columns), survey.n_rows, survey.named), survey


def _column(survey: Survey, name: str, scaling: Scaling, is_result: bool) -> Column:
    request, evidence = survey.requests[name], Evidence(survey, name)
    if name not in survey.dtypes:
        return Column(name, Skipped("unread"), request.use, request.reason)
    if is_result and request.use == "fit" and not evidence.is_insisted_on:
        return Column(name, Skipped("result"), "skip", "a result of an earlier run")
    kind, reason, blanks = detect(evidence, scaling)
    return Column(name, kind, "skip" if reason else request.use, reason or request.reason, blanks)


def _refusal_of_all(refusals: dict[str, InputError]) -> InputError:
    """One error for all the refused columns, with the options that would accept them."""
    unread = {name: own for name, own in refusals.items() if isinstance(own, Refusal)}
    words = list(dict.fromkeys(word for own in unread.values() for word in own.words))
    message = " ".join(map(str, refusals.values()))
    if words:
        message += f" If such cells mean 'no value', pass `missing={words!r}`."
    if unread:
        columns = listed(unread, len(unread), quote=True)
        message += (
            f" Otherwise correct the cells, or name {columns} in `ignore=` or `categorical=`."
        )
    return InputError(message)
