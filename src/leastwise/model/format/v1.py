"""Format version 1."""

from leastwise.model.format.schema import Array, Part, list_of, record

MARKS = record(decimal=(str | None, None), grouped=(bool, False), day_first=(bool | None, None))
SPELLING = record(MARKS, kind=(str, "text"), unit=(str, ""), beyond_one=(bool, False))
COLUMNS = list_of(record(name=str, role=str, reason=str, spelling=SPELLING))
PLAN = record(target=str, columns=COLUMNS, time=str | None, missing=list[str], transposed=bool)
ENCODER = record(
    terms=list_of(record(name=str, source=str, kind=str, low=float, high=float)),
    quantities=list_of(record(column=str, is_date=bool, median=float, low=float, high=float)),
    gaps=list[list[int]],
    cycles=list_of(record(column=str, yearly=bool, daily=bool, weekdays=Array)),
    categories=list_of(record(column=str, kept=list[str], pooled=list[str], neutral=Array)),
)
GUARD = record(low=Array, high=Array, least=float, most=float, log=bool)
VIEW = record(logged=list[int], shifts=Array, kept=list[int] | None)
OUTSIDE = record(scale=Array, span=Array, variance=float)
REACH = record(spread=record(centre=Array, loadings=Array, outside=OUTSIDE | None), expanded=bool)
PREDICTOR = record(encoder=ENCODER, guard=GUARD, view=VIEW, curve=Part, factor=float, reach=REACH)
SMOOTH = record(inputs=list[int], low=Array, high=Array, basis=Part, line=Part, limits=Array)
NOISE = record(bias=SMOOTH | None, log_size=SMOOTH | None)
CALIBRATION = record(noise=NOISE, shares=Array, scores=Array, rows=int, centred=bool)
CHOICE = record(method=str, features=str, log_target=bool, settings=dict[str, float])
HEAD = record(CHOICE, promised_rmse=float, training_rows=int)
MODEL = record(HEAD, plan=PLAN, predictor=PREDICTOR, calibration=CALIBRATION)

ROWS = record(basis=Part, X=Array, y=Array, weights=Array | None)
BUMPS = record(mean=Array, spread=Array, unit=Array, centres=Array)
PARTS = {
    "inputs": record(),
    "monomials": record(terms=list[list[int]], centre=Array, unit=Array),
    "splines": record(spread=Array, curves=list_of(record(input=int, knots=Array, pieces=Array))),
    "bumps": record(BUMPS, width=float, mixing=Array | None),
    "line": record(centre=Array, level=float, coef=Array),
    "linear": record(basis=Part, line=Part),
    "local": record(ROWS, intercept=bool, standardize=bool, bandwidth=float, penalty=float),
}
