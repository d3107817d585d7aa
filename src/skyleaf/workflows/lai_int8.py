"""An LAI model's backbone in int8."""

from dataclasses import replace

import numpy as np

from skyleaf.errors import needs_extra
from skyleaf.inference.lai_model import LaiModel
from skyleaf.workflows import lai_features
from skyleaf.workflows.lai_backbones import Look
from skyleaf.workflows.lai_samples import Samples
from skyleaf.workflows.lai_study import Study

_PICTURES = 64
_COST = 0.01


def with_int8(model: LaiModel, samples: Samples, study: Study, look: Look) -> LaiModel:
    """The model with an int8 backbone, if that costs next to nothing on pictures it was not tuned on."""
    order = np.random.default_rng(0).permutation(len(samples.items))
    shown, checked = order[::2][: _PICTURES // 2], np.sort(order[1::2][:_PICTURES])
    with needs_extra("train"):
        from skyleaf.training.export import to_int8

        weights = to_int8(
            model.weights or b"", [samples.items[row].read().image(look.bands) for row in shown]
        )
    measure = lai_features.network(weights, look.bands)
    outputs = np.stack([measure(samples.items[row].read()) for row in checked])
    rest = study.statistics[look.bands][checked], study.numbers.iloc[checked]
    exact, quick = model.predict(look.outputs[checked], *rest), model.predict(outputs, *rest)
    cost = ((exact["predicted"] - quick["predicted"]) ** 2).mean() / study.target.var()
    if cost > _COST or ("crop" in exact and (exact["crop"] != quick["crop"]).mean() > 2 * _COST):
        samples.notes.append(
            f"The backbone stays in floating point: int8 would cost {cost:.3f} of R², or change crops."
        )
        return model
    card = model.card.model_copy(update={"int8": True})
    return replace(model, encoder=replace(model.encoder, card=card), weights=weights)
