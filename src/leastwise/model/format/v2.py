"""Format version 2. Every number that shapes a prediction is in the file."""

import numpy as np

from leastwise.model.format import v1
from leastwise.model.format.schema import Array, Part, Plain, list_of, record

SPELLING = record(
    v1.SPELLING, zone=(str | None, None), truths=(list[str], []), na_is_level=(bool, False)
)
COLUMNS = list_of(record(name=str, role=str, reason=str, spelling=SPELLING, codes=Array))
FAMILY = record(name=str, power=float)
OFFSET = record(column=str, logged=bool, family=FAMILY | None, usual=float)
PLAN = record(
    v1.PLAN,
    columns=COLUMNS,
    encoding=str | None,
    repeated=list[str],
    linked=list[str],
    drifts=bool,
    family=FAMILY | None,
    usual_target=float,
    offset=OFFSET | None,
)
LEVELS = record(column=str, kept=list[str], pooled=list[str], neutral=Array)
ENCODER = record(
    v1.ENCODER,
    cycles=list_of(record(column=str, yearly=bool, daily=bool, weekdays=Array, reference=bool)),
    categories=list_of(record(LEVELS, others=bool, reference=bool, many=bool)),
    margin=float,
)
BOUNDS = record(floor=float | None, firm=bool, cap=float | None)
TARGET = record(
    BOUNDS,
    log_limits=tuple[float, float] | None,
    shift=float,
    factor=float,
    link=FAMILY | None,
    usual=float,
)
RANDOM_EFFECTS = record(parts=list[Part], usual=float)
PREDICTOR = record(
    encoder=ENCODER,
    box=record(low=Array, high=Array, inward=Array, compounding=float),
    inputs=v1.VIEW,
    curve=Part,
    effects=RANDOM_EFFECTS,
    target=TARGET,
    leverage=v1.REACH,
    unseen=Array,
    others=list_of(record(share=float, inputs=v1.VIEW, curve=Part, target=TARGET)),
    other_effects=RANDOM_EFFECTS,
    target_range=tuple[float, float] | None,
    offset=OFFSET | None,
)
SUPPORT = record(family=FAMILY, two_valued=bool, scaled=bool, at=Array, zeros=Array, least=float)
CALIBRATION = record(
    noise=v1.NOISE,
    shares=Array,
    scores=Array,
    tail_freedom=int,
    centred=bool,
    relative=bool,
    support=SUPPORT | None,
)
CALIBRATED = record(
    v1.CHOICE,
    promised_rmse=float,
    predictor=PREDICTOR,
    calibration=CALIBRATION,
    hedges=bool,
    members=list_of(record(v1.CHOICE, share=float)),
)
KNOWN = record(CALIBRATED, fingerprints=Array)
MODEL = record(CALIBRATED, training_rows=int, plan=PLAN, known=KNOWN | None)

NODE = Plain  # {kind, parts, value}, where each of the parts is one too.
CATEGORY = record(source=NODE, levels=list[str])
ABSORBED = record(category=CATEGORY, values=Array, variances=Array, groups=Array | None)
STATED = record(
    formula=str,
    method=str,
    settings=dict[str, float],
    training_rows=int,
    plan=PLAN,
    response=NODE,
    offset=NODE | None,
    weights=NODE | None,
    curve=Part,
    effects=list_of(ABSORBED),
    noise=Plain | None,
    ranges=dict[str, tuple[float, float]],
)

EFFECTS = record(column=str, values=Array, variances=Array)
SCALE = record(column=int, knots=Array, values=Array, warped=Array, places=Array)
COVARIANCE = record(
    coordinates=record(numbers=list_of(SCALE), categories=list[list[int]]),
    constant=float,
    steps=float,
    **dict.fromkeys(("linear", "additive", "rates", "matern", "apart"), Array),
)
KERNELS = record(covariance=COVARIANCE, centres=Array, coefficients=Array, level=float)
PARTS = v1.PARTS | {
    "local": record(
        v1.PARTS["local"],
        relevance=(Array | None, None),
        units=(Array | None, None),
        usual_weight=(float | None, None),
    ),
    "formula": record(
        numbers=list[NODE],
        categories=list_of(CATEGORY),
        splines=list_of(record(input=int, knots=Array, degree=int, mixing=Array, natural=bool)),
        columns=list_of(record(name=str, term=str, values=list[int], levels=list[tuple[int, int]])),
        centre=Array,
    ),
    "kernel": record(basis=Part, kernels=KERNELS),
    "levels": record(EFFECTS, levels=list[str], unseen=float, linked=list[str]),
    "drift": record(EFFECTS, is_date=bool, times=Array, stationary=float, timescale=float),
}


def upgrade(model: Plain) -> Plain:
    """From version 1. The numbers here are those that it predicted with, and did not store."""
    old, calibration = model["predictor"], dict(model["calibration"])
    guard, limits = old["guard"], None
    if guard["log"]:
        low, high = np.log([guard["least"], guard["most"]]).tolist()
        limits = low - 0.05 * (high - low), high + 0.05 * (high - low)
    floor = 0.01 * guard["least"] if guard["least"] >= 0 else None
    calibration["tail_freedom"] = min(calibration.pop("rows") - 1, 4)
    calibration |= {"relative": False, "support": None}
    encoder = old["encoder"] | {"margin": 0.1}
    encoder["cycles"] = [cycle | {"reference": False} for cycle in encoder["cycles"]]
    encoder["categories"] = [
        levels
        | {
            "others": bool(levels["pooled"]),
            "reference": len(levels["neutral"]) <= 2,
            "many": False,
        }
        for levels in encoder["categories"]
    ]
    box = {"low": guard["low"], "high": guard["high"], "inward": [0.1] * len(guard["low"])}
    target = {"floor": floor, "firm": False, "cap": None, "log_limits": limits}
    predictor = {
        "encoder": encoder,
        "box": box | {"compounding": 0.0},
        "inputs": old["view"],
        "curve": old["curve"],
        "effects": {"parts": [], "usual": 1.0},
        "target": target | {"shift": 0.0, "factor": old["factor"], "link": None, "usual": 0.0},
        "leverage": old["reach"],
        "unseen": [],
        "others": [],
        "target_range": None,
        "offset": None,
        "other_effects": {"parts": [], "usual": 1.0},
    }
    plan = model["plan"] | {"encoding": None, "repeated": [], "linked": [], "drifts": False}
    plan |= {"family": None, "usual_target": 0.0, "offset": None}
    plan["columns"] = [column | {"codes": []} for column in plan["columns"]]
    parts = {"plan": plan, "predictor": predictor, "calibration": calibration}
    return model | parts | {"hedges": False, "known": None, "members": []}
