"""Turn a table into clusters that a person can see, explain and reuse."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from somlens.errors import InputError
    from somlens.estimators.clustering import SOMClustering
    from somlens.estimators.kmeans import KMeans
    from somlens.estimators.saving import load
    from somlens.estimators.som import SOM

__all__ = ["SOM", "InputError", "KMeans", "SOMClustering", "load"]
__version__ = "0.2.0"

# Loaded on first use: importing scikit-learn takes longer than a whole small job.
_HOMES = {
    "InputError": "errors",
    "KMeans": "estimators.kmeans",
    "SOM": "estimators.som",
    "SOMClustering": "estimators.clustering",
    "load": "estimators.saving",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"somlens.{_HOMES[name]}"), name)
    if name in ("metrics", "plot"):
        return import_module(f"somlens.{name}")
    raise AttributeError(f"module 'somlens' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "metrics", "plot"]
