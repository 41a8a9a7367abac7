"""Write the present format's model files, and their answers. A released format's never change.

python -m tests.estimators.formats.write
"""

import json
from pathlib import Path

from somlens import SOM, KMeans, SOMClustering
from somlens.model.archive import FORMAT_VERSION
from somlens.model.recipe import METHODS
from tests.samples import three_blobs
from tests.shoppers import shoppers


def write(folder):
    array, frame = three_blobs()[0], shoppers(200).with_row_index("id").drop("group")
    answers = {
        "array": array[::10].round(2).tolist(),
        "frame": shoppers(20, seed=1).to_dict(as_series=False),
    }
    fits = {"KMeans": KMeans(3, random_state=0), "SOM": SOM((3, 4), random_state=0)}
    for method in METHODS:
        som = SOM((4, 4)) if method == "two-stage" else None
        fits[method] = SOMClustering(method=method, som=som, describe="replied", random_state=0)
    folder.mkdir()
    for kind, estimator in fits.items():
        estimator.fit(frame if kind in METHODS else array).save(folder / f"{kind}.somlens")
        answers[kind] = estimator.predict(answers["frame" if kind in METHODS else "array"]).tolist()
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    write(Path(__file__).with_name(str(FORMAT_VERSION)))
