"""Format version 2. Every number that shapes a prediction is in the file."""

import numpy as np

from leastwise.model.format import v1
from leastwise.model.format.schema import Array, Part, Plain, record

PREDICTOR = record(
    encoder=record(v1.ENCODER, margin=float),
    box=record(low=Array, high=Array, inward=float),
    inputs=v1.VIEW,
    curve=Part,
    target=record(floor=float | None, log_limits=tuple[float, float] | None, factor=float),
    leverage=v1.REACH,
)
CALIBRATION = record(noise=v1.NOISE, shares=Array, scores=Array, tail_freedom=int, centred=bool)
MODEL = record(v1.HEAD, plan=v1.PLAN, predictor=PREDICTOR, calibration=CALIBRATION)
PARTS = v1.PARTS


def upgrade(model: Plain) -> Plain:
    """From version 1. The numbers here are those that it predicted with, and did not store."""
    old, calibration = model["predictor"], dict(model["calibration"])
    guard, limits = old["guard"], None
    if guard["log"]:
        low, high = np.log([guard["least"], guard["most"]]).tolist()
        limits = low - 0.05 * (high - low), high + 0.05 * (high - low)
    floor = 0.01 * guard["least"] if guard["least"] >= 0 else None
    calibration["tail_freedom"] = min(calibration.pop("rows") - 1, 4)
    predictor = {
        "encoder": old["encoder"] | {"margin": 0.1},
        "box": {"low": guard["low"], "high": guard["high"], "inward": 0.1},
        "inputs": old["view"],
        "curve": old["curve"],
        "target": {"floor": floor, "log_limits": limits, "factor": old["factor"]},
        "leverage": old["reach"],
    }
    return model | {"predictor": predictor, "calibration": calibration}
