"""How a fitted model shows itself in a notebook: from the model alone, and with no script."""

from somlens.explain.picture import map_picture
from somlens.model.fitted import Model
from somlens.views.report import template
from somlens.views.svg import drawing_of

PLANES = 6


def model_html(model: Model) -> str:
    """The clusters' sizes and the heaviest columns, with the map and its planes if there is one."""
    drawing = None if model.som is None else drawing_of(map_picture(model), PLANES)
    shares = model.plan.shares(model.feature_weights, model.space.metric)
    heaviest = sorted(shares.items(), key=lambda pair: -pair[1])[:PLANES]
    return template("notebook.html").render(model=model, drawing=drawing, heaviest=heaviest)
