"""Add a set of saved models for the current format version. An existing set is never replaced."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl

import leastwise as lw
from leastwise.model.format.file import FORMAT_VERSION

MODELS = {
    "least-squares": {"features": "squares"},
    "ridge": {"features": "splines", "weights": "weight"},
    "lasso": {"features": "categories", "log_target": True},
    "robust": {"features": "logs", "group": "shop"},
    "bayesian": {"features": "radial", "time": "day"},
    "local": {"features": "logs", "weights": "weight"},
    "gaussian-process": {"features": "logs", "group": "shop"},
    "glm": {"features": "logs", "offset": "log(weight)"},
    "elastic-net": {"features": "squares", "offset": "log(weight)"},
    "huber": {"features": "linear", "log_target": False},
    "ridge cross": {"features": "cross", "log_target": True},
    "least-squares linear": {"features": "linear", "log_target": False},
}
STATED = {
    "least-squares absorbed": ("log(sales) ~ poly(size, 2) + day | town", {}),
    "lasso stated": ("sales ~ ns(size, 3) + town*scale(rain)", {"method": "lasso"}),
}


def sales(rows, seed):
    random = np.random.default_rng(seed)
    size, rain = random.lognormal(size=rows).round(2) + 0.1, random.normal(size=rows).round(1)
    town = random.choice(["Ash", "Elm", "Oak", "Yew"], rows, p=[0.5, 0.3, 0.19, 0.01])
    mean = 3 + np.log(size) / 2 + rain**2 / 8 + (town == "Elm")
    return pl.DataFrame(
        {
            "id": [f"A{number:03}" for number in range(rows)],
            "day": np.datetime64("2020-01-01") + random.integers(900, size=rows),
            "size": size,
            "rain": pl.Series(np.where(random.random(rows) < 0.1, np.nan, rain)).fill_nan(None),
            "town": town,
            "shop": random.choice(list("abcdefghijkl"), rows),
            "weight": random.integers(1, 4, rows),
            "sales": np.exp(mean + random.normal(size=rows) / 8).round(1),
        }
    )


def untidy(table):
    """Tables for the parts that only some models have. The queries' towns are among theirs."""
    random, sales = np.random.default_rng(0), pl.col("sales")
    levels, effects = random.integers(80, size=len(table)), random.normal(0, 30, 80)
    towns = np.array(["Ash", "Elm", *(f"Town {k}" for k in range(78))])[levels]
    walk = np.cumsum(random.normal(0, 4, 900))[(table["day"] - table["day"].min()).dt.total_days()]
    return {
        "levels": table.with_columns(sales + effects[levels], town=towns),
        "drift": table.with_columns(sales + walk),
        "subjects": table.with_columns(
            sales + effects[levels], id=np.char.mod("A%03d", levels)
        ).rename({"id": "patient"}),
        "capped": table.with_columns(sales.clip(upper_bound=50), pl.col("rain").fill_null(-999)),
    }


def main():
    folder = Path(__file__).parent / f"version-{FORMAT_VERSION}"
    folder.mkdir()
    queries = sales(12, 1).with_columns(
        pl.col("size") * pl.Series([1] * 11 + [90]),
        town=pl.Series(["Fir", None, *["Ash", "Elm"] * 5]),
    )
    queries = queries.with_columns(patient=pl.col("id").shift(fill_value="new"))
    queries.write_csv(folder / "queries.csv")
    (far := folder / "far").mkdir()
    shutil.copy(folder.with_name("version-1") / "far/queries.csv", far)
    training = sales(120, 0)
    models = {
        name: lw.compare(training, "sales", methods=name.split()[0], **options).best
        for name, options in MODELS.items()
    }
    models["mean"] = lw.compare(training.with_columns(pl.col("sales").shuffle(0)), "sales").best
    for name, table in untidy(sales(300, 2)).items():
        models[f"ridge {name}"] = lw.compare(
            table, "sales", methods="ridge", features="linear"
        ).best
    high = untidy(sales(300, 2))["levels"].with_columns(pl.col("sales") > 30)
    models["glm logit"] = lw.compare(high, "sales", methods="glm", features="logs").best
    models["blend"] = lw.compare(
        untidy(sales(300, 2))["levels"].with_columns(pl.col("sales").abs() + 20),
        "sales",
        methods="blend",
    ).best
    for name, (formula, options) in STATED.items():
        models[name] = lw.regress(formula, training, **options).model
    for name, model in models.items():
        assert model.method == name.split()[0]
        name = name.replace(" ", "-")
        model.save(folder / f"{name}.json")
        model.predict(folder / "queries.csv").write_csv(folder / f"{name}.csv")
        model.predict(far / "queries.csv", 0.999).write_csv(far / f"{name}.csv")


if __name__ == "__main__":
    main()
